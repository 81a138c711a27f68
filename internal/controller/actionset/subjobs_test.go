package actionset

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/workertest"
	"belay.dev/belay/internal/worker"
)

const sharedRepository = "0123456789abcdef0123456789abcdef"

var (
	opened  = map[string]string{"0/id": sharedRepository}
	missing = map[string]string{"0/reason": string(errs.RepositoryMissing)}
	saved   = map[string]string{"0/backupID": "cafe0001"}
)

// turnWorld has ActionSets whose phases name one repository by a Profile.
type turnWorld struct {
	*world
	sets []string
}

func withProfile(w *world) *turnWorld {
	w.create(&corev1.Secret{}, "keys", "stringData: {aws_access_key_id: dummy-id, aws_secret_access_key: dummy-secret}")
	w.create(&v1alpha1.Profile{}, "s3", "{location: {type: s3Compliant, bucket: b, endpoint: 'http://127.0.0.1:1'}, credential: {type: secret, secret: {name: keys}}}")
	const place = "namespace: shop, backupArtifactPrefix: data, encryptionKey: own"
	const backup = "func: BackupData, args: {" + place + ", pod: db, container: db, includePath: /data}"
	w.create(&v1alpha1.Blueprint{}, "bp", fmt.Sprintf(`actions: {backup: {phases: [{name: save, %s}]}, persist: {phases: [{name: save, retries: 1, %[1]s}]},
		delete: {phases: [{name: drop, func: DeleteData, args: {%s, backupID: cafe0000}}]}}`, backup, place))
	return &turnWorld{world: w}
}

// pass is the first after a restart. The embedded server has no pods, so any name finds one.
func (w *turnWorld) pass(name string) (waits bool) {
	w.Helper()
	c := w.controller()
	pods := interceptor.NewClient(api, interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
		if pod, is := o.(*corev1.Pod); is {
			pod.Name, pod.Spec.Containers, pod.Status.Phase = key.Name, []corev1.Container{{Name: "db"}}, corev1.PodRunning
			return nil
		}
		return c.Get(ctx, key, o)
	}})
	c.Sessions = func(account.Account) (account.Session, error) { return account.Session{Client: pods}, nil }
	result, err := loop.RetryStale(c).Reconcile(w.Context(), loop.Request(w.namespace, name))
	if err != nil && !errors.Is(err, errInjected) {
		w.Fatal(err)
	}
	return err == nil && result.RequeueAfter != time.Nanosecond
}

// rest gives the sets passes, the newest first, until each has waited and has seen what the others did.
func (w *turnWorld) rest() {
	w.Helper()
	for rounds, quiet := 0, 0; quiet < min(len(w.sets), 2); rounds++ {
		if quiet++; rounds == 20 {
			w.Fatal("the passes do not end")
		}
		for i := range w.sets {
			if !w.pass(w.sets[len(w.sets)-1-i]) {
				quiet = 0
			}
		}
	}
}

// begin starts a set, and returns the workers that open the repository for its actions.
func (w *turnWorld) begin(name, spec string, actions ...string) []*workertest.FakeWorker {
	w.Helper()
	w.clock.Step(time.Second)
	for i, action := range actions {
		actions[i] = "{name: " + action + ", blueprint: bp, profile: {name: s3}}"
	}
	w.create(&v1alpha1.ActionSet{}, name, "spec: {actions: ["+strings.Join(actions, ", ")+"], "+spec+"}")
	before := len(w.workers.Started)
	w.sets = append(w.sets, name)
	if w.rest(); len(w.workers.Started) != before+len(actions) {
		w.Fatalf("%s is %s", name, w.standing(name))
	}
	return w.workers.Started[before:]
}

// open takes a set of one action past its first turn.
func (w *turnWorld) open(name, action, spec string, found map[string]string) {
	w.Helper()
	w.finish(w.begin(name, spec, action)[0], found)
}

func (w *turnWorld) finish(ending *workertest.FakeWorker, outputs map[string]string) {
	w.Helper()
	w.endWorker(ending, protocol.Result{Outputs: outputs})
	w.rest()
}

func (w *turnWorld) standing(name string) string { return standing(w.get(name).Status) }

