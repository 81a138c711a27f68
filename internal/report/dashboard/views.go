package dashboard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/report/overview"
)

// views has a template for each page.
type views map[string]*template.Template

var (
	errNoPage   = errors.New("there is no such page")
	errNoBackup = errors.New("no run and no listing of this repository has such a backup")
)

type section struct{ Title, Path string }

var sections = []section{
	{"Overview", "/"}, {"Runs", "/runs"}, {"Backups", "/backups"}, {"Repositories", "/repositories"}, {"Modules", "/modules"}, {"Servers", "/servers"},
}

// frame is a page's data, and what surrounds it.
type frame[T any] struct {
	Section, Where, Namespace string
	Sections                  []section
	Data                      T
}

// errorView is the data of the error page.
type errorView struct{ Title, Message, Cure string }

func page[T any](s *server, view, title string, load func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := load(r)
		if err == nil {
			err = s.checkAPI(r.Context())
		}
		respond(s, w, view, title, data, err)
	})
}

// respond renders a page, or the error page if loading its data has failed.
func respond[T any](s *server, w http.ResponseWriter, view, title string, data T, err error) {
	switch {
	case err == nil:
		render(s, w, http.StatusOK, view, title, data)
	case errors.Is(err, errNoBackup):
		const advice = "Retention may have removed it. Search the page Backups for its id, since a copy may still have it."
		render(s, w, http.StatusNotFound, "error", title, errorView{"Not found", err.Error(), advice})
	case errors.Is(err, errNoPage) || overview.Gone(err):
		const advice = "It may have been deleted, as old runs of a Schedule are. Choose a page above."
		render(s, w, http.StatusNotFound, "error", title, errorView{"Not found", err.Error(), advice})
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
		const advice = "Log in again, ask for the role belay-viewer, or start the dashboard with -n and a namespace of yours."
		render(s, w, http.StatusBadGateway, "error", title, errorView{"You may not read this", err.Error(), advice})
	default:
		advice := "See whether `" + s.Command(s.defaultNamespace(), "status") + "` works. This page goes on trying."
		render(s, w, http.StatusBadGateway, "error", title, errorView{"Belay cannot be reached", err.Error(), advice})
	}
}

func render[T any](s *server, w http.ResponseWriter, status int, view, title string, data T) {
	var text bytes.Buffer
	if err := s.views[view].ExecuteTemplate(&text, "layout.html", frame[T]{title, s.Where, s.Scope.Namespace, sections, data}); err != nil {
		http.Error(w, "belay has a bug: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // the browser may have left
}

// defaultNamespace returns the namespace for a command that is about no particular namespace.
func (s *server) defaultNamespace() string { return cmp.Or(s.Scope.Namespace, "default") }

// link returns a URL with the token. pairs are the names and values of further query parameters.
func (s *server) link(to string, pairs ...string) string {
	query := url.Values{"token": {s.Token}}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: to, RawQuery: query.Encode()}).String()
}

func (s *server) objectLink(kind, namespace, name string) string {
	if kind == "ActionSet" {
		return s.link(path.Join("/runs", namespace, name))
	}
	return s.link(path.Join("/explain", strings.ToLower(kind), namespace, name))
}

func (s *server) backupLink(namespace, repository, id string) string {
	return s.link(path.Join("/backups", namespace, repository, id))
}

func (s *server) filesLink(namespace, repository, id, file string) string {
	return s.link(path.Join("/backups", namespace, repository, id, "files"), "path", file)
}

// runLink returns the URL of an ActionSet that is given as NAMESPACE/NAME, or "" if it is deleted or in a namespace that is not shown.
func (s *server) runLink(actionSet string) string {
	namespace, name := overview.SplitRun(actionSet)
	if !s.runs.has(namespace, name) {
		return ""
	}
	return s.objectLink("ActionSet", namespace, name)
}

func (s *server) parseViews() (views, error) {
	functions := template.FuncMap{
		"link": s.link, "objectLink": s.objectLink, "token": func() string { return s.Token },
		"address":    func() string { return s.address },
		"backupLink": s.backupLink, "filesLink": s.filesLink, "runLink": s.runLink, "commandIn": s.Command, "timelines": timelinesOf,
		"filesStep":     func(to, text string) filesStep { return filesStep{to, text} },
		"meaning":       func(word string) string { return meanings[word] },
		"due":           func(t time.Time) string { return overview.Due(t, time.Now()) },
		"stepState":     func(step v1alpha1.State, run string) string { return overview.StepState(step, v1alpha1.State(run)) },
		"command":       func(words string) string { return s.Command(s.defaultNamespace(), words) },
		"allNamespaces": func() bool { return s.Scope.Namespace == "" }, "inCluster": func() bool { return s.Scope.Cluster },
		"ago":   func(t time.Time) string { return overview.Relative(t, time.Now()) },
		"stamp": func(t time.Time) string { return t.Local().Format(time.DateTime + " MST") },
		"size":  overview.Size, "duration": budget.Format, "tone": toneOf, "badge": func(tone, text string) badge { return badge{tone, text} },
		"floor": math.Floor, "percent": func(value float64) string { return fmt.Sprintf("%.2f%%", value) },
		"dotted":   func(figures string) string { return strings.ReplaceAll(figures, "  ", " · ") },
		"sentence": sentence, "pieces": func(text string) []string { return strings.Split(text, "`") }, "odd": func(n int) bool { return n%2 == 1 },
	}
	all := views{}
	for _, name := range []string{"overview", "runs", "run", "backups", "backup", "files", "repositories", "modules", "servers", "explain", "error"} {
		var err error
		all[name], err = template.New(name).Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+name+".html")
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// filesStep is a link or, in a cluster, a button that leads to a path of a backup.
type filesStep struct{ URL, Text string }

// badge is a state, shown by a shape, a colour and a word.
type badge struct{ Tone, Text string }

func toneOf(state string) string {
	switch strings.ToLower(state) {
	case "ready", "complete", "good", "copied":
		return "good"
	case "warning", "stopped", "gone", "external", overdue:
		return "warn"
	case "running", "processing", "provisioning", "deleting", "opening", "creating":
		return "busy"
	case "", "pending", "skipped", "notopened", planned, "unknown", overview.NotRun:
		return "idle"
	}
	return "bad"
}

func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
