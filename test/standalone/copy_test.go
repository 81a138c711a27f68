package standalone_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func (m machine) backUpNoise(repository string, seed byte) (id string) {
	m.T.Helper()
	m.Write("data/file", testkit.Noise(seed, 64<<10))
	return m.JSON("backup", "data", "-r", repository).OK().Action().Backup.ID
}

func TestCopyIsGoodInItsOwnRight(t *testing.T) {
	m := newMachine(t).withRepository()
	m.backUpNoise(repo, 1)
	m.Belay("copy", "-r", repo, "--to", "./second").OK("Backups copied: 1")
	m.JSON("copy", "-r", repo, "--to", repo).Because(errs.Invalid, "one repository")
	testkit.Must(t, os.RemoveAll(m.Path(repo)))
	m.wantStates("./second", backup.Good)
	m.Belay("restore", "latest", "-r", "./second", "--to", "out").OK()
	m.wantSameTree("data", "out")
}

func TestCopyOfACopyAndOfADamagedSource(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.Write("data/file", testkit.Noise(1, 1<<20))
	spoilt := m.JSON("backup", "data", "-r", repo).OK().Action().Backup.ID
	m.Damage(m.Packs(repo)[0])
	sound := m.backUpNoise(repo, 2)
	m.JSON("copy", "-r", repo, "--to", "./second").Because(errs.Suspect, spoilt, "belay check")
	equal(t, m.wantStates("./second", backup.Good)[0].ID, sound)

	m.Belay("copy", "-r", "./second", "--to", "./third").OK("Backups copied: 1")
	m.wantStates("./third", backup.Good)
	m.Belay("prune", "-r", "./third").OK()
	m.wantStates("./third", backup.Good)
	m.Belay("drill", sound, "-r", "./third").OK("passed")

	t.Log("a repair that empties a copy's files does not leave it good")
	testkit.Must(t, os.Remove(m.Packs("./third")[0]))
	m.Restic("./third", "repair", "index").OK()
	m.Restic("./third", "repair", "snapshots", "--forget").OK()
	m.wantStates("./third", backup.Incomplete)
	m.Belay("copy", "-r", "./second", "--to", "./third").OK("Backups copied: 1")
	m.Belay("restore", sound, "-r", "./third", "--to", "out").OK()
	m.wantSameTree("data", "out")
}

// cutAfter lets so many files of a repository be written or deleted, and refuses the rest, which leaves what a kill would. It reports whether it refused one.
func (s *store) cutAfter(writes int32) (wasCut func() bool) {
	var seen atomic.Int32
	s.refuse.Store(new(func(r *http.Request) bool {
		changes := r.Method == http.MethodPut || r.Method == http.MethodDelete
		return changes && !strings.Contains(r.URL.Path, "/locks/") && seen.Add(1) > writes
	}))
	return func() bool {
		s.refuse.Store(nil)
		return seen.Load() > writes
	}
}

func TestCopyThatIsCutAtEachStep(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.backUpNoise(repo, 1)
	for writes := int32(0); ; writes++ {
		s := m.newStore().plant(t)
		wasCut := s.cutAfter(writes)
		result := m.Belay("copy", "-r", repo, "--to", s.url)
		if !wasCut() {
			result.OK("Backups copied: 1")
			equal(t, writes > 5, true)
			return
		}
		result.Exits(1)
		for _, b := range m.backups(s.url) {
			if b.Record != "" {
				m.Belay("restore", b.ID, "-r", s.url, "--to", fmt.Sprint("out", writes)).OK()
			}
		}
		m.Belay("copy", "-r", repo, "--to", s.url).OK("Backups copied: 1")
		m.wantStates(s.url, backup.Good)
		copies := 0
		for _, snapshot := range testkit.Decode[[]restic.Snapshot](m.Restic(s.url, "snapshots", "--json").OK()) {
			copies += min(len(snapshot.Original), 1)
		}
		equal(t, copies, 2)
	}
}

func TestScheduleCopiesAndWaitsForItsCopy(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	s := m.newStore()
	m.Write("data/file", "content")
	m.StartBelay("serve").AwaitServing()
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.Belay("repository", "create", "offsite", "--url", s.url, "--copy-of", "main").OK()
	apply := func(more string) {
		m.Write("schedule.yaml", "{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {maxAge: 1h, retention: {keepLast: 1}, "+more+
			", copies: [{repository: offsite, retention: {keepLast: 2}}], action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: "+m.Path("data")+"}}}}")
		m.Belay("apply", "-f", "schedule.yaml").OK()
	}
	await := func(what string, holds func(*v1alpha1.ScheduleStatus) bool) {
		t.Helper()
		testkit.Eventually(t, what, func() bool {
			return holds(new(testkit.Decode[v1alpha1.Schedule](m.Belay("get", "schedule/often", "-o", "json").OK()).Status))
		})
	}
	t.Log("a store that hangs holds up neither backups nor retention")
	s.stall.Store(requests(http.MethodPut, "data"))
	apply("schedule: '@every 3s', immediate: true")
	await("it goes on", func(status *v1alpha1.ScheduleStatus) bool {
		return s.stalled.Load() && status.Forget.LastSuccess != nil && len(m.backups("main")) > 3
	})
	wasCut := s.cutAfter(0)
	s.resume()
	await("the copy fails", func(status *v1alpha1.ScheduleStatus) bool {
		return overview.Condition(&status.CommonStatus, v1alpha1.ConditionCopied).Status == "False" && status.Copies[0].BehindSince != nil
	})
	m.Belay("retention", "often").OK("not yet copied to offsite")
	m.Belay("status", "--check").Exits(1, "the copy offsite fails")

	wasCut()
	await("the source keeps few again", func(status *v1alpha1.ScheduleStatus) bool {
		return status.Copies[0].Forget.LastSuccess != nil && len(m.backups("main")) <= 2
	})
	apply("schedule: '@yearly', drill: {schedule: '@every 2s'}")
	await("the copy has caught up, and is drilled", func(status *v1alpha1.ScheduleStatus) bool {
		return status.Copies[0].Drill.LastSuccess != nil && status.Copies[0].BehindSince == nil && len(m.backups("offsite")) == 2
	})
	m.wantStates("offsite", backup.Good, backup.Good)
	equal(t, testkit.Decode[v1alpha1.Repository](m.Belay("get", "repository/offsite", "-o", "json").OK()).Status.NextCheck != nil, true)
}
