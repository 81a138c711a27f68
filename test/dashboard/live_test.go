//go:build e2e

package dashboard_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
	"belay.dev/belay/internal/testkit/localapi"
)

// startDump begins a real backup of three parts. It goes on to each further one when the test creates go2 and go3.
func startDump(m *testkit.Machine, name string, flags ...string) {
	const part = 4 << 20
	for i := range 3 {
		m.Write(fmt.Sprint("part", i+1), testkit.Noise(byte(i), part))
	}
	m.Write("dump.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: orders}, actions: {backup: {phases: [
  {name: flush, func: Task, args: {command: [sh, -c, 'echo "flushing 14 tables"; echo "checkpoint done"; kando output position 0/16B3748']}},
  {name: dump, func: Task, weight: 20, progress: {bytes: {total: `+strconv.Itoa(3*part)+`}}, args: {command: [kando, backup-stream, orders.sql, --, sh, -c,
    'cat part1; for n in 2 3; do echo "dumping part $n of 3" >&2; until [ -e go$n ]; do sleep 0.05; done; cat part$n; done']}}],
  deferPhase: {name: unlock, func: Task, args: {command: ['true']}}}}}`)
	m.Belay(append([]string{"run", "backup", "-b", "dump.yaml", "--name", name, "--timeout", "2h", "--detach"}, flags...)...).OK()
}

func TestBarAdvancesThroughRestarts(t *testing.T) {
	m, port := testkit.NewMachine(t), testkit.FreePort(t)
	m.PlantRepository("repo")
	d, b := m.StartBelay("dashboard", "--port", port).AwaitDashboard(), browser.Open(t)
	b.Visit(d.URL)
	b.Await("document.querySelector('.empty')?.textContent.includes('belay --local backup')")
	b.Shoot("empty")
	b.Text("window.loadedOnce = true")
	const bar, banner = "document.querySelector('#running progress')", "document.getElementById('connection').textContent"

	startDump(m, "monday", "-r", "./repo")
	b.Await(bar + "?.value > 25 && " + bar + ".value < 45")
	b.Text("document.querySelector('#running a').focus()")

	t.Log("the page says so while the dashboard is away, and keeps what it has seen")
	testkit.Must(t, d.Process.Kill())
	d.End()
	b.Await(banner + ".includes('Not live') && " + bar)
	b.Shoot("not-live")
	m.StartBelay("dashboard", "--port", port).AwaitDashboard()
	b.Await("!" + banner)

	t.Log("and it outlives the daemon")
	m.KillDaemon()
	m.Write("go2", "")
	b.Await(bar + "?.value > 55 && " + bar + ".value < 80")
	testkit.Equal(t, b.Text("document.activeElement.textContent"), "backup blueprint/orders")
	m.Write("go3", "")
	b.Await("!" + bar + " && document.querySelector('#applications')?.textContent.includes('12 MiB')")
	testkit.Equal(t, b.Text("window.loadedOnce"), "true")
}

func TestAHungPageStopsLookingLive(t *testing.T) {
	m := testkit.NewMachine(t)
	d, b := m.StartBelay("dashboard", "--port", "0").AwaitDashboard(), browser.Open(t)
	const banner = "document.getElementById('connection').textContent"
	b.Visit(d.At("/modules"))
	// What was slow to read is cached for longer, so the daemon's second hang meets a full cache.
	for _, pid := range []int{d.Process.Pid, m.DaemonPID(), m.DaemonPID()} {
		// The page keeps the time itself, so that the test's polling does not count.
		b.Text(`(window.warned = 0, new MutationObserver(() => (window.warned ||= Date.now())).observe(document.getElementById('connection'), {childList: true}))`)
		testkit.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
		stopped := time.Now()
		b.Await(banner + ".includes('Not live')")
		testkit.Must(t, syscall.Kill(pid, syscall.SIGCONT))
		warned, err := strconv.ParseInt(b.Text("window.warned"), 10, 64)
		testkit.Must(t, err)
		if took := time.UnixMilli(warned).Sub(stopped); took > 5*time.Second {
			t.Errorf("the page looked live for %s", took)
		}
		b.Await("!" + banner)
	}
}

func TestAnOpenPageKeepsItsTokenFromWhoeverTakesThePort(t *testing.T) {
	m, port := testkit.NewMachine(t), testkit.FreePort(t)
	d, b := m.StartBelay("dashboard", "--port", port).AwaitDashboard(), browser.Open(t)
	b.Visit(d.At("/modules"))
	testkit.Must(t, d.Process.Signal(syscall.SIGTERM))
	d.End()

	// It passes each request on to a dashboard that has the same token.
	elsewhere, err := url.Parse(m.StartBelay("dashboard", "--port", "0").AwaitDashboard().URL)
	testkit.Must(t, err)
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: elsewhere.Host})
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	testkit.Must(t, err)
	squatter := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("token") {
			t.Errorf("the page has sent its token to %s", r.URL.Path)
		}
		relay.ServeHTTP(w, r)
	})}
	go func() { _ = squatter.Serve(listener) }()
	b.AwaitText("Another program answers on this port")
	testkit.Must(t, squatter.Close())

	m.StartBelay("dashboard", "--port", port).AwaitDashboard()
	b.Await("!document.getElementById('connection').textContent")
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `<img src=x onerror=window.hit=1><script>window.hit=1<x>"'&amp;`
	m := testkit.NewMachine(t)
	m.PlantRepository("repo" + markup)
	d, b := m.StartBelay("dashboard", "--port", "0").AwaitDashboard(), browser.Open(t)
	b.Visit(d.URL) // so that the script is the first to show it
	m.Write(markup+"/file", "x")
	m.Belay("backup", markup, "-r", "./repo"+markup).OK()
	m.Write("markup", markup)
	m.Write("bp.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: bp}, actions: {run: {phases: [
  {name: say, func: Task, args: {command: [sh, -c, 'kando output said "out $(cat markup)"']}}, {name: fail, func: Task, args: {command: [sh, -c, 'printf "\033[31mlog %s\033[0m\n" "$(cat markup)"; exit 1']}}]}}}`)
	m.Belay("run", "run", "-b", "bp.yaml", "--name", "loud").Exits(1)
	localapi.InstallModule(m, "shop", "Error", "message "+markup)

	harmless := func(texts ...string) {
		t.Helper()
		b.AwaitText(texts...)
		testkit.Equal(t, b.Text("[window.hit, document.querySelectorAll('main :is(img, script, x, [onerror])').length]"), ",0")
	}
	harmless("/"+markup, "repo"+markup)
	for path, texts := range map[string][]string{
		"/": {markup}, "/runs": {markup}, "/backups": {markup}, "/repositories": {"repo" + markup}, "/modules": {"message " + markup},
		"/runs/default/loud": {"out " + markup, "log " + markup}, "/explain/module/default/shop": {"message " + markup},
	} {
		b.Visit(d.At(path))
		harmless(texts...)
	}
	b.Visit(d.At("/runs/default/loud"))
	testkit.Equal(t, b.Text("document.querySelector('.log').textContent"), "log "+markup)

	t.Log("the keyboard alone finds a run, and closes its phase for good")
	b.Visit(d.At("/runs"))
	tabTo := func(selector string) {
		for tabs := 0; b.Text("document.activeElement.matches('"+selector+"')") != "true"; tabs++ {
			if b.Do(chromedp.KeyEvent(kb.Tab)); tabs > 30 {
				t.Fatalf("no tab reaches %s", selector)
			}
		}
		testkit.Equal(t, b.Text("getComputedStyle(document.activeElement).outlineStyle"), "solid")
	}
	tabTo("[type=search]")
	b.Do(chromedp.KeyEvent("loud" + kb.Enter))
	b.AwaitText("1–1 of 1")
	tabTo("#runs a")
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.AwaitText("Phases")
	tabTo("summary")
	b.Do(chromedp.KeyEvent(kb.Enter))
	b.Text("document.title = 'stale'")
	b.Await("document.title !== 'stale'")
	testkit.Equal(t, b.Text("document.activeElement.parentElement.open"), "false")
	b.WantQuiet()
}
