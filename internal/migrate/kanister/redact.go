package kanister

import (
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/redact"
)

// RedactHistory hides the values of Secrets in a history's error. Outputs and artifacts stay, since a restore needs them.
func RedactHistory(history *v1alpha1.History, secrets []*corev1.Secret) {
	if history == nil || history.Error == "" {
		return
	}
	var values []string
	for _, secret := range secrets {
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
		for _, value := range secret.StringData {
			values = append(values, value)
		}
	}
	history.Error = redact.New(values).String(history.Error)
}
