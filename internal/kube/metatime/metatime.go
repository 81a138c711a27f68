// Package metatime converts between times and the fields of status that hold them. The zero time is a field that is left out.
package metatime

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Micro is a time as most of status holds it.
func Micro(t time.Time) *metav1.MicroTime {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewMicroTime(t.Truncate(time.Microsecond)))
}

// Second is a time for the fields that have whole seconds.
func Second(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

// Time is the reverse of Micro and Second.
func Time[S metav1.MicroTime | metav1.Time](field *S) time.Time {
	if field == nil {
		return time.Time{}
	}
	return metav1.Time(*field).Time
}
