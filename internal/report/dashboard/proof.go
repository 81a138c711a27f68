package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
)

// proofPath is the one route that needs no token.
const proofPath = "/proof"

// prove shows an open page that this server knows the token, before the page sends it. Another user of the machine may have taken the
// port of a dashboard that has ended. The proof covers the address, so that they cannot fetch it from a dashboard on another port.
func (s *server) prove(w http.ResponseWriter, r *http.Request) {
	mac := hmac.New(sha256.New, []byte(s.Token))
	fmt.Fprintf(mac, "%s %s", s.address, r.URL.Query().Get("challenge"))
	fmt.Fprintf(w, "%x", mac.Sum(nil))
}
