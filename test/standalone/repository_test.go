package standalone_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestTwoFirstBackupsMakeOneRepository(t *testing.T) {
	testkit.Slow(t)
	race := func(t *testing.T, first, second machine, url, respelt string) {
		t.Helper()
		first.Write("a/file", "alpha")
		second.Write("b/file", "beta")
		one, two := first.StartBelay("backup", "a", "-r", url), second.StartBelay("backup", "b", "-r", respelt)
		one.End().OK()
		two.End().OK()
		equal(t, len(strings.Fields(first.Restic(url, "list", "keys").OK().Out)), 1)
		first.Restic(url, "check", "--read-data").OK()
		first.wantStates(url, backup.Good, backup.Good)
	}
	t.Run("one spelling", func(t *testing.T) {
		m := newMachine(t)
		race(t, m, m, repo, repo)
	})
	t.Run("two spellings of a bucket", func(t *testing.T) {
		m := newMachine(t)
		url := m.newStore().url
		race(t, m, m, url, url+"/")
	})
	t.Run("two installations", func(t *testing.T) {
		m := newMachine(t)
		race(t, m, machine{testkit.NewMachine(t)}, m.Path(repo), m.Path(repo))
	})
}

func TestWrongPassword(t *testing.T) {
	m := newMachine(t).withRepository()
	m.Write("data/a", "alpha")
	m.Belay("backup", "data", "-r", repo, "--name", "first").OK()
	before := testkit.Tree(t, m.Path(repo))

	wrong := m.With("RESTIC_PASSWORD=wrong")
	for _, args := range [][]string{{"backup", "data", "-r", repo}, {"backups", "-r", repo}, {"restore", "latest", "-r", repo}, {"repository", "create", "main", "--url", repo}} {
		wrong.Belay(args...).OneLine("wrong password", "RESTIC_PASSWORD")
	}
	m.With("RESTIC_PASSWORD=").Belay("backup", "data", "-r", repo).OneLine("no password", "RESTIC_PASSWORD_FILE")
	equal(t, testkit.Tree(t, m.Path(repo)), before)
	equal(t, len(strings.Fields(m.Belay("get", "secrets", "-o", "name").OK().Out)), 1)
	m.Belay("run", "restore", "--from", "first", "--to", "out").OK() // with the stored password

	m.Write("password", "\ufeff"+testkit.Password+"\r\n")
	wrong.With("RESTIC_PASSWORD_FILE=password").Belay("backups", "-r", repo).OK("good")
}

func TestUnmountedDiskIsNeverInitialised(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.Write("data/a", "alpha")
	testkit.Must(t, os.Symlink("repo", m.Path("link")))
	m.Belay("backup", "data", "-r", repo).OK()

	testkit.Must(t, os.Rename(m.Path(repo), m.Path("unmounted")))
	testkit.Must(t, os.Mkdir(m.Path(repo), 0o755))
	for _, args := range [][]string{{"-r", repo}, {"-r", "local:repo/"}, {"-r", "./link"}, {"-r", repo, "-n", "other"}} {
		m.Belay(append([]string{"backup", "data"}, args...)...).OneLine("no longer at", "mount its disk")
	}
	m.With("RESTIC_PASSWORD=another").Belay("backup", "data", "-r", repo).OneLine("no longer at")
	m.Belay("repository", "create", "main", "--url", repo).OneLine("no longer at")
	m.Belay("backups", "-r", repo).OneLine("no repository", "mounted")
	equal(t, len(testkit.Tree(t, m.Path(repo))), 1)

	m.Restic(repo, "init").OK()
	m.Belay("backup", "data", "-r", repo).OneLine("now holds the repository", "belay delete repository")
	testkit.Must(t, os.RemoveAll(m.Path(repo)))
	testkit.Must(t, os.Rename(m.Path("unmounted"), m.Path(repo)))
	m.Belay("backup", "data", "-r", repo).OK()
}

