package modules_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// newProtectedWorld has a repository, and a folder with an application's data.
func newProtectedWorld(t *testing.T) *world {
	w := newWorld(t)
	w.stop()
	w.machine = testkit.NewMachine(t)
	t.Cleanup(func() { w.stop() }) // before its workers are ended
	w.machine.PlantRepository("repo")
	w.write("rows of 1")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: main}, stringData: {password: " + testkit.Password + "}}")
	w.apply("{apiVersion: belay.dev/v1alpha1, kind: Repository, metadata: {name: main}, spec: {url: " + w.machine.Path("repo") + ", secretRef: {name: main}}}")
	w.start()
	return w
}

func (w *world) write(data string) { w.machine.Write("data/table", data) }

func (w *world) data() string { return w.machine.Read("data/table") }

// stored is the data in a backup, as stock restic reads it.
func (w *world) stored(id string) string {
	w.Helper()
	for _, snapshot := range testkit.Decode[[]struct {
		ID    string
		Paths []string
	}](w.machine.Restic("repo", "snapshots", "--no-lock", "--json", "--tag", "belay.run="+id).OK()) {
		for _, path := range []string{"/table", snapshot.Paths[0] + "/table"} {
			if dumped := w.machine.Restic("repo", "dump", "--no-lock", snapshot.ID, path); dumped.Status == 0 {
				return dumped.Out
			}
		}
	}
	return ""
}

func (w *world) protect(policy string) string {
	return fmt.Sprintf("protect: {onFailure: %s, action: {blueprint: files, repository: main, object: {kind: Path, name: %s}}}", policy, w.machine.Path("data"))
}

// version is a spec whose ConfigMap a holds the number. Only version 2 is not ready by itself.
func (w *world) version(deployer string, number int) string {
	gate := map[bool]string{true: "shut", false: "open"}[number == 2]
	objects := []string{configMap("a", fmt.Sprint(number)), configMap("gate", gate), configMap(fmt.Sprint("only", number), "x")}
	if deployer == "manifests" {
		return inline(objects...) + ", " + gated
	}
	w.publish(fmt.Sprint(number, ".0.0"), objects...)
	return chart(fmt.Sprint(number, ".0.0")) + ", " + gated
}

// migrateAndFail lets version 2 change the data once it is applied, and then fail.
func (w *world) migrateAndFail() {
	w.Helper()
	w.until("app", func(v1alpha1.ModuleStatus) bool { return w.values("a", "gate") == "2 shut" })
	w.write("migrated by 2")
	w.gate("broken")
}

func (w *world) askRollback(request string) {
	w.Helper()
	w.patch("Module/app", "metadata: {annotations: {belay.dev/rollback: '"+request+"'}}")
}

func (w *world) awaitRecovery(texts ...string) v1alpha1.ModuleStatus {
	w.Helper()
	return w.until("app", func(s v1alpha1.ModuleStatus) bool {
		return hasAll(conditionOf(s.CommonStatus, v1alpha1.ConditionRecovered), texts)
	})
}

func (w *world) runs() (stages []string) {
	var sets v1alpha1.ActionSetList
	testkit.Must(w, api.List(w.Context(), &sets, client.InNamespace(w.namespace)))
	for _, set := range sets.Items {
		stages = append(stages, strings.Split(set.Name, "-")[1])
	}
	return stages
}

func TestWhatFollowsAFailedUpgrade(t *testing.T) {
	testkit.Slow(t)
	for _, c := range []struct {
		deployer, policy, objects, data string
		texts                           []string
	}{
		{
			"helm", "Hold", "2 - x", "migrated by 2",
			[]string{"rollback module/app", "--with-data", "retry module/app"},
		},
		{"helm", "Rollback", "1 x -", "migrated by 2", []string{"RolledBack:"}},
		{"helm", "Restore", "1 x -", "rows of 1", []string{"Restored:"}},
		{"manifests", "Restore", "1 x -", "rows of 1", []string{"Restored:"}},
	} {
		t.Run(c.deployer+" "+c.policy, func(t *testing.T) {
			w := newProtectedWorld(t)
			w.module("app", w.version(c.deployer, 1)+", "+w.protect(c.policy))
			testkit.Equal(t, len(w.await("app", ready).Backups), 0)
			w.module("app", w.version(c.deployer, 2)+", "+w.protect(c.policy))
			w.migrateAndFail()
			status := w.await("app", failed, c.texts...)
			testkit.Equal(t, []string{w.values("a", "only1", "only2"), w.data(), w.stored(status.Backups[0].ID)}, []string{c.objects, c.data, "rows of 1"})
			message := conditionOf(status.CommonStatus, v1alpha1.ConditionReady)
			if c.policy == "Hold" {
				testkit.Equal(t, []any{status.Operation.State, status.Recovery == nil}, []any{v1alpha1.StateFailed, true})
			} else {
				testkit.Equal(t, []int32{status.Revision, status.Recovery.To}, []int32{3, 1})
				testkit.Contains(t, message, status.Recovery.Cause.Message)
			}
			if c.policy != "Rollback" {
				testkit.Contains(t, message, status.Backups[0].ID)
			}
			if c.policy == "Restore" {
				testkit.Equal(t, w.stored(status.Recovery.FailedState), "migrated by 2")
				testkit.Contains(t, message, status.Recovery.FailedState)
			}

			t.Log("the failed version is not tried again, and the next is")
			w.stop()
			w.start()
			w.patch("Module/app", "spec: {pickupTimeout: 1h}")
			testkit.Equal(t, w.await("app", failed).Operation.ID, status.Operation.ID)
			w.module("app", w.version(c.deployer, 3)+", "+w.protect(c.policy))
			status = w.await("app", ready)
			testkit.Equal(t, []any{w.values("a", "only1", "only2"), status.Recovery == nil, w.stored(status.BackupOf(1).ID)}, []any{"3 - -", true, "rows of 1"})
		})
	}
}

