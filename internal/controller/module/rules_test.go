package module

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
	"belay.dev/belay/internal/testkit"
)

var testNow = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

// given changes the facts of a test.
type given = func(*facts)

// installed returns the facts of a Module whose revision 1 is applied and up to date, with some changes.
func installed(changes ...given) *facts {
	module := &v1alpha1.Module{ObjectMeta: metav1.ObjectMeta{
		Name: "app", Finalizers: []string{v1alpha1.Finalizer}, Annotations: map[string]string{},
	}}
	module.Status.Revision = 1
	module.Status.Operation = &v1alpha1.Operation{State: v1alpha1.StateComplete, Revision: 1}
	f := &facts{}
	f.objectFacts = newObjectFacts(module, testNow)
	f.op.Request = f.specDigest
	f.startBudget(time.Hour)
	for _, change := range changes {
		change(f)
	}
	return f
}

func isRunning(f *facts)    { f.op.State = v1alpha1.StateRunning }
func workStarted(f *facts)  { f.workStarted = true }
func workDone(f *facts)     { f.workStarted, f.workDone = true, true }
func specChanged(f *facts)  { f.specDigest = "other" }
func isSuspended(f *facts)  { f.module.Spec.Suspend = true }
func isDeleted(f *facts)    { f.module.DeletionTimestamp = &metav1.Time{Time: testNow} }
func noFinalizer(f *facts)  { f.module.Finalizers = nil }
func uninstalling(f *facts) { f.op.Uninstall = true }
func secondStored(f *facts) { f.op.Revision = 2 }
func lacksNeeded(f *facts)  { f.waitingFor = "waiting for the Module db" }
func inBackup(f *facts)     { f.beginBackup() }

func awaitsDeletion(f *facts) { f.op.AwaitsDeletion = true }

func annotated(key, value string) given    { return func(f *facts) { f.module.Annotations[key] = value } }
func after(span time.Duration) given       { return func(f *facts) { f.now = f.now.Add(span) } }
func observed(o release.Observation) given { return func(f *facts) { f.observed = &o } }
func recoveryIs(r v1alpha1.Recovery) given {
	return func(f *facts) { f.status.Recovery = r.DeepCopy() }
}

func failedWith(reason errs.Reason) given {
	return func(f *facts) {
		f.op.State, f.op.Error = v1alpha1.StateFailed, &v1alpha1.Failure{Reason: string(reason)}
	}
}

func runIs(state v1alpha1.State) given {
	return func(f *facts) {
		f.run = &v1alpha1.ActionSet{}
		f.run.Status.State = state
		f.run.Status.StartTime = metatime.Micro(f.now)
		f.op.ActionSetUID = "uid"
	}
}

func restoresOnFailure(f *facts) {
	f.module.Spec.Protect = &v1alpha1.Protection{OnFailure: v1alpha1.OnFailureRestore}
	f.status.Backups = []v1alpha1.RevisionBackup{{ID: "backup", Revision: 1, Purpose: v1alpha1.PurposePreUpgrade}}
}

