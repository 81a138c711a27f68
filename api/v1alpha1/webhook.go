package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Webhooks are called when a run of a Schedule's action has ended.
type Webhooks struct {
	// OnSuccess is called after each good run, so that a monitor can raise an alarm when the calls stop.
	// +optional
	OnSuccess *Webhook `json:"onSuccess,omitempty"`
	// OnFailure is called for a run that has failed, and is not going to be tried again.
	// +optional
	OnFailure *Webhook `json:"onFailure,omitempty"`
}

// The keys of a Webhook's Secret, besides those for TLS.
const (
	WebhookKeyURL           = "url"
	WebhookKeyAuthorization = "authorization"
)

// Webhook is an address that gets a POST with JSON.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) || has(self.secretRef)",message="give url, or a secretRef whose Secret has the key url"
type Webhook struct {
	// URL can be read by whoever may view the Schedule.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@ ]+([/?].*)?$')",message="must begin with http:// or https://, and hold no password; put that into the Secret"
	// +optional
	URL string `json:"url,omitempty"`
	// SecretRef names a Secret with any of url, authorization, ca.crt, tls.crt and tls.key.
	// +optional
	SecretRef LocalReference `json:"secretRef,omitzero"`
}

// For returns the webhook for an outcome, or nil.
func (w *Webhooks) For(succeeded bool) *Webhook {
	switch {
	case w == nil:
		return nil
	case succeeded:
		return w.OnSuccess
	}
	return w.OnFailure
}

// Notice is a webhook call about a finished run that has yet to be delivered.
type Notice struct {
	ActionSet string      `json:"actionSet"`
	Time      metav1.Time `json:"time"`
	// Error is left out for a success.
	// +optional
	Error *Failure `json:"error,omitempty"`
	// Attempts counts the calls that have failed.
	// +optional
	Attempts int32 `json:"attempts,omitempty"`
	// +optional
	RetryTime *metav1.Time `json:"retryTime,omitempty"`
}
