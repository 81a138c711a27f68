//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func scheduleClaim(u *cluster.Tenant, spec string) {
	u.T.Helper()
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: s}, spec: {maxAge: 1h, ` + spec + `,
  action: {name: backup, blueprint: volumes, repository: main, object: {kind: Namespace, name: ` + u.Namespace + `}}}}`)
}

func awaitRepository(u *cluster.Tenant, what string, holds func(v1alpha1.RepositoryStatus) bool) v1alpha1.RepositoryStatus {
	u.T.Helper()
	var repository v1alpha1.Repository
	testkit.Eventually(u.T, "the Repository "+what, func() bool {
		repository = v1alpha1.Repository{}
		return u.Get("main", &repository) && holds(repository.Status)
	})
	return repository.Status
}

func globalRuns(u *cluster.Tenant) (runs []string) {
	var sets v1alpha1.ActionSetList
	testkit.Must(u.T, cluster.API.List(u.T.Context(), &sets, client.InNamespace(u.Namespace), client.MatchingLabels{v1alpha1.LabelScope: v1alpha1.ScopeGlobal}))
	for _, set := range sets.Items {
		runs = append(runs, set.Labels[v1alpha1.LabelMaintenance]+" "+string(set.Status.State))
	}
	return runs
}

func TestMaintenance(t *testing.T) {
	// The first by name is the first choice for the global runs.
	tenants := []*cluster.Tenant{tenant(t, cluster.Restricted), cluster.NewTenant(t, cluster.Restricted)}
	slices.SortFunc(tenants, func(a, b *cluster.Tenant) int { return strings.Compare(a.Namespace, b.Namespace) })
	first, second := tenants[0], tenants[1]
	valve := cluster.S3.NewValve(t)
	first.AddRepository(cluster.S3.URL(first.Namespace))
	second.AddRepository(strings.Replace(valve.URL, cluster.Shared, first.Namespace, 1))
	second.Deploy(cluster.App{Name: "web", User: 1000})
	second.Sh("web-0", "head -c 1000000 /dev/urandom >/data/kept; head -c 1000000 /dev/urandom >/data/dropped")

	t.Log("a Schedule forgets whole runs of a namespace by itself")
	scheduleClaim(second, "schedule: '@every 5s', retention: {keepLast: 1}")
	var oldest string
	testkit.Eventually(t, "a first run is good", func() bool {
		var schedule v1alpha1.Schedule
		return second.Get("s", &schedule) && schedule.Status.LastSuccess != nil
	})
	oldest = backups(second, "--source", "namespace/"+second.Namespace)[0].ID
	// The size stays the same, since retention keeps the largest backup of a source that shrinks.
	second.Sh("web-0", "head -c 1000000 /dev/urandom 1<>/data/dropped")
	changed := time.Now()
	testkit.Eventually(t, "the first run is forgotten", func() bool { return !strings.Contains(fmt.Sprint(backups(second)), oldest) })
	testkit.Eventually(t, "no backup has the former content", func() bool {
		return !slices.ContainsFunc(backups(second), func(b backup.Backup) bool { return b.StartTime.Before(changed) })
	})
	scheduleClaim(second, "schedule: '@every 8760h', retention: {keepLast: 1}")
	second.Belay("retention", "s").OK("keep", "last")

	t.Log("the lock of a prune whose pod is deleted is cleared")
	second.Kubectl("wait", "actionsets", "--all", "--for=condition=Succeeded", "--timeout=2m")
	valve.Hold(func(r *http.Request) bool { return r.Method == http.MethodDelete })
	second.Belay("prune", "-r", "main", "--name", "cut", "--detach").OK()
	valve.AwaitHeld(t)
	second.Kubectl("delete", "pod", second.AwaitWorker("cut", corev1.PodRunning), "--grace-period=1").OK()
	testkit.Equal(t, awaitEnd(second, "cut").State, v1alpha1.StateFailed)
	valve.Open()
	second.Restic(cluster.S3.URL(first.Namespace), "check", "--read-data").OK()

	t.Log("two spellings get one prune and one check, from the namespace whose password still works")
	scheduleClaim(first, "schedule: '@every 8760h', suspend: true")
	id := awaitRepository(first, "has its times", func(s v1alpha1.RepositoryStatus) bool { return s.NextPrune != nil }).ID
	var ledger *repostate.Stored
	testkit.Eventually(t, "both places have been compared", func() bool {
		var err error
		ledger, err = repostate.Read(t.Context(), cluster.API, installation.Namespace, id)
		return err == nil && ledger.Round == nil && len(ledger.Endpoints) == 2 && ledger.Endpoints[0].Wrote && ledger.Endpoints[1].Wrote
	})
	first.Kubectl("patch", "secret", "repository-main", "-p", `{"stringData": {"password": "revoked"}}`).OK()
	ledger.Amend(ledger.Endpoints[0].Key, func(p *repostate.Endpoint) {
		p.Tasks.Prune.Next, p.Tasks.Check.Next = time.Unix(1, 0), time.Unix(1, 0)
	})
	testkit.Must(t, ledger.Write(t.Context(), cluster.API))
	for _, u := range tenants {
		awaitRepository(u, "is pruned and checked", func(s v1alpha1.RepositoryStatus) bool {
			return s.LastPrune != nil && s.LastCheck != nil && s.NextPrune.After(time.Now())
		})
	}
	testkit.Equal(t, globalRuns(second), []string{"check complete", "prune complete"})
	testkit.Equal(t, slices.Contains(globalRuns(first), "check complete"), false)
	testkit.Equal(t, sources(backups(second)), []string{"namespace/" + second.Namespace + " good", "objects/" + second.Namespace + " good", "statefulset/web good"})
	second.Belay("restore", "latest", "-r", "main", "--source", "statefulset/web", "--overwrite").OK()
}
