package servers

import (
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
)

func TestCompleteFloatingIP(t *testing.T) {
	// An empty mode stands for a usage error.
	for flag, want := range map[string]string{
		"automatic":                            v1alpha1.FloatingIPAutomatic,
		"NEVER":                                v1alpha1.FloatingIPNever,
		"203.0.113.7":                          v1alpha1.FloatingIPReuse,
		"3f9c21aa-0000-4000-8000-000000000001": v1alpha1.FloatingIPReuse,
		"sometimes":                            "",
	} {
		o := serverOptions{floatingIP: flag}
		err := o.complete("db-1")
		if got := o.spec.FloatingIP.Mode; got != want || cmdline.IsUsageError(err) != (want == "") {
			t.Errorf("--floating-ip %s gives %q, %v; want %q", flag, got, err, want)
		}
	}
}
