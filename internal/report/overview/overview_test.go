package overview_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
)

var now = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func ago(hours int) string {
	return now.Add(-time.Duration(hours) * time.Hour).Format(metav1.RFC3339Micro)
}

func parse[T any, P interface {
	*T
	client.Object
}](text string) client.Object {
	object := P(new(T))
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), object); err != nil {
		panic(fmt.Sprint(err, text))
	}
	object.SetNamespace("shop")
	object.SetCreationTimestamp(metav1.NewTime(now.Add(-time.Minute)))
	return object
}

// run has ended, and is named by its age in hours.
func run(hours int, state, call string, actions ...string) client.Object {
	for i := range actions {
		actions[i] = "{" + actions[i] + "}"
	}
	failure := map[string]string{"failed": "error: {reason: CommandFailed, message: it broke},"}[state]
	return parse[v1alpha1.ActionSet](fmt.Sprintf("metadata: {name: h%d}, spec: {actions: [{%s}]}, status: {state: %s, %s startTime: '%s', endTime: '%[5]s', actions: [%s]}", hours, call, state, failure, ago(hours), strings.Join(actions, ", ")))
}

const backupOf = "name: backup, blueprint: volumes, repository: main, object: "

func good(hours int, object string, more ...string) client.Object {
	return run(hours, "complete", backupOf+object+", "+strings.Join(more, ", "), fmt.Sprintf("state: complete, backup: {id: b%d}", hours))
}

func bad(hours int, object string) client.Object {
	return run(hours, "failed", backupOf+object, "state: failed")
}

// drill is one of the backup b9.
func drill(hours int, state string) client.Object {
	return run(hours, state, "name: verify, drill: true, blueprint: files, repository: main", "state: "+state+", restored: {id: b9}")
}

func schedule(object, spec, status string) client.Object {
	return parse[v1alpha1.Schedule](fmt.Sprintf("metadata: {name: s}, spec: {action: {%s}, %s}, status: {%s}", backupOf+object, spec, status))
}

func condition(name, status, reason string) string {
	return fmt.Sprintf("conditions: [{type: %s, status: '%s', reason: %s}]", name, status, reason)
}

func build(t *testing.T, objects ...client.Object) overview.Overview {
	if !slices.ContainsFunc(objects, func(o client.Object) bool { return o.GetName() == "main" }) {
		objects = append(objects, parse[v1alpha1.Repository]("metadata: {name: main}"))
	}
	in, err := overview.Read(t.Context(), fake.NewClientBuilder().WithScheme(scheme.Scheme()).WithObjects(objects...).Build(), overview.Scope{Cluster: true})
	testkit.Must(t, err)
	return overview.Build(in, now)
}

func describe(seen overview.Overview) string {
	var lines []string
	for _, app := range seen.Applications {
		line := app.Name + " none"
		if saved := app.LastBackup; saved != nil {
			line = app.Name + " " + overview.Relative(saved.Time, now) + map[bool]string{true: " suspect"}[saved.Suspect]
		}
		if app.LastDrill != nil {
			line += fmt.Sprint(" drilled:", app.LastDrill.Passed)
		}
		lines = append(lines, strings.TrimSpace(line+" "+overview.Relative(app.NextRun, now)))
	}
	for _, p := range seen.Problems {
		lines = append(lines, p.Severity+" "+p.Object()+" "+p.Reason)
	}
	return strings.Join(lines, "; ")
}

