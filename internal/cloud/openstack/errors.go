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

// Error is a request that failed, in the cloud's own words.
type Error struct {
	problem *errs.Error
	status  int
	// kind is the cloud's name for it, and shows that the answer is not a proxy's.
	kind       string
	retryAfter string

	// Final means that asking again will not help, and Declined that the request has had no effect.
	Final, Declined bool
}

func (e *Error) Error() string { return e.problem.Message }

func (e *Error) Unwrap() error { return e.problem }

// ErrorOf is never nil. Any other error with a reason is final.
func ErrorOf(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	judged := errs.IsPermanent(err)
	return &Error{problem: errs.From(err), Final: judged, Declined: judged}
}

// NotBefore is the time that the cloud has asked to be left alone until, or zero.
func (e *Error) NotBefore(now time.Time) time.Time {
	const longest = time.Hour
	at, err := http.ParseTime(e.retryAfter)
	if seconds, wrong := strconv.ParseFloat(e.retryAfter, 64); wrong == nil && seconds > 0 {
		return now.Add(time.Duration(min(seconds, longest.Seconds()) * float64(time.Second)))
	} else if err != nil {
		return time.Time{}
	}
	return now.Add(min(at.Sub(now), longest))
}

func is(err error, status int, kind string) bool {
	return err != nil && ErrorOf(err).status == status && ErrorOf(err).kind == kind
}

// passing marks a refusal as one that a fresh look may do away with.
func passing(err error, holds bool) error {
	if own, ok := errors.AsType[*Error](err); ok && holds {
		own.Final = false
	}
	return err
}

func judge(what string, err error) error {
	if err == nil {
		return nil
	}
	failure, renewing := &Error{}, false
	if renewal, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		err, what, renewing = renewal.ErrReauth, "log in again", true
	} else if repeat, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = repeat.ErrOriginal
	}
	var reason errs.Reason
	var text string
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		reason, text = failure.read(answer)
	} else {
		reason, text = failure.readSilence(err)
	}
	failure.problem, failure.Declined = errs.New(reason, "cannot %s: %s", what, text), failure.Declined || renewing
	// That is a verdict on one login and not on the request, which others may share.
	return passing(failure, renewing && reason == errs.WrongPassword)
}

func (e *Error) readSilence(err error) (errs.Reason, string) {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		e.Final, e.Declined = true, true
		return errs.Unreachable, err.Error() + "; give the cloud's CA as cacert in clouds.yaml, or as ca.crt in the Secret"
	case errors.As(err, new(*errs.Error)):
		e.Final, e.Declined = true, true
		return errs.From(err).Reason, err.Error()
	case isNetwork:
		// Without the ports, the same trouble gives the same message.
		e.Declined = network.Op == "dial"
		return errs.Unreachable, network.Err.Error()
	}
	return errs.Unreachable, err.Error()
}

func (e *Error) read(answer gophercloud.ErrUnexpectedResponseCode) (errs.Reason, string) {
	e.status, e.retryAfter = answer.Actual, answer.ResponseHeader.Get("Retry-After")
	// Each service wraps its message in one object. No other body is shown, since the address is a user's choice.
	var body map[string]struct{ Type, Message string }
	_ = json.Unmarshal(answer.Body, &body)
	text := http.StatusText(e.status)
	for name, fault := range body {
		if fault.Message != "" {
			e.kind, text = cmp.Or(fault.Type, name), fmt.Sprintf("%.600s", strings.TrimRight(strings.Join(strings.Fields(fault.Message), " "), "."))
		}
	}
	text = fmt.Sprintf("%s (%s)", text, strings.TrimSpace(fmt.Sprint(e.status, " ", e.kind)))
	e.Declined = e.status >= 400 && e.status < 500 && e.status != http.StatusRequestTimeout
	// A 404 with no such body is that of a proxy that has lost its way.
	e.Final = e.Declined && e.status != http.StatusTooManyRequests && e.retryAfter == "" && (e.status != http.StatusNotFound || e.kind != "") || e.status == http.StatusNotImplemented
	switch {
	case !e.Final:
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
