package standalone_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

const (
	pushSnapshot   = `kando location push --profile '{{ toJson .Profile }}' --path dump.sql --output-name "snap" -`
	ofSnapshot     = ` --profile '{{ toJson .Profile }}' --path dump.sql --kopia-snapshot '{{ .ArtifactsIn.saved.KopiaSnapshot }}'`
	savesSnapshot  = `outputArtifacts: {saved: {kopiaSnapshot: "{{ .Phases.dump.Output.snap }}"}}, `
	snapshotCanary = "a row that must not be readable"
)

func bashTask(name, script string) string {
	return strings.Replace(task(name, script), "[sh, -c,", "[bash, -ec,", 1)
}

// kopiaStyle writes a Profile, and a Blueprint in the Kopia style whose backup runs a script. It returns the Profile's store.
func (m machine) kopiaStyle(script string, more ...string) *store {
	s := m.withKanisterFiles()
	m.Belay("apply", "-f", "profile.yaml").OK()
	m.blueprint(append(more,
		"backup", savesSnapshot+phases(bashTask("dump", script)),
		"restore", "inputArtifactNames: [saved], "+phases(task("stop", "touch stopped"), bashTask("load", "kando location pull"+ofSnapshot+" - | cat >loaded")),
		"delete", "inputArtifactNames: [saved], "+phases(bashTask("delete", "kando location delete"+ofSnapshot)))...)
	return s
}

func (m machine) snapshotOf(set, artifact string) protocol.Snapshot {
	m.T.Helper()
	snapshot, err := protocol.ParseSnapshot(m.set(set).Status.Actions[0].Artifacts[artifact].KopiaSnapshot)
	testkit.Must(m.T, err)
	return snapshot
}

func TestKopiaStyleSnapshotsAreBackupsInTheRepository(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	bucket := m.kopiaStyle("cat data | " + pushSnapshot)
	monday := testkit.Noise(1, 24<<20) + snapshotCanary
	tuesday := monday + "one more row"
	for _, day := range [][2]string{{"monday", monday}, {"tuesday", tuesday}} {
		m.Write("data", day[1])
		m.Belay("run", "backup", "-b", "bp.yaml", "--profile", "store", "-r", repo, "--name", day[0]).OK("is good", "kopiaSnapshot=")
	}
	first, second := m.snapshotOf("monday", "saved"), m.snapshotOf("tuesday", "saved")
	equal(t, m.wantStates(repo, backup.Good, backup.Good)[0].ID, first.Backup)
	equal(t, bucket.files(t, ""), map[string]string{})
	equal(t, filesWith(m.Path(repo), snapshotCanary), nil)
	equal(t, []bool{first.PhysicalSize > 24<<20, second.PhysicalSize < 9<<20, second.LogicalSize == int64(len(tuesday))}, []bool{true, true, true})
	equal(t, m.Restic(repo, "dump", first.ID, first.Stream).OK().Out == monday, true)

	m.Belay("run", "restore", "--from", "monday", "--backup", second.Backup).Exits(1, first.Backup, "leave out --backup")
	m.wantAbsent("stopped")
	m.Belay("run", "restore", "--from", "monday").OK(first.Backup)
	equal(t, m.Read("loaded") == monday, true)

	// A new installation has neither the ActionSet nor the Profile, and in a copy the snapshots have other ids.
	m.Belay("copy", "-r", repo, "--to", m.Path("copy")).OK()
	fresh := machine{testkit.NewMachine(t)}
	fresh.Belay("restore", "latest", "-r", m.Path("copy"), "--overwrite").OK()
	equal(t, fresh.Read("loaded") == tuesday, true)

	m.Belay("run", "delete", "--from", "monday").OK()
	equal(t, m.wantStates(repo, backup.Good)[0].ID, second.Backup)
	m.Belay("run", "delete", "--from", "monday").OK("nothing to delete")
	m.JSON("run", "restore", "--from", "monday").Because(errs.NoMatch, first.Backup)
	m.Belay("run", "restore", "--from", "tuesday").OK()
	equal(t, m.Read("loaded") == tuesday, true)
	m.Belay("run", "delete", "--from", "tuesday").OK()
	equal(t, strings.TrimSpace(m.Restic(repo, "list", "snapshots").OK().Out), "")
	m.wantNoLock()
}

