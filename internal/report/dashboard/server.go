// Package dashboard serves pages that change no data, with the permissions of the user who started it. Pages are rendered on the server.
// One script fetches the current page repeatedly, and updates the parts that differ.
package dashboard

import (
	"context"
	"crypto/subtle"
	"embed"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

//go:embed templates static
var files embed.FS

// readTimeout limits a page's reads, so that the page can report an API server that does not answer.
const readTimeout = 20 * time.Second

const filesRoute = "/backups/{namespace}/{repository}/{id}/files"

// Options say what to show, and to whom.
type Options struct {
	API   client.WithWatch
	Scope overview.Scope
	// Where names the cluster or the machine.
	Where string
	Token string
	Logs  interface {
		Logs(ctx context.Context, id worker.ID, out io.Writer, offset int64) (int64, error)
	}
	Backups Lister
	// Open returns a client that reads a repository from this machine. It is nil in a cluster.
	Open func(ctx context.Context, repository *v1alpha1.Repository) (*restic.Client, error)
	// Workers read backups in a cluster. It is nil without one.
	Workers Workers
	// RestoreDir is the directory below which a backup's page suggests to restore it, without a cluster.
	RestoreDir string
	// Command turns belay's arguments into what this user has to type.
	Command func(namespace, words string) string
}

type server struct {
	Options
	// address is where the server listens, which is not what a browser sees through a forwarded port.
	address    string
	views      views
	runs       *mirror
	catalogues *catalogues
	browsing   *browsing
	objects    memo[*overview.Objects]
	coverage   memo[overview.Coverage]
}

// Serve serves the dashboard until ctx ends.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	s := &server{Options: options, runs: &mirror{}, catalogues: newCatalogues(ctx, options.Backups), browsing: newBrowsing(options.Workers)}
	s.address = listener.Addr().String()
	s.objects.ttl, s.coverage.ttl = 500*time.Millisecond, 10*time.Second
	var err error
	if s.views, err = s.parseViews(); err != nil {
		return err
	}
	go s.runs.follow(ctx, s.API, s.Scope.Namespace)

	web := &http.Server{Handler: s.authorize(s.routes()), ReadHeaderTimeout: readTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer s.browsing.running.Wait() // so that no worker's ActionSet is left behind
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *server) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/static/{file}", http.FileServerFS(files))
	routes.Handle("/{$}", page(s, "overview", "Overview", s.overviewPage))
	routes.Handle("/runs", page(s, "runs", "Runs", s.runsPage))
	routes.Handle("/runs/{namespace}/{name}", page(s, "run", "Runs", s.runPage))
	routes.Handle("/backups", page(s, "backups", "Backups", s.backupsPage))
	routes.Handle("/backups/{namespace}/{repository}/{id}", page(s, "backup", "Backups", s.backupPage))
	routes.Handle(filesRoute, page(s, "files", "Backups", s.filesPage))
	routes.Handle("/repositories", page(s, "repositories", "Repositories", s.calendarPage))
	routes.Handle("/modules", page(s, "modules", "Modules", s.objectsPage))
	routes.Handle("/servers", page(s, "servers", "Servers", s.objectsPage))
	routes.Handle("/explain/{kind}/{namespace}/{name}", page(s, "explain", "", s.explainPage))
	routes.Handle("/", page(s, "error", "", func(*http.Request) (struct{}, error) { return struct{}{}, errNoPage }))

	// Only this route takes a POST. It starts a pod, so it also refuses a request that another site has made.
	all := http.NewServeMux()
	if s.Workers != nil {
		all.Handle("POST "+filesRoute, http.NewCrossOriginProtection().Handler(http.HandlerFunc(s.listInWorker)))
	}
	all.Handle("/", readOnly(routes))
	return all
}

// readOnly refuses any method but GET and HEAD, and limits how long a page may take.
func readOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "The dashboard is read-only. Make changes with belay or kubectl.", http.StatusMethodNotAllowed)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// authorize checks a request's Host and token. Host matters because another site's name can be made to resolve to this address.
// The token travels in URLs and not in a cookie, which a browser would send to every port of this machine.
func (s *server) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; "+
			"form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, strings.ToLower((&url.URL{Host: r.Host}).Hostname())):
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost. Open the URL that `belay dashboard` has printed.", http.StatusForbidden)
		case r.URL.Path == proofPath:
			s.prove(w, r)
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.Token)) != 1:
			http.Error(w, "This address lacks the token, or has an old one. Open the URL that `belay dashboard` has printed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
