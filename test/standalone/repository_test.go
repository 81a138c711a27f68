package standalone_test

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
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
		wrong.JSON(args...).Refused(errs.WrongPassword, "RESTIC_PASSWORD")
	}
	m.With("RESTIC_PASSWORD=").JSON("backup", "data", "-r", repo).Refused(errs.MissingKey, "RESTIC_PASSWORD_FILE")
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
		m.JSON(append([]string{"backup", "data"}, args...)...).Refused(errs.RepositoryMissing, "belay delete repository")
	}
	m.With("RESTIC_PASSWORD=another").JSON("backup", "data", "-r", repo).Refused(errs.RepositoryMissing, "belay delete repository")
	m.JSON("repository", "create", "main", "--url", repo).Refused(errs.RepositoryMissing, "belay delete repository")
	m.JSON("backups", "-r", repo).Refused(errs.RepositoryMissing, m.Path(repo))
	equal(t, len(testkit.Tree(t, m.Path(repo))), 1)

	m.Restic(repo, "init").OK()
	for _, args := range [][]string{{"-r", repo}, {"-r", "./link"}, {"-r", repo, "-n", "other"}} {
		m.JSON(append([]string{"backup", "data"}, args...)...).Refused(errs.RepositoryChanged, "belay delete repository")
	}
	other := testkit.Decode[struct{ ID string }](m.Restic(repo, "cat", "config").OK()).ID
	testkit.Names(t, m.Belay("backups", "-r", repo).OK().Err, "Warning*"+other[:10])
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

	m.JSON("backup", "data", "-r", "s3:http://"+address+"/bucket").Refused(errs.Unreachable, address, "connection refused")
	m.JSON("backups", "-r", "rest:http://"+address+"/").Refused(errs.Unreachable, address, "connection refused")
	result := m.JSON("backup", "data", "-r", "rest:http://user:url-canary@"+address+"/")
	result.Refused(errs.Unreachable, address)
	for _, text := range []string{result.Err, m.Belay("get", "repositories", "-o", "yaml").OK().Out, m.Belay("get", "events").OK().Out} {
		equal(t, strings.Contains(text, "url-canary"), false)
	}
	m.With("AWS_SECRET_ACCESS_KEY=").JSON("backup", "data", "-r", "s3:http://"+address+"/bucket").Refused(errs.MissingKey, "AWS_SECRET_ACCESS_KEY")
	m.JSON("backup", "data", "-r", "./data/a/repo").Refused(errs.Unreachable, m.Path("data/a/repo"), "not a directory")
}

func TestMissingOrOldRestic(t *testing.T) {
	m := newMachine(t)
	m.Write("data/a", "alpha")
	m.Start("sh", "-c", `mkdir alone && cp "$0/belay" "$0/belay-agent" alone`, m.Bin).End().OK()
	m.Bin, m.Env = m.Path("alone"), append(m.Env, "PATH="+m.Path("tools"))
	m.JSON("backup", "data", "-r", repo).Refused(errs.ToolUnusable, "PATH", "restic 0.19.1")

	m.Write("tools/restic", "#!/bin/sh\necho 'restic 0.18.1 compiled with go1.19.8 on linux/amd64'\n")
	testkit.Must(t, os.Chmod(m.Path("tools/restic"), 0o755))
	m.JSON("backup", "data", "-r", repo).Refused(errs.ToolUnusable, "restic 0.18.1", "0.19.1")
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
	equal(t, testkit.Decode[v1alpha1.Repository](m.JSON("repository", "create", "main", "--url", store.url).OK()).Status.Access.CreatedAt != nil, true)
	m.Belay("repository", "create", "main", "--url", store.url).OneLine("delete repository main")

	m.Belay("backups", "-r", "main").OK("belay backup")
	m.wantStates("main")
	bare := m.With("RESTIC_PASSWORD=", "RESTIC_CACERT=", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	bare.Belay("backup", "data", "-r", "main").OK()
	bare.Belay("restore", "latest", "-r", "main", "--to", "out").OK()
	m.wantSameTree("data", "out")
	bare.JSON("backups", "-r", "mian").Refused(errs.NotFound, `"mian"`, `"main"`)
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
	check := m.StartBelay("run", "check", "-b", "bp.yaml", "-r", repo, "--name", "check", "-o", "json")
	m.AwaitFile("checking")

	// Another name for the repository leads to the same gate.
	equal(t, testkit.Decode[v1alpha1.Repository](m.JSON("repository", "create", "main", "--url", repo).OK()).Status.Access.CreatedAt, nil)
	waiting := m.StartBelay("backup", "data", "-r", "main")
	waiting.AwaitError("default/check")
	m.KillDaemon()
	m.Belay("restore", "latest", "-r", repo, "--to", "out", "--name", "urgent").OK()
	check.End().Because(errs.Interrupted, "urgent")
	waiting.End().OK()
}