func TestKopiaStyleActionSetRestoresItsArtifactAndNotTheLatest(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.kopiaStyle(pushSnapshot + " <data")
	for _, day := range []string{"monday", "tuesday"} {
		m.Write("data", day)
		m.Belay("run", "backup", "-b", "bp.yaml", "-r", repo, "--name", day).OK()
	}
	monday := m.set("monday")
	restore := func(name, snapshot string) testkit.Result {
		quoted, _ := json.Marshal(snapshot)
		m.Write("set.yaml", fmt.Sprintf("{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: %s}, spec: {actions: "+
			"[{name: restore, blueprint: bp, repository: %s, artifacts: {saved: {kopiaSnapshot: %s}}}]}}", name, monday.Spec.Actions[0].Repository, quoted))
		return m.Belay("run", "-f", "set.yaml", "-f", "bp.yaml")
	}
	restore("theirs", `{"id":"k7c2f","logicalSize":1}`).Exits(1, "use Kanister")
	m.wantAbsent("stopped")
	restore("ours", monday.Status.Actions[0].Artifacts["saved"].KopiaSnapshot).OK()
	equal(t, m.Read("loaded"), "monday")
	equal(t, m.set("ours").Status.Actions[0].Restored.ID, monday.Status.Actions[0].Backup.ID)
}

func TestKopiaStyleDeleteForgetsOneSnapshotOfSeveral(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	const other = ` -k '{{ .ArtifactsIn.other.KopiaSnapshot }}'`
	m.kopiaStyle("true",
		"both", `outputArtifacts: {saved: {kopiaSnapshot: "{{ .Phases.dump.Output.snap }}"}, other: {kopiaSnapshot: "{{ .Phases.more.Output.kandoOutput }}"}}, `+
			phases(bashTask("dump", "echo one | "+pushSnapshot), bashTask("more", "echo two | kando location push --path dump.sql -"),
				bashTask("check", `kando location pull -k '{{ .Phases.dump.Output.snap }}' checked`)),
		"drop", phases(bashTask("delete", "kando location delete"+other)))
	m.Belay("run", "both", "-b", "bp.yaml", "-r", repo, "--name", "monday").OK()
	equal(t, m.Read("checked"), "one\n")
	m.Belay("run", "delete", "--from", "monday").OK()
	left := m.wantStates(repo, backup.Incomplete)[0].Parts
	equal(t, len(left), 1)
	equal(t, m.Restic(repo, "dump", left[0].Snapshot, "dump.sql.2").OK().Out, "two\n")
	m.Belay("run", "drop", "--from", "monday").OK()
	m.wantStates(repo)
}

func TestKopiaStylePipelineThatFailsIsNeverGood(t *testing.T) {
	testkit.Slow(t)
	const half = "{ head -c 3000000 /dev/urandom; exit 3; } | "
	for name, c := range map[string]struct {
		script string
		reason errs.Reason
		names  string
	}{
		"with pipefail":    {"set -o pipefail; " + half + pushSnapshot, errs.CommandFailed, "status 3"},
		"without pipefail": {half + "\\\n" + pushSnapshot + "\necho done", errs.CommandFailed, "status 3"},
		"without errexit":  {"set +e; " + half + pushSnapshot + "; echo done", errs.CommandFailed, "status 3"},
		"no output":        {"true | " + pushSnapshot + " || true", errs.NothingStored, "empty"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).withRepository()
			bucket := m.kopiaStyle(c.script)
			result := m.JSON("run", "backup", "-b", "bp.yaml", "--profile", "store", "-r", repo).Because(c.reason, c.names)
			equal(t, len(result.Action().Artifacts), 0)
			equal(t, len(backup.Filter(m.backups(repo), func(b backup.Backup) bool { return b.State != backup.Incomplete })), 0)
			equal(t, bucket.files(t, ""), map[string]string{})
			m.wantNoLock()
		})
	}
	// Whether sh has pipefail depends on the machine. One that lacks it must not run the script.
	m := newMachine(t).withRepository()
	m.blueprint("backup", savesSnapshot+phases(task("dump", half+pushSnapshot)))
	m.JSON("run", "backup", "-b", "bp.yaml", "-r", repo).Because(errs.CommandFailed)
	equal(t, len(backup.Filter(m.backups(repo), func(b backup.Backup) bool { return b.State == backup.Good })), 0)
}

func TestKopiaStyleWithoutARepositoryIsRefused(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.Write("push.sh", `echo rows | kando location push --profile "$1" --path dump.sql --output-name snap -`)
	bucket := m.kopiaStyle("touch began; echo rows | "+pushSnapshot, "hidden", savesSnapshot+phases(task("dump", "sh push.sh '{{ toJson .Profile }}'")))
	m.Belay("validate", "-f", "bp.yaml").OK("--repository", "Kopia")
	m.Belay("run", "backup", "-b", "bp.yaml", "--profile", "store").OneLine("belay repository create", "--repository")
	m.wantAbsent("began")
	m.JSON("run", "hidden", "-b", "bp.yaml", "--profile", "store").Because(errs.Invalid, "belay repository create")
	equal(t, bucket.files(t, ""), map[string]string{})

	// The cure, with the Repository in the Profile's own bucket.
	m.Belay("repository", "create", "main", "--url", bucket.url).OK()
	m.Belay("run", "backup", "-b", "bp.yaml", "--profile", "store", "--repository", "main").OK("is good")
	for key, content := range bucket.files(t, "") {
		equal(t, strings.HasPrefix(key, "backups/") && !strings.Contains(content, "rows\n"), true)
	}
}
