//go:build e2e

package dashboard_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/report/dashboard"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
)

// pretendCluster is a dashboard of the namespace shop, with a fake API that holds months of history.
type pretendCluster struct {
	testkit.Dashboard
	api     client.WithWatch
	listed  backup.Listed
	now     time.Time
	workers pretendWorkers
}

func decoded[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	testkit.Must(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

func restoreIn(t *testing.T, text string) *v1alpha1.Restore {
	return decoded[v1alpha1.Restore](t, text)
}

func (c *pretendCluster) add(id, source, blueprint string, days int, pvcs ...string) *backup.Backup {
	began := c.now.AddDate(0, 0, -days).Add(-time.Hour)
	b := backup.Backup{
		Run:   backup.Run{ID: id, Namespace: "shop", Host: "shop", Source: source, Blueprint: blueprint, StartTime: began},
		State: backup.Good, Record: "record", EndTime: began.Add(time.Duration(40+days%9) * time.Second), Bytes: int64(400-days) << 20, Files: 12,
		Consistency: backup.ConsistencySnapshot, Verified: backup.VerifiedStructure, VerifiedTime: began,
		Parts: []backup.Part{{Kind: backup.Stream, Name: "dump"}},
	}
	for i, name := range pvcs {
		b.Parts = append(b.Parts[:i], backup.Part{Kind: backup.Directory, Name: backup.VolumePath(name), PVC: &backup.PVCShape{Size: "1Gi"}})
	}
	c.listed.Backups = append(c.listed.Backups, b)
	return &c.listed.Backups[len(c.listed.Backups)-1]
}

func startPretendCluster(t *testing.T) *pretendCluster {
	c := &pretendCluster{now: time.Now().Truncate(time.Second)}
	c.listed.Time = c.now
	for days := 129; days >= 0; days-- {
		c.add(fmt.Sprintf("aaaa%08d", days), "pvc/uploads", "volumes", days, "uploads")
	}
	c.add("bbbb00000000", "statefulset/pg", "postgres", 0)
	member := c.add("cccc00000001", "deployment/web", "volumes", 0, "html", "logs")
	member.Group, member.Warnings = "cccc00000000", []string{"1 file changed: " + awkward}
	c.add("cccc00000002", "objects/shop", "belay-objects", 0).Group = "cccc00000000"
	c.add("dddd00000000", "pvc/foreign", "volumes", 200, "foreign").Host = "blog"
	whole := c.add("cccc00000000", "namespace/shop", "", 0)
	whole.Members, whole.Parts = []string{"cccc00000001", "cccc00000002"}, nil

	at := func(hours int) string {
		return "'" + c.now.Add(time.Duration(hours)*time.Hour).Format(time.RFC3339) + "'"
	}
	const ready, main = "{type: Ready, status: 'True', reason: Opened}", "action: {name: backup, repository: main, "
	objects := []client.Object{
		decoded[v1alpha1.Repository](t, `{metadata: {name: main, uid: a}, spec: {url: 's3:https://s3.example.com/a'}, status: {id: a, nextCheck: `+at(60)+`,
  conditions: [`+ready+`]}}`),
		decoded[v1alpha1.Repository](t, `{metadata: {name: offsite, uid: b}, spec: {url: 's3:https://s3.example.com/b', copyOf: main}, status: {id: b,
  lock: {protectedUntil: `+at(720)+`}, conditions: [`+ready+`, {type: Locked, status: 'True'}]}}`),
		decoded[v1alpha1.Schedule](t, `{metadata: {name: pg}, spec: {`+main+`blueprint: postgres, object: {kind: StatefulSet, name: pg}}}, status: {
  nextRun: `+at(5)+`, conditions: [`+ready+`], effectiveSchedules: {check: '0 0 1 1 *', timeZone: UTC}, check: {nextRun: `+at(-3)+`},
  drill: {results: [{backup: bbbb00000000, passed: true, time: `+at(-1)+`, restoreTime: 4m10s}]},
  continuous: {safeTime: `+at(0)+`}, recoverable: [{from: `+at(-100)+`, to: `+at(-60)+`}, {from: `+at(-50)+`, to: `+at(0)+`}]}}`),
		decoded[v1alpha1.Schedule](t, `{metadata: {name: late}, spec: {`+main+`blueprint: volumes, object: {kind: pvc, name: cache}}}, status: {
  nextRun: `+at(-30)+`, conditions: [{type: Overdue, status: 'True'}, {type: Ready, status: 'False', reason: Overdue, message: no run has succeeded yet}]}}`),
		decoded[v1alpha1.Module](t, `{metadata: {name: search}, spec: {resource: {kind: App}}, status: {manifestState: Processing, conditions: [`+ready+`]}}`),
	}
	for _, object := range objects {
		object.SetNamespace("shop")
		if repository, is := object.(*v1alpha1.Repository); is {
			repository.Status.Listing = overview.Owner{Namespace: "shop"}.Summarize(c.listed)
		}
	}
	// The dashboard watches from the version of a list, which the fake leaves out.
	versioned := func(ctx context.Context, api client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
		defer list.SetResourceVersion("1")
		return api.List(ctx, list, options...)
	}
	c.api = fake.NewClientBuilder().WithScheme(scheme.Scheme()).WithObjects(objects...).WithInterceptorFuncs(interceptor.Funcs{List: versioned}).Build()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	c.URL = "http://" + listener.Addr().String() + "/?token=t"
	go func() {
		_ = dashboard.Serve(t.Context(), listener, dashboard.Options{
			API: c.api, Token: "t", Where: "production", Scope: overview.Scope{Namespace: "shop", Cluster: true},
			Backups: func(context.Context, *v1alpha1.Repository, bool) (backup.Listed, error) { return c.listed, nil },
			Workers: &c.workers,
			Command: func(namespace, words string) string { return "belay " + words + " -n " + namespace },
		})
	}()
	return c
}

func TestApplicationsShowTheirProtection(t *testing.T) {
	c, b := startPretendCluster(t), browser.Open(t)
	b.Visit(c.URL)
	cell := func(application, label string) string {
		return b.TextOf(fmt.Sprintf(`[id="application shop %s"] [data-label=%q]`, application, label))
	}
	testkit.Contains(t, cell("statefulset/pg", "Last drill"), "4m10s")
	testkit.Contains(t, cell("statefulset/pg", "Second copy"), "Yes", "offsite")
	testkit.Contains(t, cell("statefulset/pg", "Locked copy"), "Yes", "offsite")
	testkit.Equal(t, cell("pvc/uploads", "Data at risk"), "60m")
	testkit.Equal(t, cell("pvc/cache", "Data at risk"), "everything")
	testkit.Contains(t, cell("pvc/cache", "Next run"), "Overdue", "30h")
	testkit.Contains(t, b.TextOf("#problems"), "overdue")
	const spans = "[...document.querySelectorAll('#recoverable rect.good')].map((r) => [r.x, r.width].map((n) => Math.round(n.baseVal.valueInSpecifiedUnits)))"
	testkit.Equal(t, b.Text(spans), "0,40,50,50")
	b.AwaitText("a gap of 10h")
	b.WantReadable("cluster-overview")

	t.Log("the next check is the first in the calendar, whether a Schedule or the repository plans it")
	b.Visit(c.At("/repositories"))
	first := c.now.Add(-3 * time.Hour).Format("15:04")
	testkit.Contains(t, b.TextOf(".figures > :last-child"), "overdue by 3h", first)
	testkit.Contains(t, b.TextOf(".entry.warn"), "Check", first, "overdue")
	b.WantReadable("cluster-calendar")

	b.Visit(c.At("/modules"))
	b.AwaitText("has not created the Module's resource")
	b.WantQuiet()
}

func TestAnyBackupCanBeFound(t *testing.T) {
	c, b := startPretendCluster(t), browser.Open(t)
	const oldest, rows = "aaaa00000129", "document.querySelectorAll('tbody tr').length"
	b.Visit(c.At("/backups"))
	b.AwaitText("1–60 of 130")
	b.WantReadable("cluster-backups")
	b.Follow(".pager a")
	b.Follow(".pager a:last-child")
	b.AwaitText("121–130 of 130", oldest)

	for query, id := range map[string]string{
		"&q=" + oldest: oldest, "&date=" + c.listed.Backups[0].StartTime.Format(time.DateOnly): oldest, "&q=cccc00000001": "cccc00000001",
	} {
		b.Visit(c.At("/backups") + query)
		b.Await(rows + " === 1")
		b.Follow("tbody a")
		testkit.Contains(t, b.TextOf("#heading"), id)
	}
	b.Visit(c.At("/backups"))
	b.Follow("#has-others a")
	b.Await(rows + " === 3")
	b.WantReadable("cluster-others")
	b.WantQuiet()
	b.Visit(c.At("/backups/shop/main/ffff"))
	b.AwaitText("Not found")
}

func TestThePlannerTakesEachRestoreOfACluster(t *testing.T) {
	c, b := startPretendCluster(t), browser.Open(t)
	const uploads, database, web = "aaaa00000000", "bbbb00000000", "cccc00000001"
	for id, destinations := range map[string]map[string]string{
		uploads:        {"aside": "restored-" + uploads, "over": "uploads"},
		database:       {"aside": "restored-" + database},
		web:            {"aside": "restored-" + web, "over": "html"},
		"cccc00000000": {"missing": "html", "over": "html"},
	} {
		b.Visit(c.At("/backups/shop/main/" + id))
		b.AwaitText("belay ls "+id+" --repository main -n shop", "Restore from this copy")
		testkit.Equal(t, b.Text("document.querySelectorAll('main img').length"), "0")
		b.WantReadable("cluster-backup-" + id)
		for key, destination := range destinations {
			object := restoreIn(t, b.TextOf("#way-"+key+" .yaml"))
			request := restore.Request{Spec: &object.Spec, Namespace: object.Namespace}
			from, _, err := restore.Choose(c.listed.Catalogue, request.Source(), request.Spec, request.ServerSettings())
			testkit.Must(t, err)
			record := func(backup.Backup) (backup.Record, error) { return backup.Record{}, nil }
			facts, err := restore.Gather(t.Context(), restore.Sources{Blueprints: c.api, Target: c.api, Record: record}, request, c.listed.Catalogue, from)
			testkit.Must(t, err)
			plan, err := restore.Make(facts)
			testkit.Must(t, err)
			testkit.Contains(t, fmt.Sprint(plan.Steps), destination)
			overwrites := strings.Contains(b.TextOf("#way-"+key+" .command"), "--overwrite")
			testkit.Equal(t, []any{from.ID, object.Spec.Overwrite, overwrites}, []any{id, key == "over", key == "over"})
		}
	}
	b.Visit(c.At("/backups/shop/main/" + web))
	testkit.Contains(t, b.TextOf(".warning"), awkward)

	t.Log("the backup of another namespace is not offered in place of this one's data")
	b.Visit(c.At("/backups/shop/main/dddd00000000"))
	testkit.Equal(t, b.Text("[...document.querySelectorAll('.ways > *')].map((way) => way.id)"), "way-aside")
	b.WantQuiet()
}
