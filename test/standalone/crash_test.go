package standalone_test

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// workerDir is the folder of the one worker that an ActionSet has had.
func (m machine) workerDir(name string) protocol.Dir {
	m.T.Helper()
	dirs, _ := filepath.Glob(filepath.Join(m.Home, "workers", string(m.set(name).UID), "*"))
	equal(m.T, len(dirs), 1)
	return protocol.Dir(dirs[0])
}

// processes lists a worker's processes, and the agent among them.
func processes(dir protocol.Dir) (agent int, all []int) {
	all = proc.Marked(protocol.Variable + "=" + string(dir)).List()
	leaders := proc.Selector(func(table []proc.Process) (pids []int) {
		for _, p := range table {
			if p.PID == p.Session && slices.Contains(all, p.PID) && !slices.Contains(all, p.Parent) {
				pids = append(pids, p.PID)
			}
		}
		return pids
	}).List()
	return leaders[0], all
}

func TestDaemonKilledInABackup(t *testing.T) {
	m := newMachine(t)
	store := m.newStore()
	m.stalledBackup(store, "nightly")
	agent, _ := processes(m.workerDir("nightly"))

	m.KillDaemon()
	equal(t, m.set("nightly").Status.State, v1alpha1.StateRunning)
	equal(t, testkit.Alive(agent), true)
	store.resume()
	set := testkit.Decode[v1alpha1.ActionSet](m.Belay("wait", "nightly", "-o", "json").OK())

	equal(t, set.Status.Actions[0].Phases[0].Attempts, 1)
	m.wantStates(store.url, backup.Good)
	equal(t, len(testkit.Decode[[]restic.Snapshot](m.Restic(store.url, "snapshots", "--json").OK())), 2) // the data and one record
	m.Belay("restore", "latest", "-r", store.url, "--to", "out").OK()
	m.wantSameTree("data", "out")
}

func TestWorkerKilledInABackup(t *testing.T) {
	m := newMachine(t)
	store := m.newStore()
	m.stalledBackup(store, "nightly")
	agent, all := processes(m.workerDir("nightly"))

	testkit.Must(t, syscall.Kill(agent, syscall.SIGKILL))
	m.JSON("wait", "nightly").Because(errs.WorkerLost, "phase backup", "belay retry")
	equal(t, m.set("nightly").Status.Error.Reason, "WorkerLost")
	equal(t, slices.ContainsFunc(all, testkit.Alive), false)
	store.resume()
	m.wantStates(store.url)

	m.Belay("retry", "nightly").OK("good")
	m.Restic(store.url, "check", "--read-data").OK() // which a lock left behind would stop
}

func TestPhasesRunOnceAcrossCrashes(t *testing.T) {
	m := newMachine(t)
	m.blueprint("backup", phases(
		task("one", "echo one >>ran; "+await("go")+"; kando output word adopted"),
		task("two", "echo two {{ .Phases.one.Output.word }} >>ran; "+await("go-on")),
	)+", deferPhase: "+task("last", "echo last >>ran"))
	m.Belay("run", "backup", "-b", "bp.yaml", "--name", "run", "--detach").OK()
	m.AwaitFile("ran")
	dir := m.workerDir("run")

	// The first phase ends while no daemon is there.
	m.KillDaemon()
	m.Write("go", "")
	testkit.Eventually(t, "the worker has a result", func() bool { result, _ := dir.ReadResult(); return result != nil })

	// The second crash is under a command that is following the run.
	follower := m.StartBelay("wait", "run")
	follower.AwaitError("two")
	testkit.Eventually(t, "the second phase runs", func() bool { return strings.Contains(m.Read("ran"), "two") })
	m.KillDaemon()
	m.Write("go-on", "")
	follower.End().OK()
	equal(t, m.Read("ran"), "one\ntwo adopted\nlast\n")
}

func TestBackupCompletesWithNoDaemon(t *testing.T) {
	m := newMachine(t).withRepository()
	m.blueprint("backup", phases(task("dump", "touch started; "+await("go")+"; kando backup-stream x -- echo data")))
	m.Belay("backup", "-b", "bp.yaml", "-r", repo, "--name", "run", "--detach").OK()
	m.AwaitFile("started")
	dir := m.workerDir("run")
	m.KillDaemon()
	m.Write("go", "")
	testkit.Eventually(t, "the worker has a result", func() bool { result, _ := dir.ReadResult(); return result != nil })
	m.Restic(repo, "snapshots", "--tag", "belay.record=1").OK("1 snapshots")
}
