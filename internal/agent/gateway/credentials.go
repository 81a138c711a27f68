package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// Seed is the secret from which the credentials of all of a gateway's tenants are derived. The gateway therefore stores none of them.
type Seed string

// SeedKey is the key of the Seed in the gateway's Secret.
const SeedKey = "seed"

func (s Seed) derive(purpose string, of ...string) string {
	mac := hmac.New(sha256.New, []byte(s))
	fmt.Fprintf(mac, "%s %q", purpose, of)
	return hex.EncodeToString(mac.Sum(nil))
}

// Fingerprint tells seeds apart, and is no secret.
func (s Seed) Fingerprint() string { return s.derive("fingerprint")[:12] }

// Password returns the password of a namespace's own key to its repository.
func (s Seed) Password(namespace, uid string) string { return s.derive("password", namespace, uid) }

// Token returns what a namespace shows to the gateway. It works for as long as the repository has the key with that id.
func (s Seed) Token(namespace, key string) string {
	return key + "." + s.derive("token", namespace, key)
}

// check returns the id of the key that a token is for.
func (s Seed) check(namespace, token string) (key string, valid bool) {
	key, _, _ = strings.Cut(token, ".")
	return key, hmac.Equal([]byte(token), []byte(s.Token(namespace, key)))
}
