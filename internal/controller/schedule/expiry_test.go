package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

const (
	readsPath = "{{ .ArtifactsIn.dump.KeyValue.path }}"
	dumping   = "schedule: '@hourly', maxAge: 100d, historyLimit: 1, retention: {keepLast: 1}, action: {name: backup, blueprint: bp, repository: '', profile: {name: s3}}"
)

// deletesWith stores the Blueprint bp, with a delete action unless the template is empty.
func (w *world) deletesWith(template string) {
	w.Helper()
	name := map[bool]string{true: "backup", false: "delete"}[template == ""]
	stored := &v1alpha1.Blueprint{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "bp"}}
	_ = api.Delete(w.Context(), stored)
	testkit.Must(w, yaml.UnmarshalStrict(fmt.Appendf(nil, "{%s: {phases: [{name: p, func: Task, args: {command: [rm, %q]}}]}}", name, template), &stored.Actions))
	testkit.Must(w, api.Create(w.Context(), stored))
}

func newDumpWorld(t *testing.T, template string) *world {
	w := newWorld(t)
	w.deletesWith(template)
	w.create("s", dumping)
	return w
}

func dumpAt(path, id string) v1alpha1.ActionStatus {
	return v1alpha1.ActionStatus{State: v1alpha1.StateComplete, Artifacts: map[string]v1alpha1.Artifact{"dump": {KeyValue: map[string]string{"path": path, "id": id}}}}
}

// dump has a good run for each of the paths, an hour apart.
func (w *world) dump(paths ...string) (status v1alpha1.ScheduleStatus) {
	w.Helper()
	for _, path := range paths {
		w.after(time.Hour)
		status = w.end("s", v1alpha1.StateComplete, dumpAt(path, w.Clock.Now().String()))
	}
	return status
}

// holdings are the paths of the runs that are left and, after a bar, of the deletions that are under way.
func (w *world) holdings() string {
	var runs, deletions []string
	for _, set := range w.sets() {
		if call := set.Spec.Actions[0]; call.Name == "delete" && !set.Status.State.Finished() {
			deletions = append(deletions, call.Artifacts["dump"].KeyValue["path"])
		} else if len(set.Status.Actions) > 0 {
			runs = append(runs, set.Status.Actions[0].Artifacts["dump"].KeyValue["path"])
		}
	}
	return strings.Join(runs, " ") + "|" + strings.Join(deletions, " ")
}

func (w *world) deletion() v1alpha1.ActionSet {
	w.Helper()
	for _, set := range w.sets() {
		if set.Spec.Actions[0].Name == "delete" && !set.Status.State.Finished() {
			return set
		}
	}
	w.Fatal("no deletion is under way")
	return v1alpha1.ActionSet{}
}

func (w *world) endDeletion(state v1alpha1.State) v1alpha1.ScheduleStatus {
	w.Helper()
	return w.endRun("s", &v1alpha1.ScheduledRun{Name: w.deletion().Name}, state)
}

func maintained(status v1alpha1.ScheduleStatus) string {
	condition := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMaintained)
	return fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message)
}

func TestAnExpiredRunIsDeletedOnceAndThenDropped(t *testing.T) {
	for fault := range 8 {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			w := newDumpWorld(t, readsPath)
			w.dump("a/1")
			w.after(time.Hour)
			w.Writes, w.FailAt, w.LoseReply = 0, fault/2+1, fault%2 == 1
			status := w.end("s", v1alpha1.StateComplete, dumpAt("a/10", ""))
			testkit.Equal(t, []any{w.holdings(), status.Delete.ExpiredRuns, w.deletion().Spec.Actions[0].Profile.Name}, []any{"a/1 a/10|a/1", int32(1), "s3"})
			status = w.endDeletion(v1alpha1.StateComplete)
			testkit.Equal(t, []any{w.holdings(), status.Delete.ExpiredRuns, len(w.sets()), w.Writes >= w.FailAt}, []any{"a/10|", int32(0), 2, true})
			testkit.Contains(t, maintained(status), "True")
		})
	}
}

func TestADeleteAttemptThatLostItsLabelStopsNoBackup(t *testing.T) {
	w := newDumpWorld(t, readsPath)
	w.dump("a", "b")
	attempt := w.deletion()
	w.endDeletion(v1alpha1.StateFailed)
	testkit.Must(t, api.Get(t.Context(), client.ObjectKeyFromObject(&attempt), &attempt))
	delete(attempt.Labels, v1alpha1.LabelSchedule)
	testkit.Must(t, api.Update(t.Context(), &attempt))

	status := w.dump("c")
	testkit.Equal(t, status.LastSuccess.Time.Equal(w.Clock.Now()), true)
	testkit.Contains(t, maintained(status), "False InUse", attempt.Name)

	t.Log("deleting that ActionSet is the cure")
	w.Remove(&attempt)
	w.after(firstDeleteRetry)
	testkit.Equal(t, w.holdings(), "a b c|a")
}

