package actionset

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/testkit"
)

func (w *world) maintain(task, spec string) {
	repository := &v1alpha1.Repository{}
	w.create(&corev1.Secret{}, "main", "stringData: {password: secret}")
	w.create(repository, "main", "spec: {url: /repo, secretRef: {name: main}}")
	w.create(&v1alpha1.ActionSet{}, "run", "spec: {actions: [{name: "+task+", blueprint: belay-maintenance, repository: main}], "+spec+"}")
	w.settle("run")
	now := metatime.Micro(w.clock.Now())
	repository.Status.ID, repository.Status.Place, repository.Status.Access = "id", "place", v1alpha1.RepositoryAccess{AskedAt: now, SettledAsk: now, ReceivedAt: now}
	testkit.Must(w, api.Status().Update(w.Context(), repository))
	testkit.Equal(w, w.settle("run").State, v1alpha1.StateRunning)
}

func TestMaintenanceThatCannotStartLetsBackupsThrough(t *testing.T) {
	w := newWorld(t)
	w.maintain("check", "")
	w.newest().Waiting = errs.New(errs.Unschedulable, "no node fits")
	w.after(stuckAfter - time.Second)
	testkit.Equal(t, w.newest().StoppedAt.IsZero(), true)
	w.after(time.Second)
	status := w.end(protocol.Result{Error: errs.New(errs.Interrupted, "stopped")})
	testkit.Contains(t, standing(status), "failed Interrupted", budget.Format(stuckAfter), "no node fits")
	testkit.Equal(t, len(status.Gates), 0)
}

func TestDamageOutlastsTheDeadlineOfItsCheck(t *testing.T) {
	w := newWorld(t)
	w.maintain("check", "timeout: 1h")
	w.after(time.Hour)
	w.end(protocol.Result{Error: errs.New(errs.Damaged, "a pack is bad"), Killed: true})
	w.succeed()
	ledger, err := repostate.Read(t.Context(), api, w.namespace, "id")
	testkit.Must(t, err)
	finding, _ := ledger.DamageAt("place")
	testkit.Contains(t, finding.Message, "a pack is bad")
}
