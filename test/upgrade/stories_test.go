//go:build e2e

package upgrade_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
)

const printRows = `echo "loaded $(kando restore-stream rows -- cat)"`

// oldBackup stays good and restores, and a new one follows it.
func oldBackup(s site) func() {
	s.write("from the release")
	s.belay("backup", s.source, "-r", "main", "--name", "old").OK()
	s.belay("check", "-r", "main").OK()
	return func() {
		s.t.Log("an old backup")
		id := s.wantGood("old", s.source)
		s.belay("drill", id, "-r", "main").OK()
		s.belay("restore", id, "-r", "main", "--overwrite").OK()
		testkit.Equal(s.t, s.read(), "from the release")

		s.write("from this checkout")
		s.belay("backup", s.source, "-r", "main", "--name", "new").OK()
		s.wantGood("new", s.source)
		s.write("lost")
		s.belay("restore", "latest", "--source", s.source, "-r", "main", "--overwrite").OK()
		testkit.Equal(s.t, s.read(), "from this checkout")
		s.belay("check", "--read-data", "-r", "main").OK()
	}
}

// protectedModule stays ready, can be upgraded, and can go back to the data that the release saved.
func protectedModule(s site) func() {
	upgrade := func(version string) {
		s.apply(`{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: app}, spec: {protect: {action: {` + s.action + `}},
  manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {v: ` + version + `}}]}}}`)
		s.belay("wait", "module/app").OK()
		s.write("rows of " + version)
	}
	upgrade("one")
	upgrade("two")
	before := get[v1alpha1.Module](s, "module/app").Status.Operation
	return func() {
		s.t.Log("a protected Module")
		s.belay("wait", "module/app").OK()
		testkit.Equal(s.t, get[v1alpha1.Module](s, "module/app").Status.Operation.ID, before.ID)
		s.belay("rollback", "module/app", "--with-data").OK()
		testkit.Equal(s.t, []string{s.configured("app"), s.read()}, []string{"one", "rows of one"})
		upgrade("three")
		testkit.Equal(s.t, s.configured("app"), "three")
	}
}

// helmModule keeps its revision, and can be upgraded.
func helmModule(charts *chartkit.Repository) story {
	return func(s site) func() {
		upgrade := func(version string) {
			charts.Publish("chart", version, chartkit.Files{"templates/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: chart}, data: {v: '{{ .Chart.Version }}-{{ .Release.Revision }}'}}"})
			s.apply(fmt.Sprintf("{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: chart}, spec: {helm: {repository: '%s', chart: chart, version: %s}}}", charts.URL, version))
			s.belay("wait", "module/chart").OK()
		}
		upgrade("1.0.0")
		return func() {
			s.t.Log("a Helm Module")
			s.belay("wait", "module/chart").OK()
			testkit.Equal(s.t, s.configured("chart"), "1.0.0-1")
			upgrade("2.0.0")
			testkit.Equal(s.t, s.configured("chart"), "2.0.0-2")
		}
	}
}

// failedRestore goes on holding its target until a person releases it.
func failedRestore(s site) func() {
	s.blueprint("fragile", s.task("dump", "kando backup-stream rows -- echo 1"), s.task("load", "exit 1"))
	s.belay("backup", "-b", "fragile", "-r", "main").OK()
	s.belay("restore", "latest", "--source", "blueprint/fragile", "-r", "main", "--overwrite", "--name", "broken").Exits(1)
	return func() {
		s.t.Log("a failed restore")
		s.belay("backup", "-b", "fragile", "-r", "main", "--name", "held").Exits(1)
		testkit.Equal(s.t, get[v1alpha1.ActionSet](s, "actionset/held").Status.Error.Reason, string(errs.TargetHeld))
		s.belay("release", "broken").OK()
		s.belay("backup", "-b", "fragile", "-r", "main").OK()
	}
}

// schedule goes on making backups, and its retention forgets those that the release made.
func schedule(s site) func() {
	const source = "blueprint/often"
	s.blueprint("often", s.task("dump", "kando backup-stream rows -- echo 2"), s.task("load", printRows))
	s.apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 15s', maxAge: 1h, retention: {keepLast: 1},
  action: {name: backup, blueprint: often, repository: main}}}`)
	awaitSuccess := func(after time.Time) {
		testkit.Eventually(s.t, "the Schedule has made a backup", func() bool {
			last := get[v1alpha1.Schedule](s, "schedule/often").Status.LastSuccess
			return last != nil && last.After(after)
		})
	}
	awaitSuccess(time.Time{})
	return func() {
		s.t.Log("a Schedule")
		upgraded := time.Now()
		awaitSuccess(upgraded)
		testkit.Eventually(s.t, "only backups from after the upgrade are left", func() bool {
			left := s.backups(source)
			return len(left) > 0 && !slices.ContainsFunc(left, func(b backup.Backup) bool { return b.StartTime.Before(upgraded) })
		})
		s.belay("delete", "schedule/often").OK()
	}
}

// runsInFlight complete. The release's worker writes the record of one, and a worker of this checkout that of the other.
func runsInFlight(s site) func() {
	waiting := s.task("dump", "kando backup-stream rows -- echo 42; echo waiting; until [ -e "+s.goFile+" ]; do sleep 0.1; done")
	runs := map[string]string{"one-phase": waiting, "two-phases": waiting + ", " + s.task("more", "kando backup-stream more -- echo 43")}
	for name, phases := range runs {
		s.blueprint(name, phases, s.task("load", printRows))
		s.belay("backup", "-b", name, "-r", "main", "--name", name, "--detach").OK()
	}
	for name := range runs {
		testkit.Eventually(s.t, name+" is waiting", func() bool { return strings.Contains(s.belay("logs", name).Out, "waiting") })
	}
	return func() {
		s.t.Log("runs in flight")
		for name := range runs {
			testkit.Equal(s.t, get[v1alpha1.ActionSet](s, "actionset/"+name).Status.State, v1alpha1.StateRunning)
		}
		for name := range runs {
			s.letGo(name)
		}
		for name := range runs {
			s.belay("wait", "actionset/"+name).OK()
			testkit.Equal(s.t, strings.Count(s.belay("logs", name).OK().Out, "waiting"), 1)
			s.belay("restore", s.wantGood(name, "blueprint/"+name), "-r", "main", "--overwrite", "--name", name+"-back").OK()
			s.belay("logs", name+"-back").OK("loaded 42")
		}
	}
}
