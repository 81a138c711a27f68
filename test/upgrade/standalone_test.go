//go:build e2e

package upgrade_test

import (
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/localapi"
)

func TestStandalone(t *testing.T) {
	m := testkit.NewMachine(t)
	current := m.Bin
	// As `make install` does, each version replaces the programs in one folder, also under the processes that run them.
	m.Bin = m.Path("libexec")
	install := func(from string) {
		m.Start("install", "-D", "-t", m.Bin, filepath.Join(from, "belay"), filepath.Join(from, "belay-agent"), filepath.Join(from, "restic")).End().OK()
	}
	install(testkit.Release(t))
	m.Belay("version").OK(testkit.ReleaseCommit)
	// The release's rules have no place in the census of this checkout's.
	daemon := m.With(rules.CensusVariable + "=").StartBelay("serve")
	daemon.AwaitServing()
	m.PlantRepository("repo")
	m.Belay("repository", "create", "main", "--url", "./repo").OK()

	s := site{
		t: t, belay: m.Belay,
		apply: func(text string) {
			m.Write("object.yaml", text)
			m.Belay("apply", "-f", "object.yaml").OK()
		},
		goFile: m.Path("go"), letGo: func(string) { m.Write("go", "") },
		source: m.Path("data"), action: "blueprint: files, repository: main, object: {kind: Path, name: " + m.Path("data") + "}",
		write: func(content string) { m.Write("data/file", content) },
		read:  func() string { return m.Read("data/file") },
	}
	upgrade := func() {
		install(current)
		// Until it is restarted, the release's daemon answers the new CLI.
		m.Belay("get", "actionsets").OK()
		testkit.Must(t, daemon.Process.Signal(syscall.SIGTERM))
		daemon.End()
		m.StartBelay("serve").AwaitServing()
		wantCurrentSchemas(t, localapi.Of(m))
	}
	s.tell(upgrade, oldBackup, protectedModule, helmModule(chartkit.Serve(t, "127.0.0.1")), redisBackup(m), failedRestore, schedule, runsInFlight)
}

// redisBackup is of a server that only an option names. It is still the latest, and goes back there.
func redisBackup(m *testkit.Machine) story {
	return func(s site) func() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(s.t, err)
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		testkit.Must(s.t, listener.Close())
		m.Start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
		redis := func(args ...string) testkit.Result {
			return m.Start("redis-cli", append([]string{"-p", port}, args...)...).End()
		}
		testkit.Eventually(s.t, "Redis answers", func() bool { return redis("SET", "key", "old").Out == "OK\n" })
		s.belay("backup", "-b", "redis", "-r", "main", "--option", "port="+port, "--name", "redis").OK()
		return func() {
			s.t.Log("a database")
			s.wantGood("redis", "blueprint/redis")
			redis("SET", "key", "changed").OK()
			s.belay("restore", "latest", "--source", "blueprint/redis", "-r", "main", "--overwrite").OK()
			testkit.Equal(s.t, redis("GET", "key").OK().Out, "old\n")
		}
	}
}
