package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/malformed"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/report/explain"
	"belay.dev/belay/internal/report/overview"
)

func (s *server) readObjects(ctx context.Context) (*overview.Objects, error) {
	return s.objects.get(func() (*overview.Objects, error) {
		return overview.ReadObjects(ctx, malformed.SkipQuietly(s.API), client.InNamespace(s.Scope.Namespace))
	})
}

// checkAPI makes one small request that nothing caches. A page may be built wholly from caches, and must not be served as live while the
// API server hangs.
func (s *server) checkAPI(ctx context.Context) error {
	return malformed.SkipQuietly(s.API).List(ctx, &v1alpha1.StackList{}, client.InNamespace(s.Scope.Namespace), client.Limit(1))
}

func (s *server) overviewPage(r *http.Request) (seen overview.Overview, err error) {
	ctx := r.Context()
	var in overview.Inputs
	if in.Objects, err = s.readObjects(ctx); err != nil {
		return seen, err
	}
	if s.Scope.Cluster {
		in.Coverage, _ = s.coverage.get(func() (overview.Coverage, error) {
			return overview.ReadCoverage(ctx, s.API, s.Scope.Namespace, in.Objects), ctx.Err()
		})
	}
	if runs, _ := s.runs.all(); runs != nil {
		in.Histories = overview.Summarize(runs)
	} else if in.Histories, err = overview.Histories(ctx, malformed.SkipQuietly(s.API), s.Scope.Namespace); err != nil {
		return seen, err
	}
	return overview.Build(in, time.Now()), nil
}

// objectsPage loads an Overview without runs and PVCs.
func (s *server) objectsPage(r *http.Request) (overview.Overview, error) {
	objects, err := s.readObjects(r.Context())
	if err != nil {
		return overview.Overview{}, err
	}
	return overview.Build(overview.Inputs{Objects: objects}, time.Now()), nil
}

// readNamed reads the object that a page's path names. The token gives no access outside the namespace that the dashboard was started
// for.
func (s *server) readNamed(r *http.Request, into client.Object) error {
	key := client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	if s.Scope.Namespace != "" && key.Namespace != s.Scope.Namespace || !blueprint.ValidName(key.Namespace) || !blueprint.ValidName(key.Name) {
		return errNoPage
	}
	return s.API.Get(r.Context(), key, into)
}

func (s *server) explain(ctx context.Context, kind string, object client.Object) *explain.Explanation {
	now := time.Now()
	command := func(words string) string { return s.Command(object.GetNamespace(), words) }
	return explain.Of(kind, object, overview.States(ctx, s.API, object, now), now, command)
}

type explainView struct {
	*explain.Explanation
	// Failures are the object's problems that a run's log shows.
	Failures []overview.Problem
}

func (s *server) explainPage(r *http.Request) (*explainView, error) {
	kind, known := scheme.Lookup(r.PathValue("kind"))
	if !known || kind.Group != v1alpha1.GroupVersion.Group {
		return nil, errNoPage
	}
	object := kind.New()
	if err := s.readNamed(r, object); err != nil {
		return nil, err
	}
	view := &explainView{Explanation: s.explain(r.Context(), kind.Kind, object)}
	var alone overview.Objects
	switch o := object.(type) {
	case *v1alpha1.Schedule:
		alone.Schedules.Items = []v1alpha1.Schedule{*o}
	case *v1alpha1.Repository:
		alone.Repositories.Items = []v1alpha1.Repository{*o}
	}
	problems := overview.Build(overview.Inputs{Objects: &alone}, view.Time).Problems
	view.Failures = slices.DeleteFunc(problems, func(p overview.Problem) bool { return s.runLink(p.ActionSet) == "" })
	return view, nil
}
