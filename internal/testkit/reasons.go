package testkit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Because fails the test unless the error has the reason, and its message has each name.
func Because(t testing.TB, err error, reason errs.Reason, names ...string) {
	t.Helper()
	if !errs.Is(err, reason) {
		t.Errorf("got %s, want the reason %s", describe(err), reason)
		return
	}
	for _, name := range names {
		if !strings.Contains(err.Error(), name) {
			t.Errorf("%s does not name %q", describe(err), name)
		}
	}
}

func describe(err error) string {
	if err == nil {
		return "no error"
	}
	return fmt.Sprintf("%s (%v)", errs.From(err).Reason, err)
}

// JSON runs `belay --local` with -o json, so that the result has its objects and the reason of its failure.
func (m *Machine) JSON(args ...string) Result {
	m.T.Helper()
	return m.Belay(WithJSON(args)...)
}

// WithJSON adds -o json to the arguments of belay.
func WithJSON(args []string) []string { return slices.Concat(args, []string{"-o", "json"}) }

// AwaitServing waits until `belay serve` has printed its address.
func (c *Command) AwaitServing() {
	c.t.Helper()
	c.AwaitError("https://127.0.0.1:")
}

// Because requires that a command with -o json has failed for the reason, and that the failure's message has each name.
func (r Result) Because(reason errs.Reason, names ...string) Result {
	r.t.Helper()
	status := 1
	if reason == errs.Incomplete {
		status = 3
	}
	lines := strings.Split(strings.TrimSpace(r.Exits(status).Err), "\n")
	var failure errs.Error
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &failure); err != nil {
		r.t.Fatalf("%q gave no reason: %v\n%s", r.args, err, r.Err)
	}
	Because(r.t, &failure, reason, names...)
	return r
}

// Refused is like Because, and requires that the failure is explained in exactly one line besides its JSON.
func (r Result) Refused(reason errs.Reason, names ...string) Result {
	r.t.Helper()
	if r.Because(reason, names...); strings.Count(r.Err, "\n") != 2 || r.Out != "" && !json.Valid([]byte(r.Out)) {
		r.t.Fatalf("%q did not explain itself in one line:\n%s%s", r.args, r.Out, r.Err)
	}
	return r
}

// Action returns the first action of the ActionSet that a command with -o json has printed.
func (r Result) Action() v1alpha1.ActionStatus {
	r.t.Helper()
	return Decode[v1alpha1.ActionSet](r).Status.Actions[0]
}

// Ready requires that a command with -o json has succeeded, and has printed an object that is ready.
func (r Result) Ready() {
	r.t.Helper()
	status := Decode[struct{ Status v1alpha1.CommonStatus }](r.OK()).Status
	if !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		r.t.Fatalf("%q printed an object that is not ready:\n%s", r.args, r.Out)
	}
}
