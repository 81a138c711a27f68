//go:build e2e

package faults_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/report/webhook"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cloudkit"
)

var scenarios = map[string]func(*world){
	"backup": backUpAndRestore, "failures": failInEachWay, "history": sumUpHistory, "schedule": schedule, "upgrade": failAnUpgrade, "server": provision,
}

// task notes in the file ran that it has.
func task(name, script string, more ...string) string {
	quoted, _ := json.Marshal("echo " + name + " >>ran; " + script)
	return fmt.Sprintf("{name: %s, func: Task, args: {command: [sh, -c, %s]}, %s}", name, quoted, strings.Join(more, ", "))
}

func (w *world) ran() string { return strings.Join(strings.Fields(w.m.Read("ran")), " ") }

func backUpAndRestore(w *world) {
	w.apply("secret/main", "stringData: {password: "+testkit.Password+"}")
	w.apply("repository/main", "spec: {url: $DIR/repo, secretRef: {name: main}}")
	w.apply("blueprint/own", `actions: {
  backup: {phases: [`+task("flaky", "[ -e once ] || { touch once; exit 1; }; kando output rows 42", "retries: 1")+", "+task("dump", "kando backup-stream table -- echo data")+`],
    deferPhase: `+task("unlock", "true")+`, outputArtifacts: {dump: {keyValue: {rows: '{{ .Phases.flaky.Output.rows }}'}}}},
  verify: {phases: [`+task("drill", "kando restore-stream table -- grep data")+`]},
  restore: {phases: [`+task("load", "kando restore-stream table -- cat >table")+`]}}`)
	w.run("backup", "name: backup, blueprint: own, repository: main")
	made := w.awaitEnd("backup")
	testkit.Equal(w, []any{made.Error, w.ran()}, []any{(*v1alpha1.Failure)(nil), "flaky flaky dump unlock"})
	w.run("restore", "name: restore, blueprint: own, repository: main")
	testkit.Equal(w, w.awaitEnd("restore").Error, nil)
	w.run("drill", "name: verify, drill: true, blueprint: own, repository: main")
	testkit.Equal(w, w.awaitEnd("drill").Error, nil)
	stored := w.backups()
	testkit.Equal(w, []any{w.ran(), w.m.Read("table"), len(stored), stored[0].State, stored[0].ID, made.Actions[0].Artifacts["dump"].KeyValue["rows"]},
		[]any{"flaky flaky dump unlock load drill", "data\n", 1, backup.Good, made.Actions[0].Backup.ID, "42"})
}

func failInEachWay(w *world) {
	w.addRepository()
	cleanup := ", deferPhase: " + task("unlock", "true")
	w.apply("blueprint/own", `actions: {
  hidden: {phases: [`+task("first", "kando backup-stream a -- echo a")+", "+task("second", "kando backup-stream b -- sh -c 'echo half; exit 1' || true")+", "+task("never", "true")+"]"+cleanup+`},
  endless: {phases: [`+task("hang", "kando backup-stream a -- echo a; echo $$ >pid; exec sleep 1000")+"]"+cleanup+"}}")
	w.run("hidden", "name: hidden, blueprint: own, repository: main, purpose: manual")
	testkit.Equal(w, []any{w.awaitEnd("hidden").State, w.ran()}, []any{v1alpha1.StateFailed, "first second unlock"})

	w.run("interrupted", "name: endless, blueprint: own, repository: main, purpose: manual")
	pid := testkit.AwaitPID(w, w.m.Path("pid"))
	w.patch("actionset/interrupted", "metadata: {annotations: {belay.dev/operation: interrupt}}")
	testkit.Equal(w, []any{w.awaitEnd("interrupted").Error.Reason, testkit.Alive(pid), w.ran()}, []any{"Interrupted", false, "first second unlock hang unlock"})

	w.apply("blueprint/slow", "actions: {run: {phases: ["+task("slow", "trap 'date +%s >stopped; exit 1' TERM; sleep 1000 & echo $! >slow; wait")+"]}}")
	w.run("late", "name: run, blueprint: slow", "timeout: 15s")
	late := w.awaitEnd("late")
	testkit.Equal(w, []any{late.Error.Reason, testkit.Alive(testkit.AwaitPID(w, w.m.Path("slow"))), len(w.goodBackups())}, []any{"DeadlineExceeded", false, 0})
	if stopped, err := strconv.ParseInt(strings.TrimSpace(w.m.Read("stopped")), 10, 64); err != nil || stopped > late.Deadline.Unix()+2 {
		w.Errorf("its deadline was %s, and it was stopped at %s (%v)", late.Deadline, time.Unix(stopped, 0), err)
	}
}

func sumUpHistory(w *world) {
	for i := range overview.Few + 1 {
		w.apply(fmt.Sprintf("actionset/old-%032x", i), "spec: {actions: [{name: backup, blueprint: own}], history: {operator: Kanister, state: complete, startTime: '2020-01-01T00:00:00Z'}}")
	}
	await(w, overview.DigestName, func(digest *v1alpha1.Digest) bool {
		history, err := protocol.Unpack[overview.History](digest.Data)
		return err == nil && history.Count == overview.Few+1 && len(history.Open) == 0
	})
}

