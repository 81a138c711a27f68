package release

import (
	"cmp"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

const (
	longestError = 1500
	// slowAnswer is how long a request may take before status names it as what blocks the step.
	slowAnswer = time.Second
)

// Report is an operation's progress. Fields that the operation has not reached keep their values from status.
type Report struct {
	v1alpha1.Blockage
	Steps     []v1alpha1.OperationStep
	Inputs    string
	Revision  int32
	Version   string
	Inventory []v1alpha1.InventoryItem
	Resource  *v1alpha1.ObjectKey
	Exports   []v1alpha1.ExportedValue
	// Checks are those of the revision that a recovery returns to.
	Checks []v1alpha1.ReadinessCheck
	// Kept describes the objects that were not deleted.
	Kept      []string
	Unsettled bool
}

// Tracker passes an operation's progress to its controller.
type Tracker struct {
	// idle is called whenever the work begins to wait.
	idle  func()
	clock clock.PassiveClock

	mu      sync.Mutex
	report  Report
	secrets []string
	// asked is the subject of the last request.
	asked   string
	askedAt time.Time
	ended   bool
}

// NewTracker returns a Tracker that continues from a Module's status.
func (rel *Release) NewTracker(status *v1alpha1.ModuleStatus, idle func()) *Tracker {
	op := cmp.Or(status.Operation, &v1alpha1.Operation{})
	return &Tracker{idle: idle, clock: rel.clock, report: Report{
		Steps: slices.Clone(op.Steps), Blockage: op.Blockage, Inputs: op.Inputs, Revision: op.Revision,
		Version: status.Version, Inventory: status.Inventory, Resource: status.Resource, Exports: status.Exports,
	}}
}

// Report returns the progress so far. It is safe to call at any time.
func (t *Tracker) Report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	report := t.report
	report.Steps = slices.Clone(report.Steps)
	if t.asked != "" && time.Since(t.askedAt) > slowAnswer {
		t.blameRequest(&report)
	}
	return report
}

func (t *Tracker) blameRequest(report *Report) {
	if report.BlockedBy != t.asked {
		report.Blockage = v1alpha1.Blockage{BlockedBy: t.asked, LastError: "the request has had no answer"}
		if report.Steps[len(report.Steps)-1].Name == stepRender {
			report.LastError = "rendering has not finished"
		}
	}
}

func (t *Tracker) updateReport(change func(*Report)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.report)
}

// beginStep adds a step. It skips one that had begun before a restart, so that the steps still add up to the time spent.
func (t *Tracker) beginStep(name string) {
	t.updateReport(func(r *Report) {
		if !slices.ContainsFunc(r.Steps, func(step v1alpha1.OperationStep) bool { return step.Name == name }) {
			now := t.clock.Now()
			r.endStep(now)
			r.Steps = append(r.Steps, v1alpha1.OperationStep{Name: name, StartTime: metav1.NewMicroTime(now.Truncate(time.Microsecond))})
			r.Blockage = v1alpha1.Blockage{}
		}
	})
}

func (r *Report) endStep(now time.Time) {
	if len(r.Steps) > 0 {
		last := &r.Steps[len(r.Steps)-1]
		last.Duration = budget.Format(now.Sub(last.StartTime.Time))
	}
}

func (t *Tracker) setProgress(name string, done, total int) {
	t.updateReport(func(r *Report) {
		if i := slices.IndexFunc(r.Steps, func(step v1alpha1.OperationStep) bool { return step.Name == name }); i >= 0 {
			r.Steps[i].Done, r.Steps[i].Total = int32(done), int32(total)
		}
	})
}

// requesting names the subject of the next requests. An empty subject means that no request is in flight.
func (t *Tracker) requesting(what string) {
	t.updateReport(func(r *Report) {
		if !t.ended && len(r.Steps) > 0 {
			t.asked, t.askedAt = what, time.Now()
		}
	})
}

// setBlocked records what the step is waiting for, which is by default the subject of the last request.
func (t *Tracker) setBlocked(blockage v1alpha1.Blockage) {
	blockage.LastError = t.Mask(blockage.LastError)
	t.updateReport(func(r *Report) {
		r.Blockage = blockage
		r.BlockedBy = cmp.Or(r.BlockedBy, t.asked)
		t.asked = ""
	})
}

func (t *Tracker) end(failed bool) {
	t.updateReport(func(r *Report) {
		if !failed {
			r.Blockage = v1alpha1.Blockage{}
		} else if t.asked != "" && (r.BlockedBy == "" || time.Since(t.askedAt) > slowAnswer) {
			t.blameRequest(r)
		}
		r.endStep(t.clock.Now())
		t.asked = ""
		t.ended = true
	})
}

func (t *Tracker) hide(secrets ...string) {
	t.updateReport(func(*Report) { t.secrets = append(t.secrets, secrets...) })
}

// Mask makes a message fit for status: it hides secrets, removes unprintable characters and limits the length.
func (t *Tracker) Mask(text string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return protocol.Printable(redact.New(t.secrets).String(text), longestError)
}

func (t *Tracker) hideSecretsOf(objects []manifests.Object) {
	for _, object := range objects {
		if object.GetKind() == kindSecret {
			t.hide(values.Strings(object.Object["stringData"])...)
			for _, content := range contentOf(object) {
				t.hide(string(content))
			}
		}
	}
}