func (w *turnWorld) wantRunning(want ...protocol.Operation) (running []*workertest.FakeWorker) {
	w.Helper()
	var got []protocol.Operation
	for _, each := range w.workers.Started {
		if each.State == worker.Running {
			running, got = append(running, each), append(got, each.Job.Operation)
		}
	}
	testkit.Equal(w, got, want)
	return running
}

// wantAllFree requires that the named sets have succeeded, and that none has left a claim or the lease.
func (w *turnWorld) wantAllFree(complete ...string) {
	w.Helper()
	for _, name := range complete {
		testkit.Contains(w, w.standing(name), "complete Succeeded")
	}
	left, err := lock.Read(w.Context(), api, w.namespace, lock.ForRepository(sharedRepository))
	testkit.Must(w, err)
	lease, err := w.controller().ReadLease(w.Context())
	testkit.Must(w, err)
	if len(left.Requests) > 0 || lease.Holder() != "" {
		w.Fatalf("the gate has %+v, and the lease %q", left.Requests, lease.Holder())
	}
}

func (w *turnWorld) interrupt(name string) {
	w.Helper()
	set := w.get(name)
	set.Annotations = map[string]string{v1alpha1.AnnotationOperation: v1alpha1.OperationInterrupt}
	testkit.Must(w, api.Update(w.Context(), set))
	w.rest()
}

func TestBackupsShareARepositoryAndADeletionHasItAlone(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("first", "backup", "", opened)
	w.open("second", "backup", "", opened)
	w.open("drop", "delete", "", opened)
	w.open("late", "backup", "", opened)
	backups := w.wantRunning(protocol.BackupData, protocol.BackupData)
	testkit.Contains(t, w.standing("drop"), "WaitingForGate")
	testkit.Contains(t, w.standing("late"), "WaitingForGate", "/drop ")
	w.finish(backups[0], saved)
	w.finish(w.wantRunning(protocol.BackupData)[0], saved)
	w.finish(w.wantRunning(protocol.DeleteData)[0], nil)
	w.finish(w.wantRunning(protocol.BackupData)[0], saved)
	w.wantAllFree("first", "second", "drop", "late")
	testkit.Equal(t, w.get("late").Status.Actions[0].Phases[0].Output["backupID"], "cafe0001")
}

func TestActionsOfOneSetTakeTurns(t *testing.T) {
	w := withProfile(newWorld(t))
	for _, opening := range w.begin("both", "", "backup", "delete") {
		w.finish(opening, opened)
	}
	testkit.Contains(t, w.standing("both"), "running WaitingForGate")
	w.finish(w.wantRunning(protocol.BackupData)[0], saved)
	w.finish(w.wantRunning(protocol.DeleteData)[0], nil)
	w.wantAllFree("both")
}

func TestAQueuedTurnEndsWithItsRun(t *testing.T) {
	for reason, end := range map[string]func(*turnWorld){
		"failed Interrupted":      func(w *turnWorld) { w.interrupt("drop") },
		"failed DeadlineExceeded": func(w *turnWorld) { w.clock.Step(time.Minute) },
	} {
		t.Run(reason, func(t *testing.T) {
			w := withProfile(newWorld(t))
			w.open("first", "backup", "", opened)
			w.open("drop", "delete", "timeout: 1m", opened)
			w.open("late", "backup", "", opened)
			end(w)
			w.rest()
			testkit.Contains(t, w.standing("drop"), reason)
			for _, backup := range w.wantRunning(protocol.BackupData, protocol.BackupData) {
				w.finish(backup, saved)
			}
			w.wantAllFree("first", "late")
		})
	}
}

func TestAnInterruptedTurnHoldsItsGateUntilItsWorkerIsDead(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("drop", "delete", "", opened)
	w.open("late", "backup", "", opened)
	w.interrupt("drop")
	w.wantRunning(protocol.DeleteData)
	w.clock.Step(stopGrace)
	w.rest()
	w.finish(w.wantRunning(protocol.BackupData)[0], saved)
	w.wantAllFree("late")
}

func TestATurnEvictsAHolderThatIsGone(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("drop", "delete", "", opened)
	w.open("late", "backup", "", opened)
	gone := w.get("drop")
	gone.Finalizers = nil
	testkit.Must(t, errors.Join(api.Update(t.Context(), gone), api.Delete(t.Context(), gone)))
	w.rest()
	w.finish(w.newest(), saved)
	w.wantAllFree("late")
}

