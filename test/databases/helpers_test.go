//go:build e2e

// Package databases_test runs the built-in database Blueprints against real servers.
package databases_test

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

const (
	repo   = "./repo"
	canary = "canary-7f3a"
	// password has what shells, SQL and option files would each trip over.
	password = canary + ` $x'"\#`
	// oddName does the same for a database's name, and for a stream's.
	oddName = "-o'd\"d =,`%2F/\\é"
)

// program finds a server's program, also where Debian keeps it off a user's PATH.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, pattern := range []string{"/usr/sbin/", "/usr/lib/postgresql/*/bin/"} {
		if found, _ := filepath.Glob(pattern + name); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	t.Fatalf("%s is not installed; run `apt-get install %s`", name, debianPackage)
	return ""
}

// server is a database server on loopback, with a folder of its own.
type server struct {
	t         *testing.T
	dir, port string
	pid       int
	stop      func()
}

func (s *server) base() *server { return s }

func newServer(t *testing.T) *server {
	t.Helper()
	// Not t.TempDir, which only this user may enter.
	dir, err := os.MkdirTemp("", "belay-db-")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if owner := unprivileged(); owner != nil {
		testkit.Must(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	return &server{t: t, dir: dir, port: freePort(t)}
}

var portsTaken atomic.Int32

// freePort stays below the ports that the kernel hands out, one of which a client could take before the server listens.
// Each process starts at a place of its own in that range.
func freePort(t *testing.T) string {
	t.Helper()
	const first, count = 28000, 4000
	for range count {
		port := strconv.Itoa(first + (os.Getpid()*500+int(portsTaken.Add(1)))%count)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			testkit.Must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// unprivileged is who runs the servers, which refuse to be root.
func unprivileged() *syscall.Credential {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: nobody, Gid: nobody}
}

func (s *server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: unprivileged()}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir}
	return cmd
}

// serve starts the server and waits until it is ready. The signal ends it with all of its processes.
func (s *server) serve(cmd *exec.Cmd, end syscall.Signal, ready func() bool) {
	s.t.Helper()
	log, err := os.CreateTemp(s.dir, "log")
	testkit.Must(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	testkit.Must(s.t, cmd.Start())
	s.pid = cmd.Process.Pid
	s.stop = func() {
		_ = cmd.Process.Signal(end)
		_ = cmd.Wait()
	}
	s.t.Cleanup(s.stop)
	testkit.Eventually(s.t, cmd.Path+" is ready", func() bool {
		if !testkit.Alive(cmd.Process.Pid) {
			s.t.Fatalf("%s ended:\n%s", cmd.Path, testkit.Read(log.Name()))
		}
		return ready()
	})
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Path, err, out)
	}
	return strings.TrimSpace(string(out))
}

// keepBusy feeds a client the same input over and over, and reconnects as an application would.
// It returns the function that ends this.
func keepBusy(t *testing.T, client func() *exec.Cmd, input string) (stop func()) {
	quit, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(done)
		for len(quit) == 0 {
			cmd := client()
			cmd.Stdin = strings.NewReader(input)
			_ = cmd.Run() // a restore cuts it off
		}
	}()
	stop = func() {
		if len(quit) == 0 {
			quit <- struct{}{}
		}
		<-done
	}
	t.Cleanup(stop)
	return stop
}

// user runs one Blueprint, with the password in one variable.
type user struct {
	*testkit.Machine
	blueprint, variable string
}

func newUser(t *testing.T, blueprint, variable string) user {
	t.Helper()
	t.Parallel()
	return user{testkit.NewMachine(t).With(variable + "=" + password), blueprint, variable}
}

func (u user) with(variables ...string) user {
	u.Machine = u.With(variables...)
	return u
}

// run passes on the password, and all that an application's container could have set.
func (u user) run(s *server, args, options []string) testkit.Result {
	u.T.Helper()
	if !testkit.Exists(u.Path(repo + "/config")) {
		u.PlantRepository(repo)
	}
	args = append(args, "--repository", repo, "--option", "port="+s.port)
	for _, variable := range u.Env[slices.Index(u.Env, u.variable+"="+password):] {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.Contains(args, name) {
			args = append(args, "--env", name)
		}
	}
	for _, option := range options {
		args = append(args, "--option", option)
	}
	result := u.Belay(args...)
	if strings.Contains(result.Out+result.Err, canary) {
		u.T.Fatalf("%q showed the password:\n%s%s", args, result.Out, result.Err)
	}
	return result
}

func (u user) backup(s *server, options ...string) testkit.Result {
	u.T.Helper()
	return u.run(s, []string{"backup", "--blueprint", u.blueprint}, options)
}

func (u user) restore(s *server, options ...string) testkit.Result {
	u.T.Helper()
	name := "restore-" + strings.ToLower(rand.Text())
	result := u.run(s, []string{"restore", "latest", "--overwrite", "--name", name}, options)
	if result.Status != 0 {
		u.Belay("release", name) // a failed restore may hold its target against the next step
	}
	return result
}

// wantNoPassword reads the status and the log of every run.
func (u user) wantNoPassword() {
	u.T.Helper()
	listed := u.Belay("get", "actionsets", "-o", "json").OK()
	var logs string
	for _, set := range testkit.Decode[v1alpha1.ActionSetList](listed).Items {
		logs += u.Belay("logs", set.Name).OK().Out
	}
	if shown := listed.Out + logs; !strings.Contains(logs, "127.0.0.1:") || strings.Contains(shown, canary) {
		u.T.Fatalf("want the logs, and no password in them or in status:\n%s", shown)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// wantMidway requires that a counter was backed up while it was rising.
func wantMidway(t *testing.T, before, restored, after string) {
	t.Helper()
	var counts []int
	for _, text := range []string{before, restored, after} {
		count, err := strconv.Atoi(text)
		testkit.Must(t, err)
		counts = append(counts, count)
	}
	if counts[0] >= counts[1] || counts[1] >= counts[2] {
		t.Fatalf("before the backup, in it and after it there were %v writes; want a rise", counts)
	}
}
