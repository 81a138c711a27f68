package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/testkit"
)

// readiness is the status and the reason of the condition Ready.
func readiness(status v1alpha1.ScheduleStatus) string {
	summary, _, _ := strings.Cut(ready(status), ":")
	return summary
}

func (w *world) add(object client.Object, text string) {
	w.Helper()
	testkit.Must(w, yaml.UnmarshalStrict([]byte("{"+text+"}"), object))
	object.SetNamespace(w.Namespace)
	testkit.Must(w, api.Create(w.Context(), object))
}

const (
	yearly    = "schedule: '@every 8760h', "
	oneAction = "actions: {backup: {phases: [{name: p, func: Task, args: {command: [date]}}]}}"
)

func TestAScheduleThatCannotRunIsNotReadyUntilItIsCured(t *testing.T) {
	directory := t.TempDir() + "/data"
	for name, c := range map[string]struct {
		action, reason string
		cure           func(*world)
	}{
		"Repository": {"repository: other", "NotFound", func(w *world) { w.namedRepository("other") }},
		"Blueprint":  {"blueprint: own", "NotFound", func(w *world) { w.add(&v1alpha1.Blueprint{}, "metadata: {name: own}, "+oneAction) }},
		"action":     {"name: bakcup", "Invalid", func(w *world) { w.edit("s", "action: {name: backup}") }},
		"Secret":     {"secrets: {a: {name: key}}", "NotFound", func(w *world) { w.add(&corev1.Secret{}, "metadata: {name: key}") }},
		"ConfigMap":  {"configMaps: {a: {name: conf}}", "NotFound", func(w *world) { w.add(&corev1.ConfigMap{}, "metadata: {name: conf}") }},
		"Profile": {"profile: {name: s3}", "NotFound", func(w *world) {
			w.add(&v1alpha1.Profile{}, "metadata: {name: s3}, location: {type: s3Compliant, bucket: b}, credential: {type: secret, secret: {name: key}}")
			testkit.Equal(w, readiness(w.settle("s")), "False NotFound")
			w.add(&corev1.Secret{}, "metadata: {name: key}")
		}},
		"a database's Secret": {"blueprint: postgres, object: null, options: {secret: key}", "NotFound", func(w *world) {
			w.add(&corev1.Secret{}, "metadata: {name: key}, data: {pass: eA==}")
			testkit.Equal(w, readiness(w.settle("s")), "False MissingKey")
			w.edit("s", "action: {options: {secret: key, secretKey: pass}}")
		}},
		"a database's tls":  {"blueprint: redis, object: null, options: {tls: maybe}", "Invalid", func(w *world) { w.edit("s", "action: {options: {tls: require}}") }},
		"a database's port": {"blueprint: redis, object: null, options: {port: abc}", "Invalid", func(w *world) { w.edit("s", "action: {options: {port: '7000'}}") }},
		"folder":            {"object: {kind: Path, name: " + directory + "}", "SourceMissing", func(w *world) { testkit.Write(w, directory+"/file", "") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			testkit.Equal(t, readiness(w.create("s", yearly+"action: {"+c.action+"}")), "False "+c.reason)
			before := w.Writes
			w.after(time.Hour)
			testkit.Equal(t, w.Writes, before)
			c.cure(w)
			testkit.Equal(t, readiness(w.settle("s")), "True Scheduled")
		})
	}
}

func TestAScheduleFollowsItsRepository(t *testing.T) {
	w := newWorld(t)
	w.create("s", "schedule: '@hourly', maxAge: 100d")
	w.repository(metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "WrongPassword"})
	testkit.Equal(t, readiness(w.settle("s")), "False RepositoryNotReady")
	t.Log("a run that is due still starts, since it tries the repository again")
	w.after(time.Hour)
	testkit.Equal(t, w.underWay(), []string{"backup"})
	w.repository()
	testkit.Equal(t, readiness(w.settle("s")), "True Running")
}

// tenant runs the controller as in a cluster. The embedded API server has no RBAC, accounts or workloads, so it answers for those.
type tenant struct {
	*world
	controller controller
	// faults has the error for reading each kind.
	faults   map[string]error
	requests int
}

func newTenant(t *testing.T) *tenant {
	u := &tenant{world: newWorld(t), faults: map[string]error{}}
	u.add(&corev1.Secret{}, "metadata: {name: main}, stringData: {password: x}")
	u.add(&v1alpha1.Schedule{}, "metadata: {name: s}, spec: {"+yearly+"action: {name: backup, blueprint: volumes, repository: main, object: {kind: StatefulSet, name: db}}}")
	u.restart()
	return u
}

