// Package safehttp is the HTTP transport with which the operator reaches addresses that its users give.
package safehttp

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// The keys of a Secret that bear on TLS.
const (
	CAKey          = "ca.crt"
	CertificateKey = "tls.crt"
	PrivateKey     = "tls.key"
)

// Transport trusts and presents the certificates in a Secret, which may be nil.
func Transport(secret map[string][]byte) (*http.Transport, error) {
	settings := &tls.Config{}
	if ca := secret[CAKey]; len(ca) > 0 {
		var err error
		if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
			settings.RootCAs = x509.NewCertPool()
		}
		if !settings.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errs.New(errs.Invalid, "ca.crt in the Secret holds no certificate; store it as PEM")
		}
	}
	if len(secret[PrivateKey]) > 0 {
		pair, err := tls.X509KeyPair(secret[CertificateKey], secret[PrivateKey])
		if err != nil {
			return nil, errs.New(errs.Invalid, "tls.crt and tls.key in the Secret are no pair: %v", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		DialContext: (&net.Dialer{Control: refuseMetadata}).DialContext,
	}, nil
}

// metadataServices are the addresses of cloud metadata services outside the link-local ranges.
var metadataServices = map[netip.Addr]bool{netip.MustParseAddr("fd00:ec2::254"): true, netip.MustParseAddr("100.100.100.200"): true}

// refuseMetadata keeps a user from borrowing the cloud identity of the operator's node.
func refuseMetadata(_, address string, _ syscall.RawConn) error {
	parsed, err := netip.ParseAddrPort(address)
	if host := parsed.Addr().Unmap(); err == nil && (host.IsLinkLocalUnicast() || metadataServices[host]) {
		return errs.New(errs.Forbidden, "%s is a link-local or metadata address, from which nothing is fetched", host)
	}
	return err
}