func TestFailureThatWasHeldIsNotUndoneLater(t *testing.T) {
	w := newProtectedWorld(t)
	w.module("app", w.version("helm", 1)+", "+w.protect("Hold"))
	w.await("app", ready)
	w.module("app", w.version("helm", 2)+", "+w.protect("Hold"))
	w.migrateAndFail()
	testkit.Equal(t, w.await("app", failed, "rollback module/app").Recovery, nil)
	w.write("days of work")
	w.module("app", chart("9.0.0")+", "+w.protect("Restore"))
	status := w.await("app", failed, "9.0.0", "rollback module/app")
	testkit.Equal(t, []any{w.data(), status.Recovery == nil}, []any{"days of work", true})
}

func TestNoUpgradeWithoutAGoodBackup(t *testing.T) {
	w := newProtectedWorld(t)
	w.module("app", w.version("helm", 1)+", "+w.protect("Restore"))
	w.await("app", ready)
	testkit.Must(t, os.Rename(w.machine.Path("data"), w.machine.Path("away")))
	before := w.writes.Load()
	w.module("app", w.version("helm", 3)+", "+w.protect("Restore"))
	w.await("app", failed, "BackupFailed:")
	testkit.Equal(t, []any{w.writes.Load(), w.revisions()}, []any{before, "deployed"})

	t.Log("nor with one that does not read back, as it rests on a damaged pack")
	testkit.Must(t, os.Rename(w.machine.Path("away"), w.machine.Path("data")))
	w.write(testkit.Noise(1, 300_000))
	w.machine.Restic("repo", "backup", "data").OK()
	w.machine.Damage(w.machine.Packs("repo")[0])
	w.retry()
	status := w.await("app", failed, "BackupFailed:", "damaged")
	testkit.Equal(t, []any{w.writes.Load(), w.values("a"), len(status.Backups)}, []any{before, "1", 0})
}

func TestAnInterruptStopsTheBackupAndTheUpgrade(t *testing.T) {
	w := newProtectedWorld(t)
	w.apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {
  backup: {phases: [{name: dump, func: Task, args: {command: [sh, -c, 'echo $$ >{{ .Path }}/pid; exec sleep 1000']}}]},
  restore: {phases: [{name: load, func: Task, args: {command: ['true']}}]}}}`)
	protect := strings.Replace(w.protect("Restore"), "files", "own", 1)
	w.module("app", w.version("helm", 1)+", "+protect)
	w.await("app", ready)
	w.module("app", w.version("helm", 3)+", "+protect)
	pid := testkit.AwaitPID(t, w.machine.Path("data/pid"))
	w.patch("Module/app", "metadata: {annotations: {belay.dev/operation: interrupt}}")
	status := w.await("app", failed, "nterrupted")
	testkit.Equal(t, []any{testkit.Alive(pid), w.values("a"), len(status.Backups)}, []any{false, "1", 0})
}

func TestRollbackOfAnUpgradeThatSucceeded(t *testing.T) {
	w := newProtectedWorld(t)
	w.template("app", "1.0.0", "regular", w.version("helm", 1))
	w.stack("{name: app, " + w.protect("Hold") + "}")
	w.awaitStack("Ready: app 1.0.0 Ready")
	w.template("app", "3.0.0", "regular", w.version("helm", 3))
	w.awaitStack("Ready: app 3.0.0 Ready")
	w.write("written under 3")

	w.askRollback(`{"revision": 9}`)
	testkit.Eventually(t, "the request is dropped", func() bool { return w.get("Module/app").GetAnnotations()[v1alpha1.AnnotationRollback] == "" })
	w.askRollback(`{"revision": 1, "withData": true}`)
	status := w.awaitRecovery("Restored")
	testkit.Equal(t, []any{status.ManifestState, w.values("a"), w.data(), w.stored(status.Recovery.FailedState)},
		[]any{ready, "1", "rows of 1", "written under 3"})
	w.awaitStack("Ready: app 3.0.0 Ready") // which is the version that it has been given

	t.Log("and that can be undone too")
	w.askRollback(`{"revision": 2, "withData": true}`)
	w.until("app", func(s v1alpha1.ModuleStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionRecovered) && s.Recovery.To == 2
	})
	testkit.Equal(t, []string{w.values("a"), w.data()}, []string{"3", "written under 3"})
}

func TestRecoveryThatFailsHoldsUpgradesBack(t *testing.T) {
	testkit.Slow(t)
	w := newProtectedWorld(t)
	w.apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {
  backup: {phases: [{name: dump, func: Task, args: {command: [sh, -c, 'kando backup-stream table -- cat {{ .Path }}/table']}}]},
  restore: {phases: [{name: load, func: Task, args: {command: [sh, -ec, 'cd {{ .Path }}; echo half >table; touch ../begun; until [ -e ../go ]; do sleep 0.05; done; [ -e ../mended ]; kando restore-stream table -- cat >table']}}]}}}`)
	protect := strings.Replace(w.protect("Restore"), "files", "own", 1)
	w.module("app", w.version("helm", 1)+", "+protect)
	w.await("app", ready)
	w.module("app", w.version("helm", 2)+", "+protect)
	w.migrateAndFail()
	w.machine.AwaitFile("begun")

	t.Log("an edit does not end the restore, even one that takes the protection away")
	w.module("app", w.version("helm", 3))
	w.await("app", processing, "Recovering: step restore")
	w.machine.Write("go", "")
	status := w.await("app", failed, "RecoveryFailed", "retry module/app")
	testkit.Equal(t, status.HalfRestored(), true)
	testkit.Equal(t, []any{meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionRecovered), w.values("a")}, []any{true, "2"})

	w.askRollback(`{"revision": 1}`)
	testkit.Eventually(t, "a rollback without the data is refused",
		func() bool { return w.get("Module/app").GetAnnotations()[v1alpha1.AnnotationRollback] == "" })
	refused := w.await("app", failed, "RecoveryFailed")
	testkit.Equal(t, []any{refused.Operation.ID, refused.HalfRestored()}, []any{status.Operation.ID, true})
	w.machine.Write("mended", "")
	w.retry()
	w.await("app", ready)
	testkit.Equal(t, []string{w.values("a"), w.data(), w.revisions(), w.stored(status.Recovery.FailedState)},
		[]string{"3", "rows of 1", "superseded failed superseded deployed", "migrated by 2"})
}

