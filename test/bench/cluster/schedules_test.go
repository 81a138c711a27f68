//go:build bench

package cluster_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const (
	crowdLabel        = "bench/crowd"
	crowdNamespaces   = 100
	crowdRepositories = 1000
	crowdSchedules    = 10_000
)

func each(t *testing.T, n int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	testkit.Must(t, group.Wait())
}

func setOperator(u *cluster.Tenant, replicas int, window string) {
	u.Belay("install", "-n", installation.Namespace, "--image", cluster.Image, "--set", fmt.Sprint("replicas=", replicas), "--set", "maintenance.window="+window).OK()
	testkit.Eventually(u.T, "the operator is scaled", func() bool {
		return strings.Count(u.Kubectl("-n", installation.Namespace, "get", "pods", "-o", "name").Out, "pod/") == replicas
	})
}

// crowdMember spreads objects over the namespaces.
func crowdMember(kind string, i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: fmt.Sprint("crowd-", i%crowdNamespaces), Name: fmt.Sprint(kind, "-", i), Labels: map[string]string{crowdLabel: "true"}}
}

// clone stores a copy of an object, status included, under another name.
func clone(ctx context.Context, model client.Object, meta metav1.ObjectMeta, adjust func(client.Object)) error {
	object := model.DeepCopyObject().(client.Object)
	maps.Copy(meta.Labels, model.GetLabels())
	object.SetNamespace(meta.Namespace)
	object.SetName(meta.Name)
	object.SetLabels(meta.Labels)
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	adjust(object)
	created := object.DeepCopyObject().(client.Object)
	if err := cluster.API.Create(ctx, created); err != nil {
		return err
	}
	object.SetUID(created.GetUID())
	object.SetResourceVersion(created.GetResourceVersion())
	return cluster.API.Status().Update(ctx, object)
}

// countWrites counts the changes to all that the operator writes, its leader lease aside.
func countWrites(t *testing.T) *atomic.Int64 {
	var writes atomic.Int64
	for _, list := range []client.ObjectList{&v1alpha1.ScheduleList{}, &v1alpha1.RepositoryList{}, &v1alpha1.ActionSetList{}, &corev1.ConfigMapList{}, &corev1.EventList{}} {
		testkit.Must(t, cluster.API.List(t.Context(), list, client.Limit(1)))
		changes, err := cluster.API.Watch(t.Context(), list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
		testkit.Must(t, err)
		t.Cleanup(changes.Stop)
		go func() {
			for change := range changes.ResultChan() {
				if change.Type != watch.Bookmark {
					writes.Add(1)
				}
			}
		}()
	}
	return &writes
}

func TestTenThousandSchedules(t *testing.T) {
	u, ctx := cluster.NewTenant(t, cluster.Baseline), t.Context()
	u.AddRepository(cluster.S3.URL("crowd-" + u.Namespace))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Belay("backup", "pvc/data-web-0", "--repository", "main", "--name", "model").OK()
	u.AwaitSet("model", "has let go of its gates", func(s v1alpha1.ActionSetStatus) bool { return len(s.Gates) == 0 })
	var repository v1alpha1.Repository
	var run v1alpha1.ActionSet
	if !u.Get("main", &repository) || !u.Get("model", &run) {
		t.Fatal("the models are gone")
	}

	hour := time.Now().UTC().Hour()
	farOff := fmt.Sprintf("%02d:00-%02d:00", (hour+10)%24, (hour+14)%24)
	setOperator(u, 0, farOff)
	t.Cleanup(func() {
		setOperator(u, 0, "")
		removeCrowd(t)
		setOperator(u, 1, "")
	})
	each(t, crowdNamespaces, func(i int) error {
		return client.IgnoreAlreadyExists(cluster.API.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: crowdMember("", i).Namespace}}))
	})
	ids := make([]string, crowdRepositories)
	each(t, crowdRepositories, func(i int) error {
		ids[i] = randomID()
		return clone(ctx, &repository, crowdMember("repository", i), func(object client.Object) {
			status := &object.(*v1alpha1.Repository).Status
			status.ID, status.Place, status.Access.Inputs = ids[i], ids[i][:16], "1/"
		})
	})
	each(t, crowdSchedules, func(i int) error {
		action := run.Spec.Actions[0]
		action.Repository, action.Object = crowdMember("repository", i%crowdRepositories).Name, action.Object.DeepCopy()
		action.Object.Name = crowdMember("data", i).Name
		return cluster.API.Create(ctx, &v1alpha1.Schedule{ObjectMeta: crowdMember("schedule", i), Spec: v1alpha1.ScheduleSpec{
			Schedule: "@daily-random", Window: farOff, Action: action, Retention: &v1alpha1.Retention{KeepDaily: 14},
		}})
	})
	each(t, crowdSchedules*loop.DefaultHistory, func(i int) error {
		return clone(ctx, &run, crowdMember("run", i), func(object client.Object) {
			set := object.(*v1alpha1.ActionSet)
			set.Finalizers = nil
			// Real runs differ in their sources and backups, and the operator stores only once what they have in common.
			set.Spec.Actions[0].Repository = crowdMember("repository", i%crowdRepositories).Name
			set.Spec.Actions[0].Object.Name = crowdMember("data", i%crowdSchedules).Name
			set.Status.Actions[0].Object, set.Status.Actions[0].Backup.ID = set.Spec.Actions[0].Object, randomID()[:12]
			set.Labels[v1alpha1.LabelSchedule], set.Status.Actions[0].RepositoryID = crowdMember("schedule", i%crowdSchedules).Name, ids[i%crowdRepositories]
		})
	})

	// Each Schedule finds a good run, and so adds one that forgets.
	writes, start := countWrites(t), time.Now()
	setOperator(u, 1, farOff)
	for seen := int64(-1); writes.Load() != seen || seen < crowdSchedules; time.Sleep(10 * time.Second) {
		seen = writes.Load()
	}
	fmt.Printf("The operator took the crowd in with %d writes, in about %.0f s.\n", writes.Load(), time.Since(start).Seconds()-10)
	reportIdleWrites(writes)
	reportLateness(t, u)
	testkit.Report(megabytes(t, "VmHWM") < 150,
		"the operator with 10,000 Schedules, 1,000 repositories and 40,000 finished runs: %.0f MB resident, with a peak of %.0f MB; the limit is 150 MB",
		megabytes(t, "VmRSS"), megabytes(t, "VmHWM"))
}

