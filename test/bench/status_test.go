//go:build bench

package bench_test

import (
	"fmt"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/localapi"
)

func TestStatusWithTenThousandActionSets(t *testing.T) {
	const sets, sources, limit = 10_000, 200, 2.0
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	m.Write("data/file", "x")
	m.StartBelay("serve").AwaitServing()
	m.Belay("backup", "data", "-r", "./repo", "--name", "model").OK()
	var model v1alpha1.ActionSet
	testkit.Eventually(t, "it has let go of its gates", func() bool {
		model = testkit.Decode[v1alpha1.ActionSet](m.Belay("get", "actionset/model", "-o", "json").OK())
		return len(model.Status.Gates) == 0
	})

	// With a history in its spec a copy is never run, and is larger than the real one.
	api := localapi.Of(m)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range sets - 1 {
		group.Go(func() error {
			set := model.DeepCopy()
			set.ObjectMeta, set.Spec.History = metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("copy-", i)}, &v1alpha1.History{Operator: "bench", State: v1alpha1.StateComplete}
			set.Spec.Actions[0].Object.Name += fmt.Sprint(i % sources)
			if err := api.Create(t.Context(), set); err != nil {
				return err
			}
			return retry.RetryOnConflict(retry.DefaultRetry, func() error {
				set.Status = *model.Status.DeepCopy()
				err := api.Status().Update(t.Context(), set)
				if err != nil {
					_ = api.Get(t.Context(), client.ObjectKeyFromObject(set), set)
				}
				return err
			})
		})
	}
	testkit.Must(t, group.Wait())
	testkit.Eventually(t, "the operator has caught up", func() bool {
		return len(testkit.Decode[overview.Overview](m.Belay("status", "-o", "json").OK()).Applications) == sources+1
	})

	median := func(run func()) float64 {
		var seconds []float64
		for range rounds {
			seconds = append(seconds, timed(run))
		}
		return testkit.Median(seconds)
	}
	listing := timed(func() {
		runs, _, err := overview.ListRuns(t.Context(), api, "")
		testkit.Must(t, err)
		testkit.Equal(t, len(runs), sets)
	})
	report := func(what string, seconds float64) {
		testkit.Report(seconds <= limit, "%s with %d ActionSets: %.2f s, %.3f × the %.1f s of listing them (limit %.0f s)", what, sets, seconds, seconds/listing, listing, limit)
	}
	status := func() { m.Belay("status").OK("data199") }
	report("status", median(status))

	d := m.StartBelay("dashboard", "--port", "0").AwaitDashboard()
	page := func() {
		_, body := testkit.Fetch(t, http.MethodGet, d.URL)
		testkit.Contains(t, body, "data199")
	}
	report("the overview, just after the dashboard's start,", timed(page))
	d.Await("/runs", fmt.Sprint("of ", sets))
	report("the overview", median(page))
	testkit.Must(t, d.Process.Kill())
	report("status, with no daemon running before it,", median(func() { m.KillDaemon(); status() }))
}