func TestOverview(t *testing.T) {
	const db, web, whole = "{kind: StatefulSet, name: db}", "{kind: Deployment, name: web}", "{kind: Namespace, name: shop}"
	const dump, artifact = "name: backup, blueprint: own, object: " + db, "artifacts: {dump: {keyValue: {path: a}}}"
	module := func(status string) client.Object {
		return parse[v1alpha1.Module]("metadata: {name: app}, status: {inventory: [{apiVersion: apps/v1, kind: StatefulSet, name: db}, {apiVersion: apps/v1, kind: Deployment, name: web}], " + status + "}")
	}
	member := func(object, id string) string {
		return "member: {}, state: complete, object: " + object + ", backup: {id: " + id + "}"
	}
	forget := func(id string) client.Object {
		return run(4, "complete", "name: forget, blueprint: belay-maintenance, repository: main, options: {backup: "+id+"}", "state: complete")
	}
	restore := func(state, status string, hours int) client.Object {
		condition := fmt.Sprintf("{type: Succeeded, status: '%s', reason: NoMatch, lastTransitionTime: '%s'}", status, ago(hours))
		return parse[v1alpha1.Restore](fmt.Sprintf("metadata: {name: back}, status: {state: %s, conditions: [%s]}", state, condition))
	}
	elsewhere, sweep, abandoned := good(5, web), run(5, "complete", "name: forget, blueprint: belay-maintenance, repository: main"), run(40, "running", backupOf+db)
	elsewhere.(*v1alpha1.ActionSet).Spec.Actions[0].Repository = "gone"
	sweep.SetLabels(map[string]string{v1alpha1.LabelSchedule: "s"})
	abandoned.(*v1alpha1.ActionSet).Status.Deadline = new(metav1.NewMicroTime(now.Add(-time.Hour)))
	held := run(90, "failed", "name: restore, blueprint: volumes, repository: main, object: "+db, "state: failed, targetWritten: true")
	held.(*v1alpha1.ActionSet).Status.Gates = []string{"target"}

	for name, c := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"a failure is no backup, and stays a problem": {[]client.Object{good(40, db), bad(30, db)}, "statefulset/db 40h ago; Warning actionset/h30 CommandFailed"},
		"a success ends that":                         {[]client.Object{bad(9, db), good(5, db)}, "statefulset/db 5h ago"},
		"a slip of the keyboard expires":              {[]client.Object{bad(30, db), bad(5, web)}, "Warning actionset/h5 CommandFailed"},
		"a failed state is not the last good backup":  {[]client.Object{good(9, db), good(5, db, "purpose: failed-state")}, "statefulset/db 9h ago"},
		"nor is one that was forgotten":               {[]client.Object{good(9, db), good(5, db), forget("b5")}, "statefulset/db 9h ago"},
		"nor one whose artifacts were deleted": {[]client.Object{
			run(5, "complete", dump, "state: complete, "+artifact), run(4, "complete", "name: delete, blueprint: own, "+artifact, "state: complete"),
		}, "statefulset/db none"},
		"nor a run that stored nothing": {[]client.Object{run(5, "complete", backupOf+db, "state: complete")}, ""},
		"artifacts stand for a record":  {[]client.Object{run(5, "complete", dump, "state: complete, "+artifact)}, "statefulset/db 5h ago"},
		"damage makes it suspect": {[]client.Object{good(5, db), parse[v1alpha1.Repository]("metadata: {name: main}, status: {" + condition("Damaged", "True", "Found") + "}")},
			"statefulset/db 5h ago suspect; Error repository/main Found"},
		"so does another repository under the name": {[]client.Object{
			run(9, "complete", backupOf+db, "state: complete, repositoryID: old, backup: {id: b9}"), run(5, "complete", backupOf+web, "state: complete, repositoryID: new, backup: {id: b5}"),
			parse[v1alpha1.Repository]("metadata: {name: main}, status: {id: new}"),
		}, "deployment/web 5h ago; statefulset/db 9h ago suspect"},
		"so does the loss of its Repository, whatever the other sources have": {[]client.Object{module("manifestState: Ready"), good(9, db), elsewhere}, "module/app 5h ago suspect"},
		"retention may have taken what came before a forgotten one":           {[]client.Object{good(9, db), good(6, db), sweep, forget("b6")}, "statefulset/db none"},
		"a run past its deadline has no operator":                             {[]client.Object{abandoned}, "Error actionset/h40 NoOperator"},
		"two databases are two applications":                                  {[]client.Object{good(9, "null", "options: {port: '1'}"), good(5, "null", "options: {port: '2'}")}, "blueprint/volumes,port=1 9h ago; blueprint/volumes,port=2 5h ago"},
		"a drill belongs to its backup":                                       {[]client.Object{good(9, db), drill(5, "failed")}, "statefulset/db 9h ago drilled:false; Error actionset/h5 DrillFailed"},
		"and one that passes ends a failure":                                  {[]client.Object{good(9, db), drill(5, "failed"), drill(4, "complete")}, "statefulset/db 9h ago drilled:true"},
		"a Restore that fails before it has an ActionSet":                     {[]client.Object{restore("failed", "False", 5)}, "Warning restore/back NoMatch"},
		"which expires":               {[]client.Object{restore("failed", "False", 30)}, ""},
		"a Restore that cannot start": {[]client.Object{restore("pending", "Unknown", 30)}, "Warning restore/back NoMatch"},
		"a held target never expires": {[]client.Object{held}, "Error actionset/h90 HalfWritten"},

		"a Module is as old as its oldest source": {[]client.Object{module("manifestState: Ready"), good(9, db), good(5, web)}, "module/app 9h ago"},
		"and has none while one has none":         {[]client.Object{module("manifestState: Ready"), good(9, db), schedule(web, "", "nextRun: '"+ago(-5)+"'")}, "module/app none in 5h"},
		"its namespace's backup counts": {[]client.Object{
			module("manifestState: Ready"), run(5, "complete", backupOf+whole, member(db, "m1"), member("{kind: Objects, name: shop}", "m2")), schedule(whole, "", "nextRun: '"+ago(-5)+"'"),
		}, "module/app 5h ago in 5h; namespace/shop 5h ago in 5h"},
		"a namespace needs every member": {[]client.Object{run(5, "failed", backupOf+whole, member(db, "m1"), "member: {}, state: failed, object: "+web)}, "Warning actionset/h5 CommandFailed"},
		"its two states are two problems, the worse first": {[]client.Object{module("manifestState: Deleting, moduleState: Error, " + condition("Ready", "Unknown", "WaitingForUser"))},
			"module/app none; Error module/app Error; Warning module/app WaitingForUser"},
		"work is no problem":              {[]client.Object{module("manifestState: Processing, moduleState: Processing")}, "module/app none"},
		"the clock tells a dead operator": {[]client.Object{schedule(db, "", "nextRun: '"+ago(5)+"', "+condition("Ready", "True", "Scheduled"))}, "statefulset/db none 5h ago; Error schedule/s NoOperator"},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, describe(build(t, c.objects...)), c.want) })
	}
}

