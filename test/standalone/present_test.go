package standalone_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

// spoil replaces a file of a repository, which restic has made read-only.
func (m machine) spoil(file, content string) {
	m.T.Helper()
	testkit.Must(m.T, os.Remove(file))
	testkit.Write(m.T, file, content)
}

// flip alters a byte near the start, which in a pack of folder listings is the deepest folder's.
func (m machine) flip(file string) {
	m.T.Helper()
	data := []byte(testkit.Read(file))
	data[20] ^= 0xff
	m.spoil(file, string(data))
}

// largestIndex is that of the data, and not of the record.
func (m machine) largestIndex() string {
	files, _ := filepath.Glob(m.Path("repo/index/*"))
	return slices.MaxFunc(files, func(a, b string) int { return len(testkit.Read(a)) - len(testkit.Read(b)) })
}

// withBackup has one good backup of data, whose largest pack holds the files and whose second largest the folder listings.
func (m machine) withBackup() machine {
	m.T.Helper()
	m.Write("data/a", "small")
	m.Write("data/z/deep/b", testkit.Noise(1, 1<<20))
	m.Belay("backup", "data", "-r", repo).OK()
	return m
}

func (m machine) dataSnapshot() string {
	m.T.Helper()
	return m.Path("repo/snapshots/" + m.backups(repo)[0].Parts[0].Snapshot)
}

var resticCommand = regexp.MustCompile("`restic ([^`]+)`")

// followCure runs the commands of restic that a run's failure names.
func (m machine) followCure(name, repository string) {
	m.T.Helper()
	for _, command := range resticCommand.FindAllStringSubmatch(m.set(name).Status.Error.Message, -1) {
		m.Restic(repository, strings.Fields(command[1])...).OK()
	}
}

func TestABackupThatLacksAFileOfTheStoreIsIncompleteUntilCured(t *testing.T) {
	testkit.Slow(t)
	for name, harm := range map[string]func(machine){
		"a lost data pack":      func(m machine) { testkit.Must(m.T, os.Remove(m.Packs(repo)[0])) },
		"a truncated data pack": func(m machine) { m.spoil(m.Packs(repo)[0], testkit.Read(m.Packs(repo)[0])[:500_000]) },
		"an emptied data pack":  func(m machine) { m.spoil(m.Packs(repo)[0], "") },
		"a lost tree pack":      func(m machine) { testkit.Must(m.T, os.Remove(m.Packs(repo)[1])) },
		"a spoilt tree pack":    func(m machine) { m.flip(m.Packs(repo)[1]) },
		"a spoilt index file":   func(m machine) { m.flip(m.largestIndex()) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).withRepository().withBackup()
			harm(m)
			m.Belay("backup", "data", "-r", repo, "--name", "second").Exits(3)
			m.wantReason("second", errs.Incomplete)
			m.wantStates(repo, "suspect", backup.Incomplete)

			m.followCure("second", repo)
			m.Belay("backup", "data", "-r", repo).OK()
			m.Restic(repo, "--no-cache", "restore", m.backups(repo)[2].Parts[0].Snapshot+":"+m.Path("data"), "--target", "out").OK()
			m.wantSameTree("data/z", "out/z")
		})
	}
}

func TestWhatALostIndexFileListedIsUploadedAgain(t *testing.T) {
	m := newMachine(t).withRepository().withBackup()
	testkit.Must(t, os.Remove(m.largestIndex()))
	m.Belay("backup", "data", "-r", repo).OK()
	m.Restic(repo, "--no-cache", "restore", m.backups(repo)[1].Parts[0].Snapshot+":"+m.Path("data"), "--target", "out").OK()
	m.wantSameTree("data/z", "out/z")
}

func TestAStreamOnALostPackOfABucketIsIncomplete(t *testing.T) {
	m := newMachine(t)
	store := m.newStore().plant(t)
	m.Write("dump", testkit.Noise(1, 1<<20))
	m.blueprint("backup", phases(task("dump", "kando backup-stream dump -- cat dump")))
	run := func(name string) testkit.Result {
		return m.Belay("run", "backup", "-b", "bp.yaml", "-r", store.url, "--name", name)
	}
	run("first").OK()
	for key, content := range store.files(t, "backups/data/") {
		if len(content) > 1<<19 {
			_, err := store.backend.DeleteObject("bucket", key)
			testkit.Must(t, err)
		}
	}
	run("second").Exits(3)
	m.followCure("second", store.url)
	run("third").OK()
	m.Belay("check", "-r", store.url).OK()
	m.wantStates(store.url, backup.Good, backup.Incomplete, backup.Good)

	t.Log("a store that withholds what the backup needs has not shown it, and is not damaged")
	store.refuse.Store(requests(http.MethodGet, "data"))
	run("blind").Exits(1)
	m.wantReason("blind", errs.Unreachable)
	m.wantStates(store.url, backup.Good, backup.Incomplete, backup.Good, backup.Incomplete)
}