func schedule(w *world) {
	var heard sync.Map
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event webhook.Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		heard.Store(event.ActionSet, true)
	}))
	defer hook.Close()
	w.addRepository()
	w.apply("blueprint/own", "actions: {backup: {phases: ["+task("dump", "mkdir alone && kando backup-stream a -- date && rmdir alone")+"]}}")
	w.apply("schedule/often", "spec: {schedule: '@every 1s', maxAge: 1h, historyLimit: 1, retention: {keepLast: 1}, check: {schedule: '@every 5s'}, prune: {schedule: '@every 7s'}, local: {workingDir: $DIR}, "+
		"webhooks: {onSuccess: {url: '"+hook.URL+"'}}, action: {name: backup, blueprint: own, repository: main}}")
	await(w, "often", func(s *v1alpha1.Schedule) bool {
		if run := s.Status.LastRun; run != nil && run.Error != nil {
			w.Fatal("two runs overlap, or one has failed: ", run.Error)
		}
		return strings.Count(w.ran(), "dump") >= 4 && s.Status.Forget.LastSuccess != nil && s.Status.Check.LastSuccess != nil && s.Status.Prune.LastSuccess != nil
	})
	w.patch("schedule/often", "spec: {schedule: '@yearly', check: null, prune: null}")
	var calls int
	await(w, "often", func(s *v1alpha1.Schedule) bool {
		calls = 0
		for range heard.Range {
			calls++
		}
		if s.Status.EffectiveSchedules.Action != "@yearly" || !s.Status.LastRun.State.Finished() {
			return false
		}
		last := w.awaitEnd(s.Status.LastRun.Name)
		testkit.Equal(w, last.Error, nil)
		return s.Status.LastSuccess.Unix() == last.StartTime.Unix() && len(s.Status.Notices) == 0 &&
			s.Status.Forget.LastRun.State.Finished() && s.Status.Forget.CoveredUntil.Equal(s.Status.LastSuccess)
	})
	// Each call names a different run, so a run that was made twice would show.
	testkit.Equal(w, []int{calls, len(w.backups()), len(w.goodBackups())}, []int{strings.Count(w.ran(), "dump"), 1, 1})
}

func failAnUpgrade(w *world) {
	publish := func(version string) {
		w.apply("moduletemplate/app-"+version, "spec: {moduleName: app, version: "+version+".0.0, channels: [regular], module: {manifests: {inline: ["+
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {v: '"+version+"'}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: only-"+version+"}}]}, "+
			map[string]string{"2": `readinessChecks: [{apiVersion: v1, kind: ConfigMap, name: verdict, ready: 'false', failed: 'true'}]`}[version]+"}}")
	}
	awaitVersion := func(version string) {
		await(w, "app", func(stored *corev1.ConfigMap) bool { return stored.Data["v"] == version })
	}
	w.addRepository()
	w.m.Write("data/table", "rows of 1")
	publish("1")
	w.apply("stack/main", "spec: {modules: [{name: app, protect: {onFailure: Restore, action: {blueprint: files, repository: main, object: {kind: Path, name: $DIR/data}}}}]}")
	await(w, "main", func(s *v1alpha1.Stack) bool { return s.Status.State == v1alpha1.ManifestReady })
	publish("2")
	awaitVersion("2")
	w.m.Write("data/table", "migrated by 2")
	w.apply("configmap/verdict", "")
	await(w, "app", func(m *v1alpha1.Module) bool { return m.Status.Recovery != nil })
	await(w, "app", func(m *v1alpha1.Module) bool {
		return m.Status.Operation.Stage == "" || m.Status.Operation.State.Finished()
	})
	status := await(w, "app", func(m *v1alpha1.Module) bool { return m.Status.ManifestState == v1alpha1.ManifestError }).Status
	testkit.Equal(w, status.Operation.Error, nil)
	awaitVersion("1")
	stored := w.goodBackups()
	testkit.Equal(w, []any{w.m.Read("data/table"), status.Revision, len(stored), stored[1].ID, stored[1].Bytes}, []any{"rows of 1", int32(3), 2, status.Recovery.FailedState, int64(len("migrated by 2"))})
}

func provision(w *world) {
	cloud := cloudkit.Open(w, cloudkit.NewFake())
	testkit.Must(w, w.api.Create(w.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "cloud"}, Data: cloud.Credentials("demo")}))
	w.apply("server/db", "spec: {cloud: {secretName: cloud}, image: lab-image, flavor: lab-small, network: private}")
	server := await(w, "db", func(s *v1alpha1.Server) bool { return s.Status.Operation != nil && s.Status.Operation.State.Finished() })
	testkit.Equal(w, server.Status.Operation.Error, nil)
	cloud.Want(1, 1)
	w.wantNoLeak()
	cloud.Want(0, 0)
}