func TestClaimsThatNoScheduleCovers(t *testing.T) {
	pvc := func(name, annotations string) client.Object {
		return parse[corev1.PersistentVolumeClaim]("metadata: {name: " + name + ", annotations: {" + annotations + "}}")
	}
	for _, c := range []struct{ object, spec, want string }{
		{"{kind: StatefulSet, name: other}", "", "cache! data-db-0 store! uploads"},
		{"{kind: StatefulSet, name: db}", "", "cache! store! uploads"},
		{"{kind: pvc, name: uploads}", "", "cache! data-db-0 store!"},
		{"{kind: pvc, name: cache}", "", "cache! data-db-0 store! uploads"},
		{"{kind: Namespace, name: shop}", "", "cache! store!"},
		{"{kind: Namespace, name: shop}", "suspend: true", "cache! data-db-0 store! uploads"},
		{"{kind: Namespace, name: other}", "", "cache! data-db-0 store! uploads"},
	} {
		var names []string
		for _, uncovered := range build(t,
			pvc("data-db-0", ""), pvc("uploads", ""), pvc("cache", "k8up.io/backup: 'false'"), pvc("store", ""), schedule(c.object, c.spec, ""),
			parse[appsv1.StatefulSet]("metadata: {name: db}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}"),
			parse[v1alpha1.Repository]("metadata: {name: main}, spec: {url: 'claim:store/restic'}"),
		).Uncovered {
			names = append(names, uncovered.Name+map[bool]string{true: "!"}[uncovered.Exempt])
		}
		testkit.Equal(t, c.object+c.spec+strings.Join(names, " "), c.object+c.spec+c.want)
	}
}
