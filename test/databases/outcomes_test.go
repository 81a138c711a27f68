//go:build e2e

package databases_test

import (
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

// These helpers take the result of the command that has started the newest run, and the names that its output has to have.

func (u user) newestRun() v1alpha1.ActionSet {
	u.T.Helper()
	sets := testkit.Decode[v1alpha1.ActionSetList](u.Belay("get", "actionsets", "-o", "json").OK()).Items
	return slices.MaxFunc(sets, func(a, b v1alpha1.ActionSet) int { return a.Status.QueuedTime.Compare(b.Status.QueuedTime.Time) })
}

func (u user) catalogue() []backup.Backup {
	u.T.Helper()
	return testkit.Decode[[]backup.Backup](u.Belay("backups", "-r", repo, "-o", "json").OK())
}

// good requires that the repository lists the run's backup as good.
func (u user) good(result testkit.Result) backup.Backup {
	u.T.Helper()
	result.OK()
	run, listed := u.newestRun().Name, u.catalogue()
	i := slices.IndexFunc(listed, func(b backup.Backup) bool { return b.ActionSet == run })
	if i < 0 || listed[i].State != backup.Good {
		u.T.Fatalf("want a good backup of %s in %+v", run, listed)
	}
	return listed[i]
}

// failsAs requires that the run has failed for a reason.
func (u user) failsAs(reason errs.Reason, result testkit.Result, names ...string) v1alpha1.ActionStatus {
	u.T.Helper()
	status := 1
	if reason == errs.Incomplete {
		status = 3
	}
	result.Exits(status, names...)
	run := u.newestRun()
	if run.Status.Error == nil || errs.Reason(run.Status.Error.Reason) != reason {
		u.T.Errorf("want the reason %s, and got %+v", reason, run.Status.Error)
	}
	return run.Status.Actions[0]
}

// wantWarning requires that one of the warnings has all the names.
func wantWarning(t testing.TB, warnings []string, names ...string) {
	t.Helper()
	hasAll := func(warning string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(warning, name) })
	}
	if !slices.ContainsFunc(warnings, hasAll) {
		t.Errorf("want a warning with %q in %q", names, warnings)
	}
}

// refuses requires that a restore has failed for a reason before it could write to live data.
func (u user) refuses(reason errs.Reason, result testkit.Result, names ...string) {
	u.T.Helper()
	if u.failsAs(reason, result, names...).TargetWritten {
		u.T.Errorf("the restore has begun to write:\n%s", result.Err)
	}
}

// lastDrill returns the result of the newest run's drill, as the repository lists it.
func (u user) lastDrill() (found v1alpha1.DrillResult) {
	u.T.Helper()
	run := u.newestRun()
	testkit.Eventually(u.T, "a backup shows the drill", func() bool {
		listed := testkit.Decode[[]struct{ Drill v1alpha1.DrillResult }](u.Belay("backups", "-r", repo, "-o", "json").OK())
		for _, b := range listed {
			if b.Drill.ActionSet == run.Namespace+"/"+run.Name {
				found = b.Drill
			}
		}
		return found.ActionSet != ""
	})
	return found
}

// passes requires that the drill is recorded as passed.
func (u user) passes(result testkit.Result, names ...string) {
	u.T.Helper()
	result.OK(names...)
	equal(u.T, u.lastDrill().Passed, true)
}

func (u user) newestWarnings() (warnings []string) {
	u.T.Helper()
	for _, phase := range u.newestRun().Status.Actions[0].Phases {
		warnings = append(warnings, phase.Warnings...)
	}
	return warnings
}

// wantWarned requires that one of the newest run's warnings has all the names.
func (u user) wantWarned(names ...string) {
	u.T.Helper()
	wantWarning(u.T, u.newestWarnings(), names...)
}
