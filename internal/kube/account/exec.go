package account

import (
	"context"
	"crypto/x509"
	"errors"
	"net/url"
	"os"

	"k8s.io/client-go/rest"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
)

// Executor runs short programs in containers. Each client that Source.Client returns is one.
type Executor interface {
	// Exec runs a program with no shell, and drops its output. It succeeds only if the container's runtime says that the program did.
	Exec(ctx context.Context, target protocol.ExecTarget, words []string) error
}

func (e explained) Exec(ctx context.Context, target protocol.ExecTarget, words []string) error {
	if e.refusal != nil {
		return e.refusal
	}
	server, err := execServer(e.config)
	if err != nil {
		return err
	}
	return server.RunPlain(ctx, target, words)
}

// execServer takes the address and the credentials from a config such as a pod has.
func execServer(config *rest.Config) (podexec.Server, error) {
	if config == nil || config.BearerTokenFile == "" {
		return podexec.Server{}, errors.New("exec needs the token of a ServiceAccount")
	}
	address, badHost := url.Parse(config.Host)
	token, noToken := os.ReadFile(config.BearerTokenFile) // the kubelet replaces it from time to time
	authority, noAuthority := os.ReadFile(config.CAFile)
	if err := errors.Join(badHost, noToken, noAuthority); err != nil {
		return podexec.Server{}, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return podexec.Server{Host: address.Host, Token: string(token), Roots: roots, User: config.Impersonate.UserName}, nil
}
