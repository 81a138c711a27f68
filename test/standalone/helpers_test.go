// Package standalone_test uses the built programs as a user would.
package standalone_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

const repo = "./repo"

type machine struct{ *testkit.Machine }

func newMachine(t *testing.T) machine {
	t.Helper()
	t.Parallel()
	return machine{testkit.NewMachine(t)}
}

func (m machine) withRepository() machine {
	m.T.Helper()
	m.PlantRepository(repo)
	return m
}

func (m machine) backups(repository string) []backup.Backup {
	m.T.Helper()
	return testkit.Decode[[]backup.Backup](m.Belay("backups", "-r", repository, "-o", "json").OK())
}

func (m machine) wantStates(repository string, want ...backup.State) []backup.Backup {
	m.T.Helper()
	backups := m.backups(repository)
	var got []backup.State
	for _, b := range backups {
		got = append(got, b.State)
	}
	if !slices.Equal(got, want) {
		m.T.Fatalf("the backups are %v, want %v", got, want)
	}
	return backups
}

func (m machine) set(name string) v1alpha1.ActionSet {
	m.T.Helper()
	return testkit.Decode[v1alpha1.ActionSet](m.Belay("get", "actionset", name, "-o", "json").OK())
}

func (m machine) awaitSet(name, what string, holds func(v1alpha1.ActionSetStatus) bool) v1alpha1.ActionSetStatus {
	m.T.Helper()
	var status v1alpha1.ActionSetStatus
	testkit.Eventually(m.T, what, func() bool {
		status = m.set(name).Status
		return len(status.Actions) > 0 && holds(status)
	})
	return status
}

// wantNone requires that the namespace has no object of a kind.
func (m machine) wantNone(kind string) {
	m.T.Helper()
	equal(m.T, m.Belay("get", kind, "-o", "name").OK().Out, "")
}

// output returns an output of the first phase, from a command with -o json that has to have succeeded.
func output(r testkit.Result, key string) string { return r.OK().Action().Phases[0].Output[key] }

func (m machine) wantSameTree(a, b string) {
	m.T.Helper()
	equal(m.T, testkit.Tree(m.T, m.Path(b)), testkit.Tree(m.T, m.Path(a)))
}

func (m machine) wantAbsent(names ...string) {
	m.T.Helper()
	for _, name := range names {
		if testkit.Exists(m.Path(name)) {
			m.T.Fatalf("%s exists", name)
		}
	}
}

func (m machine) wantNoLock() {
	m.T.Helper()
	if locks, _ := filepath.Glob(m.Path("repo/locks/*")); len(locks) > 0 {
		m.T.Fatalf("locks are left: %v", locks)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// task is a phase that runs a shell script. More fields may follow, in YAML.
func task(name, script string, more ...string) string {
	quoted, _ := json.Marshal(script)
	return fmt.Sprintf("{name: %s, func: Task, args: {command: [sh, -c, %s]}, %s}", name, quoted, strings.Join(more, ", "))
}

func phases(list ...string) string { return "phases: [" + strings.Join(list, ", ") + "]" }

// blueprint writes bp.yaml from pairs of an action's name and its fields.
func (m machine) blueprint(pairs ...string) {
	text := "apiVersion: belay.dev/v1alpha1\nkind: Blueprint\nmetadata: {name: bp}\nactions:\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("  %s: {%s}\n", pair[0], pair[1])
	}
	m.Write("bp.yaml", text)
}

// await is a script that blocks until the test creates a file.
func await(name string) string { return "until [ -e " + name + " ]; do sleep 0.02; done" }

// filesWith lists the files below root that hold a text.
func filesWith(root, text string) []string {
	var found []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(testkit.Read(path), text) {
			found = append(found, path)
		}
		return nil
	})
	return found
}
