package standalone_test

import (
	"os"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func (m machine) wantLatest(content string) {
	m.T.Helper()
	m.Belay("restore", "latest", "--source", "data", "-r", repo, "--to", "out", "--overwrite").OK()
	equal(m.T, m.Read("out/file"), content)
}

func TestAnUnreadableSnapshotStopsNoBackup(t *testing.T) {
	for name, harm := range map[string]func(m machine, file string){
		"emptied": func(m machine, file string) { m.spoil(file, "") },
		// restic takes an error in reading for one that may pass, as with a bad sector.
		"failing": func(m machine, file string) {
			testkit.Must(m.T, os.Remove(file))
			testkit.Must(m.T, os.Symlink("/", file))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).withRepository()
			for _, content := range []string{"first", "second"} {
				m.Write("data/file", content)
				m.Belay("backup", "data", "-r", repo).OK()
			}
			backups := m.backups(repo)
			bad := m.Path("repo/snapshots/" + backups[1].Record)
			harm(m, bad)
			testkit.Must(t, os.RemoveAll(filepath.Join(m.Home, "cache")))
			m.Belay("restore", "latest", "-r", repo, "--to", "out").Exits(1, backups[0].ID, "snapshots/"+backups[1].Record)

			m.Write("data/file", "third")
			m.Belay("backup", "data", "-r", repo).OK("snapshots/" + backups[1].Record)
			m.wantLatest("third")

			testkit.Must(t, os.Remove(bad))
			m.Belay("check", "-r", repo).OK()
			m.Belay("prune", "-r", repo).OK()
			m.wantStates(repo, backup.Good, backup.Incomplete, backup.Good)
		})
	}
}

func TestABackupFromTheFutureDoesNotStayTheLatest(t *testing.T) {
	m := newMachine(t).withRepository()
	m.Write("data/file", "first")
	m.Belay("backup", "data", "-r", repo).OK()

	// This is what a writer leaves whose clock is 50 years ahead.
	run := m.backups(repo)[0].Run
	run.ID, run.StartTime = "f00000000000", run.StartTime.AddDate(50, 0, 0)
	client := &restic.Client{Binary: filepath.Join(m.Bin, "restic"), Repository: restic.Repository{URL: m.Path(repo), Password: testkit.Password}}
	part := backup.Part{Kind: backup.Directory, Name: m.Path("data"), Path: m.Path("data")}
	m.Write("data/file", "future")
	summary, err := client.Backup(t.Context(), restic.Backup{Host: run.Host, Tags: run.PartTags(part), Path: part.Path})
	testkit.Must(t, err)
	part.Snapshot, part.Files, part.Bytes = summary.SnapshotID, summary.Files, summary.Bytes
	_, err = backup.Record{Run: run, Parts: []backup.Part{part}}.Write(t.Context(), client)
	testkit.Must(t, err)
	m.wantLatest("future")

	m.Write("data/file", "newest")
	m.Belay("backup", "data", "-r", repo).OK()
	m.wantLatest("newest")
}
