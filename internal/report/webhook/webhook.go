// Package webhook posts the result of a Schedule's run to a URL.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safehttp"
)

const timeout = 10 * time.Second

// Event is the body of a call. Its JSON is API.
type Event struct {
	// Text is the field that chat services show.
	Text      string    `json:"text"`
	Outcome   string    `json:"outcome"`
	Namespace string    `json:"namespace"`
	Schedule  string    `json:"schedule"`
	ActionSet string    `json:"actionSet"`
	Time      time.Time `json:"time"`
	Reason    string    `json:"reason,omitempty"`
	Message   string    `json:"message,omitempty"`
}

// EventOf returns the Event for a notice.
func EventOf(schedule *v1alpha1.Schedule, notice *v1alpha1.Notice) Event {
	event := Event{Outcome: "success", Namespace: schedule.Namespace, Schedule: schedule.Name, ActionSet: notice.ActionSet, Time: notice.Time.UTC()}
	result := "succeeded"
	if failure := notice.Error; failure != nil {
		event.Outcome, event.Reason, event.Message = "failure", failure.Reason, failure.Message
		result = "failed: " + failure.Message
	}
	event.Text = fmt.Sprintf("Belay: %s of the Schedule %s/%s %s", schedule.Spec.Action.Name, schedule.Namespace, schedule.Name, result)
	return event
}

// Call makes one attempt to deliver an event. Its error holds neither the URL, which is often secret, nor the response body, which would
// let a user read what only the operator can reach.
func Call(ctx context.Context, secrets client.Reader, hook v1alpha1.Webhook, event Event) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var secret corev1.Secret
	if name := hook.SecretRef.Name; name != "" {
		if err := secrets.Get(ctx, client.ObjectKey{Namespace: event.Namespace, Name: name}, &secret); apierrors.IsNotFound(err) {
			return errs.New(errs.NotFound, "there is no Secret %q; create it", name)
		} else if err != nil {
			return err
		}
	}
	value := func(key string) string { return strings.TrimSpace(string(secret.Data[key])) }
	body, _ := json.Marshal(event) // it is plain data
	// The Secret's URL takes precedence, so that an edit of the Schedule cannot send the Secret's authorization elsewhere.
	address := cmp.Or(value(v1alpha1.WebhookKeyURL), hook.URL)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return errs.New(errs.Invalid, "it has no URL that begins with http:// or https://; set url in the Schedule, or in its Secret")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", event.Namespace+"/"+event.ActionSet)
	if authorization := value(v1alpha1.WebhookKeyAuthorization); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}

	transport, err := safehttp.Transport(secret.Data)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	caller := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := caller.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return errs.New(errs.Unreachable, "%s; check its address", describe(failure.Err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errs.New(errs.Refused, "it answered %d %s; check its address and its authorization", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// describe formats a transport error, without the quoted bytes that a server which speaks no HTTP has sent.
func describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "it gave no answer within " + timeout.String()
	}
	text, _, _ := strings.Cut(err.Error(), ` "`)
	return text
}