func TestRuleThatIsChosen(t *testing.T) {
	interrupt := annotated(v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt)
	rollback := annotated(v1alpha1.AnnotationRollback, `{"revision":1}`)
	retry := annotated(v1alpha1.AnnotationRetry, "1")
	recovery := recoveryIs(v1alpha1.Recovery{To: 1})
	halfRestored := func(f *facts) {
		f.status.Recovery = &v1alpha1.Recovery{To: 1, Series: "uid", Data: &v1alpha1.RevisionBackup{}}
		f.op.Stage = v1alpha1.StageRestore
	}
	timedOut := failedWith(errs.DeadlineExceeded)
	unblocked := observed(release.Observation{Unblocked: true})
	for _, test := range []struct {
		name  string
		given []given
		want  string
	}{
		{"up to date", nil, "Rest"},
		{"deleted and released", []given{isDeleted, noFinalizer}, "Rest"},
		{"the finalizer comes before any work", []given{noFinalizer, specChanged}, "Guard"},
		{"new", []given{func(f *facts) { f.op = nil }}, "PickUp"},
		{"changed", []given{specChanged}, "PickUp"},
		{"suspension comes before dependencies", []given{specChanged, isSuspended, lacksNeeded}, "AwaitResumption"},
		{"a dependency is not ready", []given{specChanged, lacksNeeded}, "AwaitDependency"},
		{"interrupted before pickup", []given{specChanged, interrupt}, "Refuse"},
		{"nothing to interrupt", []given{interrupt}, "ClearInterrupt"},

		{"work starts even if it has to stop", []given{isRunning, interrupt}, "Launch"},
		{"work runs", []given{isRunning, workStarted}, "Follow"},
		{"a change stops the work", []given{isRunning, workStarted, specChanged}, "StopWork"},
		{"a change does not stop a recovery", []given{isRunning, workStarted, specChanged, recovery}, "Follow"},
		{"finished work is recorded, not stopped", []given{isRunning, workDone, specChanged}, "NoteEnd"},
		{"an outage is found before the end", []given{isRunning, workDone, restoresOnFailure, secondStored, after(time.Hour)}, "Heartbeat"},

		{"the stage has no ActionSet yet", []given{isRunning, inBackup}, "StartRun"},
		{"the ActionSet is new", []given{isRunning, inBackup, func(f *facts) { f.run = &v1alpha1.ActionSet{} }}, "NoteRun"},
		{"the ActionSet runs", []given{isRunning, inBackup, runIs(v1alpha1.StateRunning)}, "FollowRun"},
		{"an interrupt stops the ActionSet", []given{isRunning, inBackup, runIs(v1alpha1.StateRunning), interrupt}, "StopRun"},
		{"a finished ActionSet is recorded", []given{isRunning, inBackup, runIs(v1alpha1.StateComplete), interrupt}, "NoteRunEnd"},

		{"a failure stays", []given{timedOut}, "Rest"},
		{"a timeout resumes once unblocked", []given{timedOut, unblocked}, "PickUp"},
		{"a held upgrade does not resume", []given{timedOut, unblocked, restoresOnFailure, secondStored}, "Rest"},
		{"a rollback comes before a change", []given{rollback, specChanged}, "BeginRollback"},
		{"a rollback to no revision", []given{annotated(v1alpha1.AnnotationRollback, `{"revision":9}`)}, "RefuseRollback"},
		{"a recorded rollback", []given{rollback, recoveryIs(v1alpha1.Recovery{Request: `{"revision":1}`})}, "ClearRollback"},
		{"a retry repeats the failed recovery", []given{timedOut, recovery, retry}, "RetryRecovery"},
		{"no upgrade on half restored data", []given{timedOut, halfRestored, specChanged}, "Rest"},

		{"deleted, and not observed yet", []given{isDeleted}, "AwaitUser"},
		{"deleted, with a user's objects", []given{isDeleted, observed(release.Observation{Users: "Widget/a"})}, "AwaitUser"},
		{"deleted, without any", []given{isDeleted, observed(release.Observation{})}, "PickUp"},
		{"deleted, and observing fails", []given{isDeleted, func(f *facts) { f.observeFailures = 1 }}, "PickUp"},
		{"uninstalled", []given{isDeleted, uninstalling}, "Release"},
		{"an uninstall resumes after a deletion", []given{isDeleted, uninstalling, timedOut, unblocked, awaitsDeletion}, "PickUp"},
		{"but not after another wait", []given{isDeleted, uninstalling, timedOut, unblocked}, "ReleaseWithNamespace"},
		{"the uninstall has failed", []given{isDeleted, uninstalling, failedWith(errs.Forbidden)}, "ReleaseWithNamespace"},
	} {
		t.Run(test.name, func(t *testing.T) {
			testkit.Equal(t, new(controller).rules().Choose(installed(test.given...)).Name, test.want)
		})
	}
}