func (u *tenant) restart() {
	counted := interceptor.NewClient(api, interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
		u.requests++
		kind := into.GetObjectKind().GroupVersionKind().Kind + strings.TrimPrefix(fmt.Sprintf("%T", into), "*v1.")
		if kind = strings.TrimSuffix(kind, "*unstructured.Unstructured"); u.faults[kind] != nil || kind == "ServiceAccount" || kind == "StatefulSet" {
			return u.faults[kind]
		}
		return c.Get(ctx, key, into)
	}})
	u.controller = controller{Env: u.Env(), queue: runqueue.New(0), calls: &webhookCalls{}, checked: newCheckTimes()}
	u.controller.Sessions = func(account.Account) (account.Session, error) { return account.Session{Client: counted}, nil }
}

func (u *tenant) after(d time.Duration) string {
	u.Helper()
	u.Clock.Step(d)
	u.Settle(loop.Request(u.Namespace, "s"), u.controller.reconciler)
	return readiness(u.get("s").Status)
}

func TestAScheduleInAClusterIsCheckedAsItsAccount(t *testing.T) {
	u := newTenant(t)
	missing := apierrors.NewNotFound(schema.GroupResource{}, "")
	u.faults = map[string]error{"ConfigMap": apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")), "ServiceAccount": missing, "StatefulSet": missing}
	testkit.Equal(t, u.after(0), "False NotEnabled")
	delete(u.faults, "ConfigMap")
	testkit.Equal(t, u.after(shortestPoll), "False NotEnabled")
	delete(u.faults, "ServiceAccount")
	testkit.Equal(t, u.after(shortestPoll), "False NotFound")
	t.Log("a read that fails changes no verdict")
	u.faults["StatefulSet"] = errors.New("the API server is busy")
	testkit.Equal(t, u.after(shortestPoll), "False NotFound")
	delete(u.faults, "StatefulSet")
	testkit.Equal(t, u.after(shortestPoll), "True Scheduled")

	t.Log("once it is settled it makes neither requests nor writes, also after a restart")
	requests, writes := u.requests, u.Writes
	u.after(100 * day)
	u.restart()
	u.after(100 * day)
	testkit.Equal(t, []int{u.requests, u.Writes}, []int{requests, writes})

	t.Log("it is checked again before it is due")
	testkit.Must(t, api.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: "main"}}))
	testkit.Equal(t, u.after(u.get("s").Status.NextRun.Sub(u.Clock.Now())-checkAhead), "False NotFound")
	testkit.Equal(t, len(u.sets()), 0)
}

func TestAScheduleGoesByTheBackupsThatAreLeft(t *testing.T) {
	w := newWorld(t)
	w.create("s", "schedule: '@daily'")
	var made []v1alpha1.ListedBackup
	for _, id := range []string{"first", "second", "third"} {
		w.after(day)
		w.end("s", v1alpha1.StateComplete, v1alpha1.ActionStatus{State: v1alpha1.StateComplete, Backup: &v1alpha1.BackupSummary{ID: id}})
		made = append(made, v1alpha1.ListedBackup{ID: id, Source: "/", Schedule: "s", State: "good", Time: metav1.NewMicroTime(w.Clock.Now())})
	}
	list := func(backups ...v1alpha1.ListedBackup) v1alpha1.ScheduleStatus {
		var repository v1alpha1.Repository
		testkit.Must(t, api.Get(t.Context(), client.ObjectKey{Namespace: w.Namespace, Name: "main"}, &repository))
		w.Clock.Step(time.Minute)
		repository.Status.Listing = &v1alpha1.Listing{Time: metav1.NewMicroTime(w.Clock.Now()), Backups: backups}
		testkit.Must(t, api.Status().Update(t.Context(), &repository))
		return w.settle("s")
	}
	for i, want := range []string{"False Overdue", "True Scheduled", "True Scheduled"} {
		status := list(made[i])
		testkit.Equal(t, []string{readiness(status), status.LastGoodBackup.ID}, []string{want, made[i].ID})
	}
	status := list()
	testkit.Equal(t, []any{readiness(status), status.LastGoodBackup == nil}, []any{"False BackupLost", true})
	w.after(day)
	status = w.end("s", v1alpha1.StateComplete, v1alpha1.ActionStatus{State: v1alpha1.StateComplete, Backup: &v1alpha1.BackupSummary{ID: "fourth"}})
	testkit.Equal(t, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), true)
}

func TestManySchedulesThatCannotRunShareOneRateOfChecks(t *testing.T) {
	checked := newCheckTimes()
	for i := range 10_000 {
		checked.poll(client.ObjectKey{Name: fmt.Sprint(i)}, true)
	}
	testkit.Equal(t, checked.poll(client.ObjectKey{Name: "0"}, false), 9_999*pollSpacing)
}
