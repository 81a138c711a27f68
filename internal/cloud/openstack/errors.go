package openstack

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"belay.dev/belay/internal/base/errs"
)

// Error is the failure of a request, with the cloud's own message.
type Error struct {
	cause  *errs.Error
	status int
	// kind is the cloud's name for the error. An answer from a proxy has none.
	kind       string
	retryAfter string

	// Permanent means that asking again will not help, and Declined that the request has had no effect.
	Permanent, Declined bool
}

func (e *Error) Error() string { return e.cause.Message }

func (e *Error) Unwrap() error { return e.cause }

// ErrorOf returns the Error in err's chain, or else wraps err in one. A permanent error of another type counts as permanent and
// declined.
func ErrorOf(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	permanent := errs.IsPermanent(err)
	return &Error{cause: errs.From(err), Permanent: permanent, Declined: permanent}
}

// NotBefore returns the end of the pause that the cloud asked for with Retry-After, or the zero time.
func (e *Error) NotBefore(now time.Time) time.Time {
	const longest = time.Hour
	if seconds, err := strconv.ParseFloat(e.retryAfter, 64); err == nil && seconds > 0 {
		return now.Add(time.Duration(min(seconds, longest.Seconds()) * float64(time.Second)))
	}
	at, err := http.ParseTime(e.retryAfter)
	if err != nil {
		return time.Time{}
	}
	return now.Add(min(at.Sub(now), longest))
}

func isResponse(err error, status int, kind string) bool {
	return err != nil && ErrorOf(err).status == status && ErrorOf(err).kind == kind
}

// retryableIf marks err as not permanent if the condition holds, because a fresh read may resolve it.
func retryableIf(err error, holds bool) error {
	if own, ok := errors.AsType[*Error](err); ok && holds {
		own.Permanent = false
	}
	return err
}

// classify turns an error of gophercloud into an Error, which says whether to retry and whether the request may have had an effect.
func classify(what string, err error) error {
	if err == nil {
		return nil
	}
	failure, renewing := &Error{}, false
	if renewal, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		err = renewal.ErrReauth
		what = "log in again"
		renewing = true
	} else if repeat, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = repeat.ErrOriginal
	}
	var reason errs.Reason
	var text string
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		reason, text = failure.readResponse(answer)
	} else {
		reason, text = failure.readTransportError(err)
	}
	failure.cause = errs.New(reason, "cannot %s: %s", what, text)
	failure.Declined = failure.Declined || renewing
	// A refused renewal is permanent for one login, but not for the request, which Servers with other credentials may share.
	return retryableIf(failure, renewing && reason == errs.WrongPassword)
}

func (e *Error) readTransportError(err error) (errs.Reason, string) {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		e.Permanent, e.Declined = true, true
		return errs.Unreachable, err.Error() + "; give the cloud's CA as cacert in clouds.yaml, or as ca.crt in the Secret"
	case errors.As(err, new(*errs.Error)):
		e.Permanent, e.Declined = true, true
		return errs.From(err).Reason, err.Error()
	case isNetwork:
		// The port numbers are left out, so that the same failure always gives the same message.
		e.Declined = network.Op == "dial"
		return errs.Unreachable, network.Err.Error()
	}
	return errs.Unreachable, err.Error()
}

func (e *Error) readResponse(answer gophercloud.ErrUnexpectedResponseCode) (errs.Reason, string) {
	e.status, e.retryAfter = answer.Actual, answer.ResponseHeader.Get("Retry-After")
	// Each service wraps its message in one object. No other body is shown, since the address is a user's choice.
	var body map[string]struct{ Type, Message string }
	_ = json.Unmarshal(answer.Body, &body)
	text := http.StatusText(e.status)
	for name, fault := range body {
		if fault.Message != "" {
			e.kind = cmp.Or(fault.Type, name)
			text = fmt.Sprintf("%.600s", strings.TrimRight(strings.Join(strings.Fields(fault.Message), " "), "."))
		}
	}
	text = fmt.Sprintf("%s (%s)", text, strings.TrimSpace(fmt.Sprint(e.status, " ", e.kind)))
	e.Declined = e.status >= 400 && e.status < 500 && e.status != http.StatusRequestTimeout
	throttled := e.status == http.StatusTooManyRequests || e.retryAfter != ""
	// A 404 without the cloud's own body comes from a proxy that cannot reach the service.
	fromProxy := e.status == http.StatusNotFound && e.kind == ""
	e.Permanent = e.Declined && !throttled && !fromProxy || e.status == http.StatusNotImplemented
	switch {
	case !e.Permanent:
		return errs.Unreachable, text
	case e.status == http.StatusUnauthorized:
		return errs.WrongPassword, text + "; correct the credentials"
	case e.kind == "OverQuota" || strings.Contains(strings.ToLower(text), "quota"):
		return errs.QuotaExceeded, text + "; free some of it, or have it raised"
	case e.kind == "ExternalGatewayForFloatingIPNotFound":
		return errs.NoRouter, text + "; give the network a router with that gateway, or set floatingIP.mode to Never"
	case e.status == http.StatusNotAcceptable:
		return errs.Refused, text + "; Belay needs Nova's API " + microversion + ", and 2.67 for a volume's type"
	case e.status == http.StatusForbidden:
		return errs.Forbidden, text
	}
	return errs.Refused, text
}