func TestOrderOfStages(t *testing.T) {
	data := &v1alpha1.RevisionBackup{}
	for _, test := range []struct {
		name     string
		recovery v1alpha1.Recovery
		want     []string
	}{
		{"without data", v1alpha1.Recovery{}, nil},
		{"with data", v1alpha1.Recovery{Data: data}, []string{"verify (run)", "stop", "save (run)", "revert", "restore (run)"}},
		{"the save is skipped", v1alpha1.Recovery{Data: data, SkipSave: true}, []string{"verify (run)", "stop", "revert", "restore (run)"}},
		{"a restore has written", v1alpha1.Recovery{Data: data, Series: "uid"}, []string{"verify (run)", "stop", "revert", "restore (run)"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := installed(secondStored, runIs(v1alpha1.StateComplete))
			f.beginRecovery(&test.recovery)
			var got []string
			for f.op.Stage != stageApply {
				name := string(f.op.Stage)
				if f.awaitsRun() {
					name += " (run)"
				}
				got = append(got, name)
				f.completeStage()
			}
			testkit.Equal(t, got, test.want)
			testkit.Equal(t, f.op.Stopped, test.recovery.Data != nil)
		})
	}
}

func TestWhatFollowsAFailedUpgrade(t *testing.T) {
	for _, test := range []struct {
		name   string
		given  given
		reason errs.Reason
		want   string
	}{
		{"Restore", func(*facts) {}, errs.HookFailed, "restore"},
		{"Rollback", func(f *facts) { f.protection().OnFailure = v1alpha1.OnFailureRollback }, errs.HookFailed, "rollback"},
		{"no backup", func(f *facts) { f.status.Backups = nil }, errs.HookFailed, "nothing"},
		{"not protected", func(f *facts) { f.module.Spec.Protect = nil }, errs.HookFailed, "nothing"},
		{"nothing was applied", func(f *facts) { f.op.Revision = 1 }, errs.HookFailed, "nothing"},
		{"held", func(f *facts) { f.op.Held = true }, errs.HookFailed, "nothing"},
		{"suspended", isSuspended, errs.HookFailed, "nothing"},
		{"deleted", isDeleted, errs.HookFailed, "nothing"},
		{"interrupted", func(*facts) {}, errs.Interrupted, "nothing"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := installed(isRunning, restoresOnFailure, secondStored, test.given)
			f.endWork(release.Report{Revision: f.op.Revision}, errs.New(test.reason, "it failed"))
			got := "nothing"
			if recovery := f.status.Recovery; recovery != nil && recovery.Data != nil {
				got = "restore"
			} else if recovery != nil {
				got = "rollback"
			}
			testkit.Equal(t, got, test.want)
		})
	}
}

func TestHeartbeatIsNotTheLastRule(t *testing.T) {
	f := installed(isRunning, workStarted, restoresOnFailure, secondStored)
	deriveStatus(f, rules.Outcome{Rule: "PickUp", Acted: true})
	f.now = f.now.Add(heartbeatInterval)
	outcome, err := new(controller).heartbeat(t.Context(), f)
	testkit.Must(t, err)
	outcome.Rule = "any name"
	deriveStatus(f, outcome)
	testkit.Equal(t, f.status.LastRule, "PickUp")
	testkit.Equal(t, metatime.Time(f.op.HeartbeatTime).Equal(f.now), true)
}

func TestFailedStageNamesItsActionSet(t *testing.T) {
	for blockedBy, want := range map[string]string{"": "step verify: broken", "ActionSet/a": "step verify: ActionSet/a: broken"} {
		f := installed(secondStored)
		f.beginRecovery(&v1alpha1.Recovery{Data: &v1alpha1.RevisionBackup{}})
		f.op.BlockedBy = blockedBy
		_, err := f.failStage(errors.New("broken"))
		testkit.Must(t, err)
		testkit.Equal(t, f.op.Error.Message, want)
	}
}
