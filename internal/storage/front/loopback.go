package front

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"
)

// OnLoopback serves a repository until the process ends, and returns its URL for restic. The URL holds a password.
func OnLoopback(ctx context.Context, repository http.Handler) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	password := rand.Text()
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if _, given, _ := request.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) == 0 {
				http.Error(w, http.StatusText(http.StatusUnauthorized), http.StatusUnauthorized)
				return
			}
			repository.ServeHTTP(w, request)
		}),
	}
	go server.Serve(listener) //nolint:errcheck // restic reports a server that has gone.
	return fmt.Sprintf("rest:http://belay:%s@%s/", password, listener.Addr()), nil
}
