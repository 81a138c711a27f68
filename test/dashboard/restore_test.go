//go:build e2e

package dashboard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
)

// awkward is special to a shell, to YAML and to HTML.
const awkward = `it's "a": $(echo b) #c <img src=x>`

// apply applies the Restore that an element of the page shows, and waits for it.
func apply(b *browser.Browser, m *testkit.Machine, selector string) {
	b.Helper()
	m.Write("restore.yaml", b.TextOf(selector))
	m.Belay("apply", "-f", "restore.yaml").OK()
	m.Belay("wait", "restore/"+restoreIn(b.T, m.Read("restore.yaml")).Name).OK()
}

func TestABackupsPageRestoresIt(t *testing.T) {
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	source, home := "data "+awkward, m.Path("home "+awkward)
	m.Write(source+"/"+awkward+"/line\nbreak", "precious")
	m.Write(source+"/noise", testkit.Noise(1, 300_000))
	m.Belay("repository", "create", "main", "--url", "./repo").OK()
	m.Belay("backup", source, "-r", "main", "--name", "monday").OK()
	want := testkit.Tree(t, m.Path(source))
	testkit.Must(t, os.Mkdir(home, 0o700))
	d, b := m.With("HOME="+home).StartBelay("dashboard", "--port", "0").AwaitDashboard(), browser.Open(t)
	b.Visit(d.URL)
	b.Follow(`[data-label="Last good backup"] a`)
	b.AwaitText("quiet", "structure", "Browse its files")
	b.WantReadable("backup")
	id := b.Text("location.pathname.split('/').pop()")
	page, aside := b.Text("location.href"), filepath.Join(home, "restored-"+id)

	t.Log("the command and the YAML each bring the data back beside the original")
	b.TypeIn(m, "#way-aside .command").OK()
	testkit.Equal(t, testkit.Tree(t, aside), want)
	testkit.Must(t, os.RemoveAll(aside))
	apply(b, m, "#way-aside .yaml")
	testkit.Equal(t, testkit.Tree(t, aside), want)

	t.Log("and over it")
	m.Write(source+"/noise", "spoilt")
	b.TypeIn(m, "#way-over .command").OK()
	testkit.Equal(t, testkit.Tree(t, m.Path(source)), want)
	m.Write(source+"/noise", "spoilt again")
	apply(b, m, "#way-over .yaml")
	testkit.Equal(t, testkit.Tree(t, m.Path(source)), want)

	t.Log("its files are listed on request, by pages that do not ask again")
	b.TypeIn(m, "#files .command").OK("noise")
	b.Follow("#files .button")
	b.AwaitText("noise", awkward+"/")
	b.WantReadable("files")
	b.Follow("#entries a")
	b.TypeIn(m, ".command").OK(`line\nbreak`)
	b.Follow("#entries a")
	testkit.Equal(t, b.TypeIn(m, ".command").OK().Out, "precious")
	testkit.Equal(t, b.Text("document.querySelectorAll('script, main img').length"), "0")

	t.Log("a copy shows, and outlives damage to the original")
	m.Belay("repository", "create", "offsite", "--url", "./offsite", "--copy-of", "main").OK()
	m.Belay("copy", "-r", "main", "--to", "offsite").OK()
	b.Visit(d.URL)
	b.Await(`document.querySelector('[data-label="Second copy"]').textContent.includes('offsite')`)
	second := testkit.Decode[overview.Overview](m.JSON("status").OK()).Applications[0].SecondCopy
	testkit.Equal(t, []any{second.State, second.Repository}, []any{overview.CopyCurrent, "offsite"})
	m.Damage(m.Packs("repo")[0])
	m.Belay("check", "-r", "main", "--read-data", "--name", "audit").Exits(1)
	wantSuspectEverywhere(b, d)
	t.Log("\n" + m.Belay("status").OK("DAMAGE found", "belay --local logs audit").Out)

	b.Visit(page)
	b.Await("document.querySelector('#doubt .log-link')")
	b.WantReadable("backup-suspect")
	b.Follow("#copies td a")
	testkit.Equal(t, b.TextOf("#heading .badge"), "Good")
	testkit.Must(t, os.RemoveAll(aside))
	b.TypeIn(m, "#way-aside .command").OK()
	testkit.Equal(t, testkit.Tree(t, aside), want)
	b.WantQuiet()
}

func wantSuspectEverywhere(b *browser.Browser, d testkit.Dashboard) {
	b.Visit(d.At("/backups"))
	b.Await("document.querySelectorAll('figure rect.suspect').length === 2 && !document.querySelector('figcaption b')")
	b.WantReadable("charts-suspect")
	for _, path := range []string{"/runs", "/runs/default/monday"} {
		b.Visit(d.At(path))
		b.AwaitText("Backup suspect")
	}
	b.WantReadable("run-suspect")
	for _, path := range []string{"/", "/repositories", "/explain/repository/default/main"} {
		b.Visit(d.At(path))
		if path != "/explain/repository/default/main" {
			b.AwaitText("Damage found")
		}
		b.Await("document.querySelector('.log-link')")
		b.Shoot("damage" + strings.ReplaceAll(path, "/", "-"))
		b.Follow(".log-link")
		testkit.Equal(b, b.Text("location.pathname"), "/runs/default/audit")
		b.Await("document.querySelector(':target .log')")
	}
}

func TestAFailedScheduleLeadsToItsLog(t *testing.T) {
	m := testkit.NewMachine(t)
	m.StartBelay("serve").AwaitServing()
	m.Write("all.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: bp}, actions: {run: {phases: [
  {name: dump, func: Task, args: {command: [sh, -c, 'echo the disk is gone; exit 1']}}, {name: later, func: Task, args: {command: ['true']}}]}}}
---
{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: s}, spec: {schedule: '@yearly', immediate: true, action: {name: run, blueprint: bp}}}`)
	m.Belay("apply", "-f", "all.yaml").OK()
	d, b := m.StartBelay("dashboard", "--port", "0").AwaitDashboard(), browser.Open(t)
	for _, path := range []string{"/", "/explain/schedule/default/s"} {
		b.Visit(d.At(path))
		b.Follow(".log-link")
		testkit.Contains(t, b.TextOf(":target .log"), "the disk is gone")
	}
	testkit.Equal(t, b.Text("[...document.querySelectorAll('summary .badge')].map((e) => e.textContent)"), "Failed,Not run")
	name := b.Text("location.pathname.split('/').pop()")
	m.Belay("explain", name).OK(overview.NotRun)
	rule := testkit.Decode[v1alpha1.ActionSet](m.JSON("get", "actionset", name).OK()).Status.LastRule
	testkit.Equal(t, strings.Contains(b.TextOf("main"), rule), false)
}
