package standalone_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cloudkit"
)

func TestExamples(t *testing.T) {
	m := newMachine(t).withRepository()
	examples := filepath.Join(testkit.Root(), "examples")
	m.Belay("validate", "-f", examples).OK()

	m.Belay("run", "backup", "--blueprint", filepath.Join(examples, "export.yaml"), "--timeout", "1h").OK("rows=3")
	m.wantAbsent("export.lock")

	m.Write("site/index.html", "hello")
	m.Belay("backup", "./site", "--blueprint", filepath.Join(examples, "archive.yaml"), "--repository", repo).OK("good")
	testkit.Must(t, os.RemoveAll(m.Path("site")))
	m.Belay("restore", "latest", "--source", "./site", "--repository", repo, "--overwrite").OK()
	equal(t, m.Read("site/index.html"), "hello")
}

func TestTheExampleMachine(t *testing.T) {
	t.Parallel()
	cloud, m := cloudkit.Open(t, cloudkit.NewFake()), testkit.NewMachine(t)
	cloud.Call("POST compute/os-keypairs", `{"keypair": {"name": "admin"}}`)
	m.Write("server.yaml", strings.NewReplacer("https://keystone.example.com:5000/v3", cloud.AuthURL, "debian-13", "lab-image", "m1.small", "lab-small", ", ssh]", "]",
		"OS_APPLICATION_CREDENTIAL_ID: replace-me", "OS_USERNAME: demo\n  OS_PROJECT_NAME: demo", "OS_APPLICATION_CREDENTIAL_SECRET: replace-me", "OS_PASSWORD: "+cloudkit.Password,
	).Replace(testkit.Read(filepath.Join(testkit.Root(), "examples", "server.yaml"))))
	m.Belay("apply", "-f", "server.yaml").OK()
	m.JSON("wait", "server/db-1").Ready()
	cloud.Want(1, 1)
}

func TestGettingStarted(t *testing.T) {
	t.Log(newMachine(t).Follow("getting-started.md", "Back up").OK("good", "rope, harness, helmet\n", "belay --local serve", "repository/main deleted").Out)
}

func TestInstalledProgramsFindEachOther(t *testing.T) {
	m := newMachine(t).withRepository()
	m.Write("prefix/bin/restic", "the user's own")
	inTree := func(target string) {
		// -o build: other tests are running the programs, so they must not be linked anew.
		m.Start("make", "-C", testkit.Root(), "-o", "build", target, "PREFIX="+m.Path("prefix")).End().OK()
	}
	inTree("install")
	m.Bin = m.Path("prefix/bin")
	m.Write("data/a", "alpha")
	m.Belay("backup", "data", "-r", repo).OK()
	m.Start(m.Path("prefix/bin/kubectl-belay"), "--local", "backups", "--what").End().Exits(2, "kubectl belay backups --help")
	m.Start(m.Path("prefix/bin/kubectl-belay"), "--local", "backups", "-r", repo).End().OK("good")
	inTree("uninstall")
	m.wantAbsent("prefix/bin/belay", "prefix/bin/kubectl-belay", "prefix/libexec/belay")
	equal(t, m.Read("prefix/bin/restic"), "the user's own")
}