func randomID() string {
	id := make([]byte, 32)
	_, _ = rand.Read(id) // never fails
	return fmt.Sprintf("%x", id)
}

func reportIdleWrites(writes *atomic.Int64) {
	before := writes.Load()
	time.Sleep(2 * time.Minute)
	testkit.Report(writes.Load() == before, "%d writes in two minutes with nothing due; the limit is 0", writes.Load()-before)
}

func TestSpreadOfWeeklyPrunes(t *testing.T) {
	perHour := map[time.Time]int{}
	for range 200 {
		table, err := repostate.Settings{}.Timetable(repostate.Prune, v1alpha1.ShortID(randomID()))
		testkit.Must(t, err)
		perHour[table.Next(time.Now()).Truncate(time.Hour)]++
	}
	most := slices.Max(slices.Collect(maps.Values(perHour)))
	testkit.Report(most <= 8, "of 200 weekly prunes, at most %d share an hour; the limit is 8", most)
}

func reportLateness(t *testing.T, u *cluster.Tenant) {
	runs, err := cluster.API.Watch(t.Context(), &v1alpha1.ActionSetList{}, client.InNamespace(u.Namespace), client.MatchingLabels{v1alpha1.LabelSchedule: "due"}, cluster.FromCache())
	testkit.Must(t, err)
	defer runs.Stop()
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: due}, spec: {schedule: '* * * * *', action: {name: backup, blueprint: volumes, repository: main, object: {kind: PersistentVolumeClaim, name: data-web-0}}}}`)
	var late []float64
	for change := range runs.ResultChan() {
		if now := time.Now(); change.Type == watch.Added {
			late = append(late, now.Sub(now.Truncate(time.Minute)).Seconds())
		}
		if set, ok := change.Object.(*v1alpha1.ActionSet); ok && len(late) == 3 && set.Status.State.Finished() {
			break
		}
	}
	u.Kubectl("delete", "schedule", "due").OK()
	testkit.Report(slices.Max(late) < 1, "a due run starts after %.2f s at worst, of three; the limit is 1 s", slices.Max(late))
}

func removeCrowd(t *testing.T) {
	each(t, crowdNamespaces, func(i int) error {
		var repositories v1alpha1.RepositoryList
		if err := cluster.API.List(context.Background(), &repositories, client.InNamespace(crowdMember("", i).Namespace)); err != nil {
			return err
		}
		for _, repository := range repositories.Items {
			if err := cluster.API.Patch(context.Background(), &repository, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); err != nil {
				return err
			}
		}
		for _, kind := range []client.Object{&v1alpha1.Schedule{}, &v1alpha1.ActionSet{}, &v1alpha1.Repository{}} {
			if err := cluster.API.DeleteAllOf(context.Background(), kind, client.InNamespace(crowdMember("", i).Namespace)); err != nil {
				return err
			}
		}
		return cluster.API.Delete(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: crowdMember("", i).Namespace}})
	})
}
