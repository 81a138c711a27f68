package objectstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
)

const (
	// A store that has never answered is more likely misspelt than down.
	firstTries   = 4
	tries        = 10
	longestPause = 30 * time.Second
)

// responseError is a store's response that is not a success.
type responseError struct {
	status        int
	code, message string
	// retryable means that another try may succeed, whatever the status.
	retryable bool
}

func (r *responseError) Error() string {
	message, _, _ := strings.Cut(strings.TrimSpace(r.message), "\n")
	return strings.TrimRight(fmt.Sprintf("%d %s: %.300s", r.status, cmp.Or(r.code, http.StatusText(r.status)), message), ":. \r")
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*responseError](err)
	return ok && refused.status == status
}

func missing(err error) bool { return hasStatus(err, http.StatusNotFound) }

func unlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

func worthRetrying(err error) bool {
	if refused, ok := errors.AsType[*responseError](err); ok {
		return refused.retryable || refused.status == http.StatusRequestTimeout || refused.status == http.StatusTooManyRequests ||
			refused.status >= http.StatusInternalServerError && refused.status != http.StatusNotImplemented
	}
	return !errs.IsPermanent(err) && !untrusted(err) && !errors.Is(err, http.ErrSchemeMismatch)
}

func (s *Store) retry(ctx context.Context, request func() error) error {
	for try := 1; ; try++ {
		err := request()
		if err == nil || missing(err) {
			s.answered.Store(true)
			return err
		}
		if err := s.pause(ctx, try, err); err != nil {
			return err
		}
	}
}

// pause waits before the next try, or returns the error with which to give up.
func (s *Store) pause(ctx context.Context, try int, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !worthRetrying(err) || try >= tries || try >= firstTries && !s.answered.Load() {
		return err
	}
	pause := min(s.options.Backoff<<(try-1), longestPause)
	fmt.Fprintf(s.options.Log, "the bucket %s: %s; trying again in %s\n", s.profile.Bucket, s.describe(err), pause)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// describe returns the text of an error without keys and without URLs, since a URL may grant access as a key does.
func (s *Store) describe(err error) string {
	text := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		text = request.Err.Error()
	}
	return strings.Join(strings.Fields(redact.New([]string{s.profile.Secret, s.profile.SessionToken}).String(text)), " ")
}

// explain gives an error its cause and cure.
func (s *Store) explain(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	what := fmt.Sprintf("cannot %s %s/%s", verb, s.profile.Bucket, key)
	if known, ok := errors.AsType[*errs.Error](err); ok {
		return errs.New(known.Reason, "%s: %s", what, s.describe(err))
	}
	_, refused := errors.AsType[*responseError](err)
	reason, cure := errs.Unreachable, "check the Profile's endpoint, and that the store is up"
	switch {
	case errors.Is(err, context.Canceled):
		reason, cure = errs.Interrupted, "run it again"
	case missing(err):
		reason, cure = errs.NotFound, "check the path, and the Profile's bucket and prefix"
	case hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden):
		reason, cure = errs.Forbidden, "check the Profile's keys, and what they may do in the bucket"
	case untrusted(err):
		cure = "name the store's CA in SSL_CERT_FILE, or set skipSSLVerify in the Profile"
	case errors.Is(err, http.ErrSchemeMismatch):
		cure = "begin the Profile's endpoint with http://"
	case refused && !worthRetrying(err):
		reason, cure = errs.Failed, "check the Profile's endpoint, region and bucket"
	}
	return errs.New(reason, "%s (%s); %s", what, s.describe(err), cure)
}
