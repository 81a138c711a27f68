//go:build e2e

package dashboard_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
)

// pretendWorkers find a directory and a file at every path, and count how often they are started.
type pretendWorkers struct {
	started            atomic.Int32
	forbidden, failing atomic.Bool
}

func (w *pretendWorkers) CheckRights(context.Context, string) error {
	if w.forbidden.Load() {
		return errs.New(errs.Forbidden, "reading a backup takes the right to exec into pods")
	}
	return nil
}

func (w *pretendWorkers) Ask(_ context.Context, _ *v1alpha1.Repository, request inside.Request, receive inside.Receiver) error {
	w.started.Add(1)
	if w.failing.Load() {
		return errs.New(errs.Evicted, "its pod was evicted")
	}
	if err := receive(inside.Message{Entry: &inside.Entry{Path: path.Join(request.Path, awkward), Type: inside.TypeDirectory}}); err != nil {
		return err
	}
	return receive(inside.Message{Entry: &inside.Entry{Path: path.Join(request.Path, "note"), Type: inside.TypeFile}})
}

const uploadsPage = "/backups/shop/main/aaaa00000000"

func TestEachDirectoryTakesOneWorker(t *testing.T) {
	c, b := startPretendCluster(t), browser.Open(t)
	b.Visit(c.At(uploadsPage))
	b.Click("#files .button")
	b.Click("#entries .step")
	testkit.Equal(t, b.TextOf(".crumbs b"), awkward)
	b.WantReadable("cluster-files")
	b.Click("#entries tr:last-child .step")
	testkit.Contains(t, b.TextOf(".command"), "belay cat aaaa00000000", "/note")
	b.Click(".crumbs .step")
	b.Visit(b.Text("location.href"))
	b.AwaitText("note")
	testkit.Equal(t, c.workers.started.Load(), 2)

	t.Log("a failure is shown, and is not kept")
	c.workers.failing.Store(true)
	b.Visit(c.At(uploadsPage+"/files") + "&path=/other")
	b.Click("#start")
	testkit.Contains(t, b.TextOf("#failure"), "evicted")
	c.workers.failing.Store(false)
	b.Click("#start")
	testkit.Equal(t, []string{b.TextOf(".crumbs b"), b.TextOf("#entries tr:last-child .step")}, []string{"other", "note"})
	b.WantQuiet()
}

func TestOnlyTheDashboardsOwnButtonsStartAWorker(t *testing.T) {
	c, b := startPretendCluster(t), browser.Open(t)
	files := c.At(uploadsPage + "/files")
	// This site has even learnt the token.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`<!doctype html><img src="` + files + `"><a href="` + files + `">get</a>
			<form method="post" action="` + files + `"><button>post</button></form>`))
	}))
	defer other.Close()
	b.Visit(other.URL)
	b.Click("a")
	b.Element("#start")
	b.Visit(other.URL)
	b.Click("button")
	testkit.Equal(t, b.Text("performance.getEntriesByType('navigation')[0].responseStatus"), "403")

	status, _ := testkit.Fetch(t, http.MethodPost, strings.Replace(files, "token=t", "token=", 1))
	testkit.Equal(t, status, http.StatusUnauthorized)
	status, _ = testkit.Fetch(t, http.MethodPost, c.At(uploadsPage))
	testkit.Equal(t, status, http.StatusMethodNotAllowed)
	testkit.Equal(t, c.workers.started.Load(), 0)
}

func TestADashboardWithoutTheRightsStartsNoWorker(t *testing.T) {
	c := startPretendCluster(t)
	c.workers.forbidden.Store(true)
	var page string
	testkit.Eventually(t, "the backup is found", func() bool {
		_, page = testkit.Fetch(t, http.MethodGet, c.At(uploadsPage))
		return strings.Contains(page, `id="files"`)
	})
	testkit.Contains(t, page, `id="refusal"`, "exec into pods")
	testkit.Equal(t, strings.Contains(page, "<form"), false)
	_, page = testkit.Fetch(t, http.MethodPost, c.At(uploadsPage+"/files"))
	testkit.Contains(t, page, `id="refusal"`)
	testkit.Equal(t, c.workers.started.Load(), 0)
}