func TestUnreachableRepository(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.Write("data/a", "alpha")
	// A socket that is bound but does not listen refuses every connection, and keeps its port from others.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	testkit.Must(t, err)
	defer syscall.Close(socket)
	testkit.Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	testkit.Must(t, err)
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(bound.(*syscall.SockaddrInet4).Port))

	m.Belay("backup", "data", "-r", "s3:http://"+address+"/bucket").OneLine("cannot reach", "connection refused", "check the URL")
	m.Belay("backups", "-r", "rest:http://"+address+"/").OneLine("cannot reach", "connection refused")
	result := m.Belay("backup", "data", "-r", "rest:http://user:url-canary@"+address+"/")
	result.OneLine("cannot reach")
	for _, text := range []string{result.Err, m.Belay("get", "repositories", "-o", "yaml").OK().Out, m.Belay("get", "events").OK().Out} {
		equal(t, strings.Contains(text, "url-canary"), false)
	}
	m.With("AWS_SECRET_ACCESS_KEY=").Belay("backup", "data", "-r", "s3:http://"+address+"/bucket").OneLine("no backend keys", "AWS_SECRET_ACCESS_KEY")
	m.Belay("backup", "data", "-r", "./data/a/repo").OneLine("not a directory", "check the path")
}

func TestMissingOrOldRestic(t *testing.T) {
	m := newMachine(t)
	m.Write("data/a", "alpha")
	m.Start("sh", "-c", `mkdir alone && cp "$0/belay" "$0/belay-agent" alone`, m.Bin).End().OK()
	m.Bin, m.Env = m.Path("alone"), append(m.Env, "PATH="+m.Path("tools"))
	m.Belay("backup", "data", "-r", repo).OneLine("restic was not found", "install restic 0.19.1")

	m.Write("tools/restic", "#!/bin/sh\necho 'restic 0.18.1 compiled with go1.19.8 on linux/amd64'\n")
	testkit.Must(t, os.Chmod(m.Path("tools/restic"), 0o755))
	m.Belay("backup", "data", "-r", repo).OneLine("restic 0.18.1", "too old", "0.19.1")
	m.wantAbsent(repo)

	// The daemon finds the restic on a later caller's PATH.
	m.Belay("get", "repositories").OK()
	machine{m.With("PATH=" + testkit.Bin(t))}.withRepository().Belay("backup", "data", "-r", repo).OK()
}

func TestNamedRepositoryKeepsItsCredentials(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	store := m.newStore()
	m.Write("data/a", "alpha")
	m.With("RESTIC_CACERT=").Belay("repository", "create", "main", "--url", store.url).OneLine("x509", "RESTIC_CACERT")
	m.Belay("repository", "create", "main", "--url", store.url).OK("created the new repository")
	m.Belay("repository", "create", "main", "--url", store.url).OneLine("exists already")

	m.Belay("backups", "-r", "main").OK("holds no backup")
	bare := m.With("RESTIC_PASSWORD=", "RESTIC_CACERT=", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	bare.Belay("backup", "data", "-r", "main").OK()
	bare.Belay("restore", "latest", "-r", "main", "--to", "out").OK()
	m.wantSameTree("data", "out")
	bare.Belay("backups", "-r", "mian").OneLine(`did you mean "main"`)
	equal(t, filesWith(filepath.Join(m.Home, "workers"), testkit.Password), nil)

	bare.Belay("delete", "repository", "main").OK()
	bare.Belay("get", "secret", "repository-main").OK()
	m.wantStates(store.url, backup.Good)
}

func TestGateOrdersMaintenanceAndRestores(t *testing.T) {
	m := newMachine(t).withRepository()
	m.Write("data/a", "alpha")
	m.blueprint("check", phases(task("check", "touch checking; exec sleep 600")))
	m.Belay("backup", "data", "-r", repo).OK()
	check := m.StartBelay("run", "check", "-b", "bp.yaml", "-r", repo, "--name", "check")
	m.AwaitFile("checking")

	// Another name for the repository leads to the same gate.
	m.Belay("repository", "create", "main", "--url", repo).OK("opened the existing")
	waiting := m.StartBelay("backup", "data", "-r", "main")
	waiting.AwaitError("waiting for the ActionSet default/check")
	m.KillDaemon()
	m.Belay("restore", "latest", "-r", repo, "--to", "out").OK()
	check.End().Exits(1, "to let the restore")
	waiting.End().OK()
}
