//go:build bench

package cluster_test

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const (
	noReplicas = `{"replicaCount": 0}`
	// unschedulable pods never become ready, and cost the node nothing.
	unschedulable = `{"nodeSelector": {"no": "where"}}`
)

// installModules is the time from creating the first until a watch has seen all meet a condition.
func installModules(t *testing.T, u *cluster.Tenant, charts *chartkit.Repository, prefix string, n int, values string, done func(v1alpha1.ModuleStatus) bool) float64 {
	group := map[string]string{"bench/group": prefix}
	changes, err := cluster.API.Watch(t.Context(), &v1alpha1.ModuleList{}, client.InNamespace(u.Namespace), client.MatchingLabels(group), cluster.FromCache())
	testkit.Must(t, err)
	defer changes.Stop()
	finished, start := make(chan error, 1), time.Now()
	go func() {
		seen := map[string]bool{}
		for change := range changes.ResultChan() {
			if m, ok := change.Object.(*v1alpha1.Module); ok && done(m.Status) {
				seen[m.Name] = true
			} else if ok && m.Status.ManifestState == v1alpha1.ManifestError {
				finished <- fmt.Errorf("%s: %v", m.Name, m.Status.Conditions)
				return
			}
			if len(seen) == n {
				finished <- nil
				return
			}
		}
		finished <- fmt.Errorf("the watch ended after %d of %d", len(seen), n)
	}()
	each(t, n, func(i int) error {
		return cluster.API.Create(t.Context(), &v1alpha1.Module{
			ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: fmt.Sprint(prefix, "-", i), Labels: group},
			Spec: v1alpha1.ModuleSpec{
				Helm: &v1alpha1.HelmSource{Repository: charts.URL, Chart: "app"}, Values: &apiextensionsv1.JSON{Raw: []byte(values)}, Timeout: "1h", DeletionPolicy: v1alpha1.DeletionOrphan,
			},
		})
	})
	testkit.Must(t, <-finished)
	return time.Since(start).Seconds()
}

func isReady(status v1alpha1.ModuleStatus) bool {
	return status.ManifestState == v1alpha1.ManifestReady
}

// letClusterRest waits for the controllers to work off what the last step made for them.
func letClusterRest(u *cluster.Tenant) {
	count := func() int { return len(u.Kubectl("get", "replicasets,endpointslices,pods", "-o", "name").Out) }
	for before := -1; before != count(); time.Sleep(5 * time.Second) {
		before = count()
	}
}

// rendererMegabytes leaves out the program file, which they share with the operator.
func rendererMegabytes(t *testing.T) (sum float64) {
	operator := regexp.MustCompile(`\nPid:(\s*\d+\n)`).FindStringSubmatch(operatorFile(t, "status"))[1]
	processes, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range processes {
		if status := testkit.Read(path); strings.Contains(status, "\nPPid:"+operator) {
			sum += megabytesIn(status, "RssAnon")
		}
	}
	return sum
}

func TestModules(t *testing.T) {
	u, charts := cluster.NewTenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	t.Cleanup(func() {
		_ = cluster.API.DeleteAllOf(context.Background(), &v1alpha1.Module{}, client.InNamespace(u.Namespace))
	})
	setOperator(u, 0, "") // so that the peak of its memory is this test's
	setOperator(u, 1, "")
	u.Start("helm", "create", "app").End().OK()
	charts.Publish("app", "0.1.0", chartkit.ReadDir(t, u.Path("app")))

	alone := func(prefix string) float64 {
		var times []float64
		for i := range 41 {
			times = append(times, installModules(t, u, charts, fmt.Sprint(prefix, i), 1, noReplicas, isReady))
			time.Sleep(300 * time.Millisecond)
		}
		return testkit.Median(times)
	}
	installModules(t, u, charts, "stuck", 200, unschedulable, func(status v1alpha1.ModuleStatus) bool {
		return status.Operation != nil && status.Operation.Step() == "readiness"
	})
	letClusterRest(u)
	time.Sleep(30 * time.Second)
	beside := alone("beside")
	testkit.Must(t, cluster.API.DeleteAllOf(t.Context(), &v1alpha1.Module{}, client.InNamespace(u.Namespace)))
	testkit.Eventually(t, "the Modules are gone", func() bool { return u.Kubectl("get", "modules", "-o", "name").OK().Out == "" })
	letClusterRest(u)
	unhindered := alone("alone") // their objects are still there, so the cluster is as busy as it was
	testkit.Report(beside <= 1.2*unhindered, "a healthy Module beside 200 stuck ones: %.0f ms, and %.0f ms alone, so %.2f times; the limit is 1.2", 1000*beside, 1000*unhindered, beside/unhindered)
	letClusterRest(u)

	var group errgroup.Group
	group.SetLimit(2)
	start := time.Now()
	for i := range 100 {
		group.Go(func() error {
			return exec.Command("helm", "install", "-n", u.Namespace, fmt.Sprint("helm-", i), u.Path("app"), "--set", "replicaCount=0").Run()
		})
	}
	testkit.Must(t, group.Wait())
	helm := time.Since(start).Seconds()
	letClusterRest(u)
	hundred := installModules(t, u, charts, "hundred", 100, noReplicas, isReady)
	testkit.Report(hundred <= helm/2, "100 Modules: %.1f s, and helm install %.1f s, so %.2f times; the limit is 0.5", hundred, helm, hundred/helm)
	letClusterRest(u)
	applied := installModules(t, u, charts, "applied", 100, noReplicas, func(status v1alpha1.ModuleStatus) bool {
		return isReady(status) || status.Operation != nil && status.Operation.Step() == "readiness"
	})
	t.Logf("100 Modules until they are applied, which is where helm install stops: at most %.1f s, so %.2f times", applied, applied/helm)
	letClusterRest(u)
	thousand := installModules(t, u, charts, "thousand", 1000, noReplicas, isReady)
	testkit.Report(thousand <= 11*hundred, "1,000 Modules: %.0f s, so %.1f times as long as 100; the limit is 11", thousand, thousand/hundred)
	peak, renderers := megabytes(t, "VmHWM"), rendererMegabytes(t)
	testkit.Report(peak+renderers < 250, "the operator with those: a peak of %.0f MB, and %.0f MB more in its renderers; the limit is 250 MB", peak, renderers)
}