func TestAFailedDeleteKeepsItsRunAndHoldsUpNoOther(t *testing.T) {
	w := newDumpWorld(t, readsPath)
	testkit.Equal(t, w.dump("a", "b", "c").Delete.ExpiredRuns, int32(2))
	testkit.Equal(t, w.holdings(), "a b c|a")
	testkit.Contains(t, maintained(w.endDeletion(v1alpha1.StateFailed)), "False CommandFailed", "s-delete-", "it broke")
	testkit.Equal(t, w.holdings(), "a b c|b")
	w.endDeletion(v1alpha1.StateFailed)

	t.Log("the history limit takes neither failure, so each is tried again only in time")
	before := w.Writes
	w.after(9 * time.Minute)
	testkit.Equal(t, []any{w.holdings(), w.Writes}, []any{"a b c|", before})
	w.after(time.Minute)
	testkit.Equal(t, w.deletion().Labels[v1alpha1.LabelAttempt], "2")
	w.endDeletion(v1alpha1.StateFailed)
	w.endDeletion(v1alpha1.StateComplete)
	w.after(19 * time.Minute)
	testkit.Equal(t, w.holdings(), "a c|")

	t.Log("rules that keep it end the attempts")
	w.edit("s", "retention: {keepLast: 5}")
	testkit.Contains(t, maintained(w.dump("d")), "True")
	testkit.Equal(t, w.holdings(), "a c d|")
}

func TestDeleteIsNotRunWhereItMightTakeWhatStays(t *testing.T) {
	for why, test := range map[string]struct{ template, old, kept, names string }{
		"one path for all runs":      {readsPath, "log", "log", "Protected*s-*s-*.ArtifactsIn"},
		"a folder of a run":          {readsPath, "/log/", "log/2", "Protected*s-*s-*.ArtifactsIn"},
		"an empty path":              {readsPath, "", "b", "Protected*.ArtifactsIn"},
		"a key that cannot be told":  {`{{ index .ArtifactsIn.dump.KeyValue "path" }}`, "log", "log", "Protected*s-*s-*.ArtifactsIn"},
		"no artifact":                {"{{ .Namespace.Name }}", "a", "b", "Protected*.ArtifactsIn"},
		"an artifact that it lacks":  {"{{ .ArtifactsIn.other.KeyValue.path }}", "a", "b", "Protected*.ArtifactsIn"},
		"a Blueprint with no delete": {"", "a", "b", "NotFound*Blueprint bp*delete"},
	} {
		t.Run(why, func(t *testing.T) {
			w := newDumpWorld(t, test.template)
			testkit.Names(t, maintained(w.dump(test.old, test.kept)), "False "+test.names)
			testkit.Equal(t, w.holdings(), test.old+" "+test.kept+"|")

			w.deletesWith(readsPath + " {{ .ArtifactsIn.dump.KeyValue.id }}")
			testkit.Contains(t, maintained(w.after(blockedPoll)), "True")
			testkit.Equal(t, w.deletion().Spec.Actions[0].Artifacts["dump"].KeyValue["path"], test.old)
		})
	}
}

func TestOtherActionSetsKeepDataThatTheyNeed(t *testing.T) {
	w := newDumpWorld(t, readsPath)
	other := &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "other"}}
	other.Spec.Actions = []v1alpha1.Action{{Name: "restore", Blueprint: "bp", Artifacts: dumpAt("a", "").Artifacts}}
	testkit.Must(t, api.Create(t.Context(), other))
	testkit.Contains(t, maintained(w.dump("a", "b")), "True")
	testkit.Equal(t, w.holdings(), "a b|")
	testkit.Contains(t, maintained(w.endRun("s", &v1alpha1.ScheduledRun{Name: "other"}, v1alpha1.StateComplete, dumpAt("a", ""))), "False Protected", " other")
	testkit.Must(t, api.Delete(t.Context(), other))
	w.after(blockedPoll)
	testkit.Equal(t, w.holdings(), "a b|a")
}

func TestARunThatWasOverwrittenIsOnlyDropped(t *testing.T) {
	w := newDumpWorld(t, readsPath)
	for range 2 {
		w.after(time.Hour)
		w.end("s", v1alpha1.StateComplete, dumpAt("latest", "1"))
	}
	testkit.Equal(t, []string{w.holdings(), w.sets()[0].Name}, []string{"latest|", w.get("s").Status.LastRun.Name})
}

func TestEditsAndSuspensionDeleteNothing(t *testing.T) {
	w := newDumpWorld(t, readsPath)
	w.edit("s", "retention: {keepLast: 3}")
	w.dump("a", "b")
	testkit.Equal(t, w.edit("s", "retention: {keepLast: 1}").Delete.ExpiredRuns, int32(1))
	w.after(time.Hour)
	w.end("s", v1alpha1.StateFailed)
	testkit.Equal(t, w.holdings(), "a b|")

	t.Log("the run of another action pushes no earlier one out")
	w.edit("s", "action: {name: backup, blueprint: bp, options: {database: other}}")
	w.after(time.Hour)
	w.edit("s", "suspend: true")
	w.end("s", v1alpha1.StateComplete, dumpAt("c", ""))
	testkit.Equal(t, w.holdings(), "a b c|")
	w.edit("s", "suspend: false")
	testkit.Equal(t, w.deletion().Spec.Actions[0].Options, nil)
	w.endDeletion(v1alpha1.StateComplete)
	testkit.Equal(t, w.holdings(), "b c|")
}
