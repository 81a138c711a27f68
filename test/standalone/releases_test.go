package standalone_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

var releases = filepath.Join(testkit.Root(), "test/standalone/testdata/releases")

func TestWriteRelease(t *testing.T) {
	name := os.Getenv("RELEASE")
	if name == "" {
		t.Skip("RELEASE names no fixture to write")
	}
	m, file := newMachine(t).withRepository(), filepath.Join(releases, name+".tar.gz")
	equal(t, testkit.Exists(file), false)
	m.Write("data/deep/file", "alpha")
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.Belay("backup", "data", "-r", "main", "--name", "files").OK()
	m.blueprint("backup", phases(task("dump", "echo dumping; kando backup-stream rows -- echo 42")), "restore", phases(task("load", "kando restore-stream rows -- cat >rows")))
	m.Belay("run", "backup", "-b", "bp.yaml", "-r", "main", "--name", "stream").OK()
	m.Belay("check", "-r", "main").OK()
	m.Write("more.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: yearly}, spec: {schedule: '@yearly', retention: {keepLast: 3}, action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: /srv}}}}
---
{apiVersion: belay.dev/v1alpha1, kind: ModuleTemplate, metadata: {name: app}, spec: {moduleName: app, version: 1.0.0, channels: [regular], module: {manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: one}}]}}}}
---
{apiVersion: belay.dev/v1alpha1, kind: Stack, metadata: {name: main}, spec: {modules: [{name: app}]}}`)
	m.Belay("apply", "-f", "more.yaml").OK()
	m.Belay("wait", "stack/main").OK()
	m.Write("installation", m.backups("main")[0].Installation)
	m.KillDaemon()
	testkit.Must(t, os.MkdirAll(releases, 0o755))
	m.Start("tar", "-czf", file, "--numeric-owner", "-C", filepath.Dir(m.Home), "state/etcd", "state/workers", "work/repo", "work/installation").End().OK()
}

func TestWhatEachReleaseHasStoredOpens(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(releases, "*.tar.gz"))
	equal(t, len(files) > 0, true)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			m := newMachine(t)
			m.Start("tar", "-xzf", file, "--no-same-owner", "-C", filepath.Dir(m.Home)).End().OK()
			equal(t, string(m.set("files").Status.State), "complete")
			m.Belay("logs", "stream").OK("dumping")
			m.Belay("wait", "stack/main").OK()
			m.Belay("history", "module/app").OK("deployed")
			m.Belay("get", "configmap/a", "-o", "yaml").OK("v: one")
			equal(t, testkit.Decode[v1alpha1.Schedule](m.Belay("get", "schedule/yearly", "-o", "json").OK()).Spec.Retention.KeepLast, 3)

			t.Log("the stored password opens the repository, which has moved with the fixture")
			stored := testkit.Decode[v1alpha1.Repository](m.Belay("get", "repository/main", "-o", "json").OK())
			m.Write("moved.yaml", strings.Replace(m.Belay("get", "repository/main", "-o", "yaml").OK().Out, "url: "+stored.Spec.URL, "url: "+m.Path("repo"), 1))
			m.Belay("apply", "-f", "moved.yaml").OK()
			m = machine{m.With("RESTIC_PASSWORD=")}
			old := m.wantStates("main", backup.Good, backup.Good)
			m.Belay("restore", old[0].ID, "-r", "main", "--to", "out").OK()
			m.Belay("restore", old[1].ID, "-r", "main", "--to", "dump").OK()
			equal(t, []string{m.Read("out/deep/file"), m.Read("dump/rows")}, []string{"alpha", "42\n"})
			m.Belay("backup", "out", "-r", "main").OK()
			equal(t, m.wantStates("main", backup.Good, backup.Good, backup.Good)[2].Installation, m.Read("installation"))
		})
	}
}
