package standalone_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// stubborn ignores SIGTERM, as do its children: one in its group, and an orphan in a session of its own with no environment.
const stubborn = `trap '' TERM; echo $$ >1.pid; sleep 600 & echo $! >2.pid
(env -i $(command -v setsid) /bin/sh -c 'echo $$ >3.pid; exec /bin/sleep 600' &)
echo first words; echo last words >&2; wait`

func (m machine) stubbornPIDs() []int {
	m.T.Helper()
	return []int{testkit.AwaitPID(m.T, m.Path("1.pid")), testkit.AwaitPID(m.T, m.Path("2.pid")), testkit.AwaitPID(m.T, m.Path("3.pid"))}
}

// roomToStart is a timeout within which a phase begins, however busy the machine is.
func roomToStart() string { return budget.Format(testkit.Stretched(6 * time.Second)) }

// It does not run in parallel, since it holds the product to a time.
func TestTimeoutEndsAStubbornPhase(t *testing.T) {
	m := machine{testkit.NewMachine(t)}
	m.blueprint("backup", phases(task("dump", "kando output lock unlocked; "+stubborn), task("never", "touch never"))+
		", deferPhase: "+task("unlock", "touch {{ .Phases.dump.Output.lock }}"))
	timeout, grace := budget.Format(testkit.Stretched(5*time.Second)), testkit.Stretched(2*time.Second)
	run := m.StartBelay("run", "backup", "-b", "bp.yaml", "--timeout", timeout, "--name", "run")
	pids := m.stubbornPIDs()
	testkit.Eventually(t, "the phase is gone", func() bool { return !slices.ContainsFunc(pids, testkit.Alive) })
	gone := time.Now()
	run.End().Exits(1, "phase dump", timeout, "| last words")

	status := m.set("run").Status
	if late := gone.Sub(status.Deadline.Time); late < 0 || late > grace {
		t.Errorf("the phase was gone %v after the deadline", late)
	}
	equal(t, []string{status.Error.Reason, status.Error.Phase}, []string{"DeadlineExceeded", "dump"})
	equal(t, status.Error.LastLines, []string{"first words", "last words"})
	equal(t, status.Actions[0].DeferPhase.State, v1alpha1.StateComplete)
	equal(t, testkit.Exists(m.Path("unlocked")), true)
	m.wantAbsent("never")
}

func TestDeadlineHoldsWithNoDaemon(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.blueprint("backup", phases(task("dump", stubborn))+", deferPhase: "+task("unlock", "touch unlocked"))
	m.Belay("run", "backup", "-b", "bp.yaml", "--timeout", roomToStart(), "--name", "run", "--detach").OK()
	pids := m.stubbornPIDs()
	m.KillDaemon()
	testkit.Eventually(t, "the phase is gone", func() bool { return !slices.ContainsFunc(pids, testkit.Alive) })
	m.Belay("wait", "run").Exits(1)
	equal(t, m.set("run").Status.Error.Reason, "DeadlineExceeded")
	equal(t, testkit.Exists(m.Path("unlocked")), true)
}

func TestDeadlineHoldsWithAFrozenAgent(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.blueprint("backup", phases(task("dump", "echo $PPID >agent.pid; "+stubborn)))
	run := m.StartBelay("run", "backup", "-b", "bp.yaml", "--timeout", roomToStart(), "--name", "run")
	pids := m.stubbornPIDs()
	testkit.Must(t, syscall.Kill(testkit.AwaitPID(t, m.Path("agent.pid")), syscall.SIGSTOP))
	run.End().Exits(1)
	equal(t, m.set("run").Status.Error.Reason, "DeadlineExceeded")
	equal(t, slices.ContainsFunc(pids, testkit.Alive), false)
}

func TestInterruptAndDeleteRunTheDeferPhase(t *testing.T) {
	for _, command := range []string{"interrupt", "delete"} {
		t.Run(command, func(t *testing.T) {
			m := newMachine(t)
			m.blueprint("backup", phases(task("dump", "echo $$ >pid; exec sleep 600", "retries: 3"))+", deferPhase: "+task("unlock", "echo $WORD >unlocked"))
			run := m.StartBelay("run", "backup", "-b", "bp.yaml", "--name", "run", "--env", "WORD=done", "-o", "json")
			pid := testkit.AwaitPID(t, m.Path("pid"))
			m.Belay(command, "actionset/run").OK()
			equal(t, testkit.Alive(pid), false)
			equal(t, m.Read("unlocked"), "done\n")
			run.End().Because(errs.Interrupted)
			if command == "delete" {
				m.wantNone("actionsets")
				m.wantNone("secrets")
				equal(t, filesWith(m.Home+"/workers", ""), nil)
			}
		})
	}
}

func TestLeavingTheCommandLeavesTheRun(t *testing.T) {
	m := newMachine(t)
	m.blueprint("backup", phases(task("dump", await("go"))))
	run := m.StartBelay("run", "backup", "-b", "bp.yaml", "--name", "run")
	run.AwaitError(string(v1alpha1.StateRunning))
	testkit.Must(t, run.Process.Signal(syscall.SIGINT))
	run.End().Exits(1, "wait run", "interrupt run")
	m.Belay("wait", "run", "--timeout", "200ms").Exits(1, "wait run", "interrupt run")
	equal(t, m.set("run").Status.State, v1alpha1.StateRunning)
	m.Write("go", "")
	m.Belay("wait", "run").OK()
}
