package dashboard

import (
	"context"
	"net/http"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/inside"
)

const (
	// workerTimeout limits how long a page waits for a worker's listing.
	workerTimeout = 2 * time.Minute
	// keptDirectories is how many listings are kept, so that going back to one starts no pod.
	keptDirectories = 64
	rightsTTL       = 10 * time.Second
)

// Workers read what backups hold through worker pods, with the rights of the user who started the dashboard.
type Workers interface {
	// CheckRights fails as Forbidden if the user may not use a worker in a namespace. It starts nothing.
	CheckRights(ctx context.Context, namespace string) error
	// Ask starts a worker, passes its answer on, and removes the worker.
	Ask(ctx context.Context, repository *v1alpha1.Repository, request inside.Request, receive inside.Receiver) error
}

// browsing lists the files of backups in a cluster. Each listing takes a pod, so only a POST makes one, and a GET shows what is kept.
type browsing struct {
	workers Workers
	running sync.WaitGroup
	// kept maps a directoryKey to its directory. A backup never changes, so an entry never expires.
	kept *lru.Cache
	// refusals maps a namespace to a *memo[string] of its refusal.
	refusals sync.Map
}

type directoryKey struct {
	repository types.UID
	id, path   string
}

func newBrowsing(workers Workers) *browsing {
	return &browsing{workers: workers, kept: lru.New(keptDirectories)}
}

// refusal says why the user may not browse in a namespace. It is empty if they may, or if that is not known.
func (b *browsing) refusal(ctx context.Context, namespace string) string {
	known, _ := b.refusals.LoadOrStore(namespace, &memo[string]{ttl: rightsTTL})
	refusal, _ := known.(*memo[string]).get(func() (string, error) {
		err := b.workers.CheckRights(ctx, namespace)
		if errs.Is(err, errs.Forbidden) {
			return err.Error(), nil
		}
		return "", err
	})
	return refusal
}

// recall fills a view from a kept listing, and reports whether there is one. A file is found in the listing of its directory.
func (b *browsing) recall(view *filesView) bool {
	if kept, found := b.kept.Get(view.keyOf(view.Path)); found {
		view.directory = kept.(directory)
		return true
	}
	kept, _ := b.kept.Get(view.keyOf(path.Dir(view.Path)))
	parent, _ := kept.(directory)
	for _, row := range parent.Entries {
		if row.Path == view.Path && !row.Directory {
			view.directory = directory{Entries: []fileRow{row}, At: parent.At}
			return true
		}
	}
	return false
}

// list fills a view through a worker, unless its listing is kept.
func (b *browsing) list(ctx context.Context, view *filesView) {
	if b.recall(view) {
		return
	}
	b.running.Add(1)
	defer b.running.Done()
	ctx, cancel := context.WithTimeoutCause(ctx, workerTimeout, errs.New(errs.DeadlineExceeded,
		"the worker has not answered in %s; run the command below, which says what it waits for", budget.Format(workerTimeout)))
	defer cancel()
	view.fill(func(request inside.Request, receive inside.Receiver) error {
		return b.workers.Ask(ctx, view.listing.repository, request, receive)
	})
	if view.Failure == "" {
		b.kept.Add(view.keyOf(view.Path), view.directory)
	}
}

func (v *filesView) keyOf(at string) directoryKey {
	return directoryKey{repository: v.listing.repository.UID, id: v.ID, path: at}
}

// listInWorker answers the POST for a directory. After a success it redirects to the GET, so that the browser can reload and go back.
func (s *server) listInWorker(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	view, err := s.findFiles(r.WithContext(ctx))
	if err == nil && view.Refusal == "" {
		s.browsing.list(r.Context(), view)
	}
	if err != nil || view.Failure != "" {
		respond(s, w, "files", "Backups", view, err)
		return
	}
	http.Redirect(w, r, s.filesLink(view.Namespace, view.Repository, view.ID, view.Path), http.StatusSeeOther)
}
