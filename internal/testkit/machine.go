package testkit

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/reconcile/rules"
)

// Password opens every test repository.
const Password = "correct-horse-canary"

// Machine is one user's machine: a working folder, a state folder and an environment.
type Machine struct {
	T        testing.TB
	Bin, Dir string
	Home     string
	Env      []string
	// Attr, if set, applies to every command.
	Attr *syscall.SysProcAttr
}

// NewMachine makes a machine whose processes end with the test.
func NewMachine(t testing.TB) *Machine {
	t.Helper()
	// Not t.TempDir, whose name would put the test's own words into messages.
	top, err := os.MkdirTemp("", "belay-")
	Must(t, err)
	top, err = filepath.EvalSymlinks(top)
	Must(t, err)
	m := &Machine{T: t, Bin: Bin(t), Dir: filepath.Join(top, "work"), Home: filepath.Join(top, "state")}
	Must(t, os.Mkdir(m.Dir, 0o755))
	m.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + top, "BELAY_HOME=" + m.Home, "RESTIC_PASSWORD=" + Password,
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy-secret", "AWS_EC2_METADATA_DISABLED=true",
		rules.CensusVariable + "=" + os.Getenv(rules.CensusVariable),
	}
	t.Cleanup(func() {
		m.KillDaemon()
		workers, _ := filepath.Glob(filepath.Join(m.Home, "workers", "*", "*"))
		for _, dir := range workers {
			proc.Marked(protocol.Variable + "=" + dir).Kill()
		}
		if t.Failed() {
			t.Log("the daemon's log:\n" + Read(filepath.Join(m.Home, "daemon.log")))
		}
		_ = exec.Command("chmod", "-R", "u+rwx", top).Run()
		_ = os.RemoveAll(top)
	})
	return m
}

// With is the same machine with more variables.
func (m *Machine) With(variables ...string) *Machine {
	changed := *m
	changed.Env = slices.Concat(m.Env, variables)
	return &changed
}

// Path is a name in the working folder.
func (m *Machine) Path(name string) string { return filepath.Join(m.Dir, name) }

// Write creates a file in the working folder.
func (m *Machine) Write(name, content string) {
	m.T.Helper()
	Write(m.T, m.Path(name), content)
}

// Read returns a file of the working folder.
func (m *Machine) Read(name string) string { return Read(m.Path(name)) }

// AwaitFile waits until a file of the working folder exists.
func (m *Machine) AwaitFile(name string) {
	m.T.Helper()
	Eventually(m.T, name+" exists", func() bool { return Exists(m.Path(name)) })
}

// DaemonPID is the process that serves the state folder, or 0.
func (m *Machine) DaemonPID() int {
	var endpoint struct{ PID int }
	_ = json.Unmarshal([]byte(Read(filepath.Join(m.Home, "daemon.json"))), &endpoint)
	if !slices.Contains(proc.Marked("BELAY_HOME="+m.Home).List(), endpoint.PID) {
		return 0
	}
	return endpoint.PID
}

// KillDaemon is kill -9 on the daemon.
func (m *Machine) KillDaemon() {
	m.T.Helper()
	if pid := m.DaemonPID(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		Eventually(m.T, "the daemon is dead", func() bool { return !Alive(pid) })
	}
}

// Command is a program that was started.
type Command struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr buffer
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Start starts any program on the machine.
func (m *Machine) Start(program string, args ...string) *Command {
	m.T.Helper()
	c := &Command{Cmd: exec.Command(program, args...), t: m.T}
	c.Dir, c.Env, c.SysProcAttr, c.Stdout, c.Stderr = m.Dir, m.Env, m.Attr, &c.stdout, &c.stderr
	Must(m.T, c.Start())
	m.T.Cleanup(func() { _ = c.Process.Kill() })
	return c
}

// StartBelay starts `belay --local`.
func (m *Machine) StartBelay(args ...string) *Command {
	m.T.Helper()
	return m.Start(filepath.Join(m.Bin, "belay"), append([]string{"--local"}, args...)...)
}

// Belay runs `belay --local` to its end.
func (m *Machine) Belay(args ...string) Result {
	m.T.Helper()
	return m.StartBelay(args...).End()
}

// Restic runs stock restic on a repository.
func (m *Machine) Restic(repository string, args ...string) Result {
	m.T.Helper()
	return m.Start(filepath.Join(Bin(m.T), "restic"), append([]string{"--repo", repository}, args...)...).End()
}

// AwaitError waits until the program has written text to standard error.
func (c *Command) AwaitError(text string) {
	c.t.Helper()
	Eventually(c.t, "it says "+text, func() bool { return strings.Contains(c.stderr.String(), text) })
}

// End waits for the program.
func (c *Command) End() Result {
	hung := time.AfterFunc(5*time.Minute, func() { _ = c.Process.Kill() })
	defer hung.Stop()
	_ = c.Wait()
	return Result{t: c.t, args: c.Args[1:], Status: c.ProcessState.ExitCode(), Out: c.stdout.String(), Err: c.stderr.String()}
}

// Result is how a program ended.
type Result struct {
	t        testing.TB
	args     []string
	Status   int
	Out, Err string
}

// Exits requires an exit status, and that each text was printed.
func (r Result) Exits(status int, texts ...string) Result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%q exited with %d, want %d\n%s%s", r.args, r.Status, status, r.Out, r.Err)
	}
	for _, text := range texts {
		if !strings.Contains(r.Out+r.Err, text) {
			r.t.Fatalf("%q did not say %q\n%s%s", r.args, text, r.Out, r.Err)
		}
	}
	return r
}

// OK requires success, and that each text was printed.
func (r Result) OK(texts ...string) Result {
	r.t.Helper()
	return r.Exits(0, texts...)
}

// OneLine requires a failure that is explained in exactly one line, with each text in it.
func (r Result) OneLine(texts ...string) {
	r.t.Helper()
	if r.Exits(1, texts...); strings.Count(r.Out+r.Err, "\n") != 1 {
		r.t.Fatalf("%q did not explain itself in one line:\n%s%s", r.args, r.Out, r.Err)
	}
}

// Decode reads a result's standard output as JSON.
func Decode[T any](r Result) T {
	r.t.Helper()
	var value T
	if err := json.Unmarshal([]byte(r.Out), &value); err != nil {
		r.t.Fatalf("%q: %v\n%s%s", r.args, err, r.Out, r.Err)
	}
	return value
}
