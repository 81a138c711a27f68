package server

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
)

const maxSteps = 20

// step is a part of an operation as status shows it. Its fraction says how much of the operation is done.
type step struct {
	name, doing string
	fraction    float64
}

// buildTasks maps Nova's task states to the fraction of the build that is done.
var buildTasks = map[string]float64{"scheduling": 0.1, "networking": 0.3, "block_device_mapping": 0.45, "spawning": 0.6}

func (f *facts) currentStep() step {
	built := f.status.CloudStatus != "" && f.status.CloudStatus != openstack.StatusBuild
	switch {
	case f.deleting() && (f.hasServer() || f.inDoubt()):
		return step{"delete", "deleting the server", 0.2}
	case f.deleting():
		return step{"release", "releasing its floating IP", 0.8}
	case f.removing():
		return step{"remove", "removing the server, which has failed to build", 0}
	case f.inDoubt() && !f.hasServer() && (f.create.Loading() || f.memo.unsent != 0 || f.memo.sent != f.status.Attempts && f.orderReady()):
		return step{"create", "asking for the server", 0.15}
	case f.inDoubt() && !f.hasServer():
		return step{"create", "looking for the server of a request that has had no clear answer", 0.15}
	case !f.hasServer():
		return step{"prepare", "looking up its image, flavor and network", 0}
	case !built:
		var within float64
		if f.server != nil {
			within = max(buildTasks[f.server.Task], float64(f.server.Progress)/100)
		}
		return step{"build", "the cloud is building the server", 0.2 + 0.6*within}
	case f.volumes.AskedAt.Before(f.op.StartTime.Time):
		return step{"address", "giving the server its address", 0.85}
	}
	return step{"details", "reading its volumes, password and console", 0.95}
}

func (f *facts) stepName() string { return f.currentStep().name }

func (f *facts) activity() string { return f.currentStep().doing + f.lastErrorSuffix() }

// lastErrorSuffix returns the latest error that still stands, as a suffix for a message, or "" if there is none.
func (f *facts) lastErrorSuffix() string {
	var last v1alpha1.RemoteStatus
	for _, remote := range f.remotes() {
		if !f.isDetail(remote.Name) && metatime.Time(remote.ErrorAt).After(metatime.Time(last.ErrorAt)) {
			last = remote
		}
	}
	if f.credentialsErr != nil {
		last.Error = f.credentialsErr.Error()
	}
	if last.Error == "" {
		return ""
	}
	return "; last error: " + last.Error
}

// trackProgress updates status.progress and the operation's list of steps.
func (f *facts) trackProgress() {
	op, shown := f.op, &f.status.Progress
	at := f.currentStep()
	state := map[v1alpha1.State]progress.State{
		v1alpha1.StateRunning:  progress.Running,
		v1alpha1.StateComplete: progress.Succeeded,
		v1alpha1.StateFailed:   progress.Frozen,
	}[op.State]
	percent := progress.FormatPercent(progress.Show(state, progress.ParsePercent(shown.PercentCompleted), at.fraction))
	if percent != shown.PercentCompleted {
		shown.PercentCompleted, shown.LastTransitionTime = percent, metatime.Micro(f.now)
	}
	shown.RunningPhase = ""
	if f.running() {
		shown.RunningPhase = at.name
	}
	if len(op.Steps) > 0 {
		last := &op.Steps[len(op.Steps)-1]
		if last.Name == shown.RunningPhase || f.running() && len(op.Steps) == maxSteps {
			return
		}
		last.Duration = cmp.Or(last.Duration, budget.Format(f.now.Sub(last.StartTime.Time).Round(time.Millisecond)))
	}
	if f.running() {
		op.Steps = append(op.Steps, v1alpha1.OperationStep{Name: at.name, StartTime: metav1.NewMicroTime(f.now)})
	}
}
