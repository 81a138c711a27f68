package redis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"syscall"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// tlsConfig returns nil for a connection in the clear. The Blueprint puts the keys of the Secret in the option tlsSecret into variables.
func tlsConfig(run *database.Run) (*tls.Config, error) {
	options := run.Options
	if options.TLS != database.TLSRequire && options.TLS != database.TLSVerify {
		if options.All["tlsSecret"]+options.All["tlsName"] != "" {
			return nil, errs.New(errs.Invalid, "the options tlsSecret and tlsName would have no effect; add --option tls=verify or --option tls=require")
		}
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: options.TLS == database.TLSRequire, ServerName: options.All["tlsName"]}
	if certificate, key := run.Env["OPT_TLS_CERTIFICATE"], run.Env["OPT_TLS_KEY"]; certificate+key != "" {
		pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		if err != nil {
			return nil, errs.New(errs.Invalid, "the Secret %s has no certificate for a client (%v); put one under tls.crt, and its key under tls.key",
				options.All["tlsSecret"], err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	authority := []byte(run.Env["OPT_TLS_CA"])
	if options.CAFile != "" {
		var err error
		if authority, err = os.ReadFile(options.CAFile); err != nil {
			return nil, errs.New(errs.Invalid, "cannot read the option caFile (%v); "+
				"in a cluster, put the CA into a Secret under ca.crt, and name that with --option tlsSecret=NAME", err)
		}
	}
	if len(authority) > 0 || options.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, errs.New(errs.Invalid, "the CA is not a certificate in PEM; check the option caFile, or ca.crt in the Secret of the option tlsSecret")
		}
	}
	return config, nil
}

// explainTLS adds the cure to a failure to log in over TLS.
func explainTLS(err error, config *tls.Config) error {
	_, otherName := errors.AsType[x509.HostnameError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || config == nil || refused(err) || errors.Is(err, syscall.ECONNREFUSED):
		return err
	case otherName:
		return fmt.Errorf("%w, so give a name that the certificate has with --option tlsName=NAME", err)
	case !unverified && len(config.Certificates) == 0:
		return fmt.Errorf("%w, and if the server wants a client's certificate, give --option tlsSecret=NAME with a Secret that has tls.crt and tls.key", err)
	}
	return err
}