func bodyOf(r *http.Request) (body []byte) {
	if r.GetBody != nil {
		reader, _ := r.GetBody()
		body, _ = io.ReadAll(reader)
	}
	return body
}

// step names a write by what it does, so that an operator which repeats one gets further the next time.
func step(r *http.Request) string {
	var sent struct {
		Metadata struct{ Name string }
		Status   v1alpha1.ModuleStatus
	}
	body := bodyOf(r)
	_ = yaml.Unmarshal(body, &sent)
	switch op := sent.Status.Operation; {
	case op != nil:
		return fmt.Sprint(op.ID, op.Stage, op.State, op.ActionSetUID)
	case strings.Contains(r.URL.Path, "/configmaps/") && strings.HasPrefix(r.Header.Get("Content-Type"), "application/apply-patch"):
		return string(body)
	case strings.HasSuffix(r.URL.Path, "/actionsets"), strings.Contains(r.URL.Path, "/secrets"), r.Method == http.MethodDelete:
		return r.Method + r.URL.Path + sent.Metadata.Name
	}
	return ""
}

func TestRestoreOutlivesAKillAfterEachStep(t *testing.T) {
	testkit.Slow(t)
	w := newProtectedWorld(t)
	w.module("app", w.version("helm", 1)+", "+w.protect("Restore"))
	w.await("app", ready)
	var seen sync.Map
	w.lastWrite.Store(new(func(r *http.Request) bool {
		_, again := seen.LoadOrStore(step(r), true)
		return !again
	}))
	kills := 0
	reviveUntil := func(holds func(v1alpha1.ModuleStatus) bool) v1alpha1.ModuleStatus {
		for {
			if status := w.until("app", holds); !w.dead.Load() {
				return status
			}
			kills++
			w.stop()
			w.start()
		}
	}
	w.module("app", w.version("helm", 2)+", "+w.protect("Restore"))
	reviveUntil(func(s v1alpha1.ModuleStatus) bool {
		return s.Operation.Step() == "readiness" && s.Operation.Revision == 2
	})
	w.migrateAndFail()
	status := reviveUntil(func(s v1alpha1.ModuleStatus) bool {
		if s.Recovery == nil {
			w.gate("broken") // each new operator applies it again
		}
		return s.ManifestState == failed
	})
	testkit.Contains(t, conditionOf(status.CommonStatus, v1alpha1.ConditionRecovered), "Restored")
	testkit.Equal(t, []string{w.values("a", "only1", "only2"), w.data(), w.stored(status.Recovery.FailedState), w.revisions()},
		[]string{"1 x -", "rows of 1", "migrated by 2", "superseded failed deployed"})
	testkit.Equal(t, w.runs(), []string{"backup", "restore", "save", "verify"})
	if t.Log(kills, "kills"); kills < 20 {
		t.Error("the steps were not told apart")
	}
}
