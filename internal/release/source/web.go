// Package source downloads charts and manifests. Its requests end with their context, and have no time limit of their own.
package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safehttp"
	"belay.dev/belay/internal/base/version"
)

const largestDownload = 16 << 20

// Client downloads from one address, with one Module's credentials.
type Client struct {
	client *http.Client
	// home is the only address that the credentials are sent to.
	home   *url.URL
	secret map[string][]byte
}

// Open returns a Client for an address. secret is the content of a Secret with credentials, or nil.
func Open(address string, secret map[string][]byte) (*Client, error) {
	home, err := url.Parse(address)
	if err != nil {
		return nil, errs.New(errs.Invalid, "the address is not valid: %v", errors.Unwrap(err))
	}
	transport, err := safehttp.Transport(secret)
	if err != nil {
		return nil, err
	}
	return &Client{client: &http.Client{Transport: transport}, home: home, secret: secret}, nil
}

// Close drops its connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }

func (c *Client) field(name string) string { return strings.TrimRight(string(c.secret[name]), "\r\n") }

// File downloads the address itself. A checksum may be empty.
func (c *Client) File(ctx context.Context, checksum string) ([]byte, error) {
	return c.download(ctx, c.home, checksum, largestDownload)
}

func (c *Client) download(ctx context.Context, address *url.URL, checksum string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, errs.New(errs.Invalid, "%s: %v", Display(address.String()), err)
	}
	request.Header.Set("User-Agent", "belay/"+version.String())
	switch {
	case address.Scheme != c.home.Scheme || address.Host != c.home.Host:
	case c.field("token") != "":
		request.Header.Set("Authorization", "Bearer "+c.field("token"))
	case c.field("username") != "":
		request.SetBasicAuth(c.field("username"), c.field("password"))
	}
	shown := Display(address.String())
	response, err := c.client.Do(request)
	if err != nil {
		return nil, transportError(shown, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(shown, response.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	switch sum := fmt.Sprintf("%x", sha256.Sum256(data)); {
	case err != nil:
		return nil, fmt.Errorf("reading %s, after %d bytes: %w", shown, len(data), err)
	case int64(len(data)) > limit:
		return nil, tooLarge(shown, limit)
	case checksum != "" && !strings.EqualFold(sum, strings.TrimPrefix(checksum, "sha256:")):
		return nil, errs.New(errs.Invalid, "%s has the checksum %s, not %s; find out why it has changed", shown, sum, checksum)
	}
	return data, nil
}

// Display returns an address without its query, which may be a credential.
func Display(address string) string {
	bare, _, _ := strings.Cut(address, "?")
	return bare
}

func tooLarge(what string, limit int64) error {
	return errs.New(errs.Invalid, "%s is too large; the limit is %d MiB", what, limit>>20)
}

func transportError(address string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return errs.New(errs.Unreachable, "%s: %v; put its CA into the Secret of secretRef, as ca.crt", address, err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errs.New(errs.Unreachable, "%s does not speak TLS; use http:// or, for a registry, set plainHTTP", address)
	}
	return fmt.Errorf("%s: %w", address, err)
}

// statusError describes an HTTP status. The error is permanent unless the server may recover.
func statusError(address string, code int) error {
	answer := fmt.Sprintf("%s answered %d %s", address, code, cmp.Or(http.StatusText(code), "with an error"))
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return errs.New(errs.Forbidden, "%s; check the credentials in the Secret of secretRef", answer)
	case http.StatusNotFound, http.StatusGone:
		return errs.New(errs.NotFound, "%s; check the address, the name and the version", answer)
	}
	return errors.New(answer)
}