func TestFirstBackupsInitialiseOneAtATime(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("first", "backup", "", missing)
	w.open("second", "backup", "", missing)
	testkit.Contains(t, w.standing("second"), "running WaitingForGate")
	w.finish(w.wantRunning(protocol.InitData)[0], opened)
	w.finish(w.wantRunning(protocol.BackupData, protocol.InitData)[1], opened)
	for _, backup := range w.wantRunning(protocol.BackupData, protocol.BackupData) {
		w.finish(backup, saved)
	}
	w.wantAllFree("first", "second")
}

func TestATurnSurvivesEveryLostWrite(t *testing.T) {
	testkit.Slow(t)
	atEveryFault(t, func(inner *objectWorld) {
		w := withProfile(inner.world)
		w.open("run", "backup", "", missing)
		w.finish(w.wantRunning(protocol.InitData)[0], opened)
		held, err := lock.Read(w.Context(), api, w.namespace, lock.ForRepository(sharedRepository))
		testkit.Must(w, err)
		testkit.Equal(w, len(held.Requests) == 1 && held.Requests[0].State == lock.Held, true)
		w.finish(w.wantRunning(protocol.BackupData)[0], saved)
		w.wantAllFree("run")
		testkit.Equal(w, len(w.workers.Started), 3)
	})
}

func TestAnInitThatWasNotLaunchedInTimeTakesTheLeaseAgain(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("run", "backup", "", missing)
	// As if the operator had died just before it started the worker.
	w.workers = workertest.NewFake(w.clock.Now)
	w.clock.Step(time.Hour)
	w.rest()
	testkit.Equal(t, w.wantRunning(protocol.InitData)[0].Job.Deadline.Sub(w.clock.Now()), loop.InitTimeout)
}

func TestASlowInitIsRetried(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("run", "persist", "", missing)
	w.clock.Step(loop.InitTimeout)
	w.endWorker(w.newest(), protocol.Result{Error: errs.New(errs.DeadlineExceeded, "the time budget ran out"), Killed: true})
	w.rest()
	w.wantAllFree()
	w.clock.Step(time.Second)
	w.rest()
	w.wantRunning(protocol.OpenData)
}

func TestALastTurnThatEndedInTimeCountsAfterTheDeadline(t *testing.T) {
	w := withProfile(newWorld(t))
	w.open("run", "backup", "timeout: 1m", opened)
	w.endWorker(w.newest(), protocol.Result{Outputs: saved})
	w.clock.Step(time.Hour)
	w.rest()
	w.wantAllFree("run")
	testkit.Equal(t, w.get("run").Status.Actions[0].Phases[0].Output["backupID"], "cafe0001")
}

func TestARestoreByProfileHoldsItsTarget(t *testing.T) {
	w := withProfile(newWorld(t))
	w.create(&v1alpha1.Blueprint{}, "dump", "actions: {backup: &run {phases: [{name: run, func: KubeTask, args: {image: i, command: [c]}}]}, restore: *run}")
	start := func(name, action string) {
		w.clock.Step(time.Second)
		w.create(&v1alpha1.ActionSet{}, name, "spec: {actions: [{name: "+action+", blueprint: dump, profile: {name: s3}, object: {apiVersion: v1, kind: Secret, name: keys}}]}")
		w.sets = append(w.sets, name)
		w.rest()
	}
	start("first", "restore")
	start("during", "backup")
	testkit.Contains(t, w.standing("during"), "WaitingForGate")
	w.endWorker(w.wantRunning(protocol.RunCommand)[0], protocol.Result{Error: errs.New(errs.CommandFailed, "half way")})
	w.rest()
	testkit.Contains(t, w.standing("during"), "TargetHeld")

	start("second", "restore")
	w.finish(w.wantRunning(protocol.RunCommand)[0], nil)
	start("after", "backup")
	w.finish(w.wantRunning(protocol.RunCommand)[0], nil)
	w.wantAllFree("second", "after")
	testkit.Equal(t, w.get("first").Status.Gates, nil)
}