func TestASnapshotThatOnlyTheCacheHasIsNoGoodBackup(t *testing.T) {
	m := newMachine(t).withRepository()
	m.blueprint("backup", phases(task("dump", "kando backup-stream dump -- echo rows"), task("spoil", `for f in repo/snapshots/*; do rm -f $f; echo spoilt >$f; done`)))
	m.Belay("run", "backup", "-b", "bp.yaml", "-r", repo).Exits(3)
	m.wantStates(repo, backup.Incomplete)
}

func TestDamageThatABackupDoesNotNeedOnlyWarns(t *testing.T) {
	m := newMachine(t).withRepository().withBackup()
	for _, pack := range m.Packs(repo)[:2] {
		testkit.Must(t, os.Remove(pack))
	}
	m.Write("repo/data/00/"+strings.Repeat("0", 64), "a pack that another backup has not indexed yet")
	m.Write("other/file", "content")
	set := testkit.Decode[v1alpha1.ActionSet](m.Belay("backup", "other", "-r", repo, "-o", "json").OK())
	equal(t, len(set.Status.Actions[0].Phases[0].Warnings), 1)
	equal(t, m.backups(repo)[0].State, "suspect")
	m.Belay("restore", "latest", "--source", "other", "-r", repo, "--to", "out").OK()
	m.wantSameTree("other", "out")
}

func TestADrillNeverPassesFromTheCache(t *testing.T) {
	for name, file := range map[string]func(machine) string{
		"folder listings": func(m machine) string { return m.Packs(repo)[1] },
		"the index":       machine.largestIndex,
		"a snapshot":      machine.dataSnapshot,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).withRepository().withScratch().withBackup()
			m.flip(file(m))
			m.drill("--name", "drill").Exits(1)
			m.wantReason("drill", errs.Damaged)
		})
	}
}

func TestVerifiedIsKeptInTheRepository(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository().withScratch()
	m.Write("data/file", "content")
	run := func(args ...string) v1alpha1.ActionStatus {
		return testkit.Decode[v1alpha1.ActionSet](m.Belay(append(args, "-r", repo, "-o", "json")...).OK()).Status.Actions[0]
	}
	plain, read := run("backup", "data"), run("backup", "data", "--read-back")
	before := m.backups(repo)
	drilled := run("drill", plain.Backup.ID, "--option", "scratch=scratch")
	equal(t, []string{plain.Backup.Verified, read.Backup.Verified, drilled.Restored.Verified}, []string{"structure", "data", "restore"})
	equal(t, before[0].Verified, backup.VerifiedStructure)

	elsewhere := machine{testkit.NewMachine(t)}
	after := elsewhere.wantStates(m.Path(repo), backup.Good, backup.Good)
	equal(t, []backup.Verification{after[0].Verified, after[1].Verified}, []backup.Verification{backup.VerifiedRestore, backup.VerifiedData})
	equal(t, after[0].VerifiedTime.After(after[1].VerifiedTime), true)
	equal(t, after[0].Parts, before[0].Parts)
	m.Belay("backups", "-r", repo).OK("VERIFIED", "restore")

	wantSnapshots := func(want int) {
		t.Helper()
		left, _ := filepath.Glob(m.Path("repo/snapshots/*"))
		equal(t, len(left), want)
	}
	run("drill", plain.Backup.ID, "--option", "scratch=scratch")
	run("prune")
	wantSnapshots(5) // two backups with their records, and the note of the last drill
	m.Belay("forget", plain.Backup.ID, "-r", repo).OK()
	wantSnapshots(2)
}

func TestADrillPassesOnAStoreThatTakesNoWrites(t *testing.T) {
	m := newMachine(t).withScratch()
	store := m.newStore().plant(t)
	m.Write("data/file", "content")
	m.Belay("backup", "data", "-r", store.url).OK()
	store.refuse.Store(new(func(r *http.Request) bool { return r.Method == http.MethodPut }))
	set := testkit.Decode[v1alpha1.ActionSet](m.Belay("drill", "latest", "-r", store.url, "--option", "scratch=scratch", "-o", "json").OK())
	equal(t, len(set.Status.Actions[0].Record.Warnings), 1)
	equal(t, m.backups(store.url)[0].Verified, backup.VerifiedStructure)
}
