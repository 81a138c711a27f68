package restore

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
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func made(id, source, blueprint string, pvcs ...string) backup.Backup {
	b := backup.Backup{State: backup.Good, Record: "record", Run: backup.Run{
		ID: id, Host: "shop", Source: source, Blueprint: blueprint, StartTime: time.Unix(1, 0),
	}}
	for _, name := range pvcs {
		shape := &backup.PVCShape{StorageClass: "fast", Labels: map[string]string{"volume": name}}
		b.Parts = append(b.Parts, backup.Part{Kind: backup.Directory, Name: backup.VolumePath(name), PVC: shape})
	}
	if len(pvcs) == 0 {
		b.Parts = []backup.Part{{Kind: backup.Stream, Name: "stream"}}
	}
	return b
}

// shop is the backup of a namespace. Its StatefulSet maria has a dump in place of its files.
func shop(more ...backup.Backup) backup.Catalogue {
	maria := made("maria", "statefulset/maria", "volumes", "maria-0")
	maria.Parts[0].Dump = &backup.Dump{Engine: "mysql", Workload: "statefulset/maria"}
	pg := made("postgres", "statefulset/pg", "postgres")
	pg.Options = map[string]string{"host": "db.example.com", "image": "pg"}
	web := made("website", "deployment/web", "volumes", "html", "logs")
	members := slices.Concat(more, []backup.Backup{pg, maria, web, made("objects", "objects/shop", "belay-objects")})
	whole := made("whole", "namespace/shop", "")
	for _, member := range members {
		whole.Members = append(whole.Members, member.ID)
	}
	return backup.Catalogue{Backups: append(members, whole)}
}

func factsFor(t *testing.T, catalogue backup.Catalogue, spec string, live ...client.Object) *Facts {
	t.Helper()
	request := Request{Spec: &v1alpha1.RestoreSpec{Repository: "main", Source: "namespace/shop"}, Namespace: "shop"}
	testkit.Must(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), request.Spec))
	from, _, err := Choose(catalogue, request.Source(), request.Spec, request.ServerSettings())
	testkit.Must(t, err)
	api := fake.NewClientBuilder().WithScheme(scheme.Scheme()).WithObjects(live...).Build()
	record := func(b backup.Backup) (backup.Record, error) { return backup.Record{Options: b.Options}, nil }
	facts, err := Gather(t.Context(), Sources{Blueprints: api, Target: api, Record: record}, request, catalogue, from)
	testkit.Must(t, err)
	return facts
}

func mustMake(t *testing.T, facts *Facts) *Plan {
	t.Helper()
	plan, err := Make(facts)
	testkit.Must(t, err)
	return plan
}

func outline(plan *Plan) string {
	var steps []string
	for _, call := range plan.Actions {
		steps = append(steps, fmt.Sprint(call.Stage, ":", call.Source(), strings.TrimSuffix("+"+call.Options["stage"]+call.Options["load"], "+")))
	}
	return strings.Join(steps, " ")
}

func TestOrderAndChoice(t *testing.T) {
	const create, finish = "0:objects/shop+create ", " 4:objects/shop+finish"
	for spec, want := range map[string]string{
		"": create + "1:statefulset/maria+false 1:deployment/web 2:objects/shop+serve 3:statefulset/pg 3:statefulset/maria+only" + finish,

		"include: [deploy/web]":                        create + "1:deployment/web" + finish,
		"include: [pvc/logs]":                          create + "1:pvc/logs" + finish,
		"include: ['volume in (html,logs)']":           create + "1:deployment/web" + finish,
		"exclude: [statefulsets, volume=logs]":         create + "1:pvc/html" + finish,
		"include: [ConfigMap]":                         "0:objects/shop",
		"include: [deployment], skipObjects: true":     "1:deployment/web",
		"source: objects/shop":                         "0:objects/shop",
		"source: pvc/logs":                             "0:pvc/logs",
		"dryRun: true":                                 "0:objects/shop",
		"source: deployment/web, dryRun: true":         "",
		"include: [deploy/web], to: namespace/staging": "0:objects/staging+create 1:deployment/web 4:objects/staging+finish",
	} {
		t.Run(spec, func(t *testing.T) { testkit.Equal(t, outline(mustMake(t, factsFor(t, shop(), spec))), want) })
	}
}

func TestAChoiceWithNoEffectIsRefused(t *testing.T) {
	for spec, reason := range map[string]errs.Reason{
		"to: pvc/other":                              errs.Invalid,
		"to: nonsense/":                              errs.Invalid,
		"options: {database: shop}":                  errs.Invalid,
		"options: {colour: red}":                     errs.Invalid,
		"options: {allow: everything}":               errs.Invalid,
		"include: [/var/www]":                        errs.Invalid,
		"patches: [{target: Secret, patch: text}]":   errs.Invalid,
		"skipObjects: true, include: [sts/nosuch]":   errs.NoMatch,
		"source: objects/shop, delete: true":         errs.Invalid,
		"source: pvc/logs, skipObjects: true":        errs.Invalid,
		"source: pvc/logs, exclude: [Secret]":        errs.Invalid,
		"source: pvc/logs, storageClasses: {a: b}":   errs.NoMatch,
		"source: statefulset/pg":                     errs.NotFound,
		"source: deployment/web, blueprint: missing": errs.NotFound,

		"skipObjects: true, include: [deploy], patches: [{target: Secret, patch: '{}'}]": errs.Invalid,
	} {
		t.Run(spec, func(t *testing.T) {
			facts := &Facts{Request: Request{Spec: &v1alpha1.RestoreSpec{RestoreOptions: v1alpha1.RestoreOptions{To: "nonsense/"}}}}
			if spec != "to: nonsense/" { // which Gather refuses too
				facts = factsFor(t, shop(), spec)
			}
			_, err := Make(facts)
			testkit.Because(t, err, reason)
		})
	}
}

func TestTooManyMembersAreRefused(t *testing.T) {
	var many []backup.Backup
	for i := range 200 {
		many = append(many, made(fmt.Sprint("id", i), fmt.Sprint("pvc/v", i), "volumes", fmt.Sprint("v", i)))
	}
	_, err := Make(factsFor(t, shop(many...), ""))
	testkit.Because(t, err, errs.Invalid, "--exclude")
	mustMake(t, factsFor(t, shop(many...), "exclude: [pvc/v1*]"))
	mustMake(t, factsFor(t, shop(many...), "include: [pvc/v1*]"))
}

func pvc(name, volume string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: volume}}
	claim.Namespace, claim.Name = "shop", name
	return claim
}

func TestConsentAndReadingBack(t *testing.T) {
	user := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	user.Namespace, user.Name = "shop", "user"
	user.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "logs"},
	}}}
	for name, c := range map[string]struct {
		spec             string
		live             []client.Object
		refused, readsUp bool
	}{
		"nothing exists":               {"include: [deploy]", nil, false, false},
		"the PVC has no volume":        {"include: [deploy]", []client.Object{pvc("logs", "")}, false, false},
		"a namespace's PVC has one":    {"include: [deploy]", []client.Object{pvc("logs", "pv")}, true, true},
		"with overwrite":               {"include: [deploy], overwrite: true", []client.Object{pvc("logs", "pv")}, false, true},
		"one unused PVC":               {"source: pvc/logs", []client.Object{pvc("logs", "pv")}, false, true},
		"one PVC in use":               {"source: pvc/logs", []client.Object{pvc("logs", "pv"), user}, true, true},
		"chosen files of a PVC in use": {"source: pvc/logs, include: [/a]", []client.Object{pvc("logs", "pv"), user}, false, true},
		"another PVC":                  {"source: pvc/logs, to: pvc/copy", []client.Object{pvc("logs", "pv"), user}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			facts := factsFor(t, shop(), c.spec, c.live...)
			plan := mustMake(t, facts)
			volumes := plan.Actions[len(plan.Actions)/2]
			testkit.Equal(t, []bool{errs.Is(plan.Consent(facts.Spec), errs.NotEmpty), !volumes.Restore.SkipVerify}, []bool{c.refused, c.readsUp})
		})
	}
}

func TestACopyNeverWritesToTheOriginalsServer(t *testing.T) {
	for spec, want := range map[string]string{"": "db.example.com", "to: namespace/staging": ""} {
		plan := mustMake(t, factsFor(t, shop(), "include: [sts/pg], "+spec))
		testkit.Equal(t, plan.Actions[2].Options["host"], want)
	}
}

func TestRetryTakesUpWhatIsLeft(t *testing.T) {
	facts := factsFor(t, shop(), "")
	earlier := v1alpha1.ActionSet{Spec: mustMake(t, facts).SetSpec(facts.Spec)}
	for i, call := range earlier.Spec.Actions {
		was := v1alpha1.ActionStatus{Call: int32(i), State: v1alpha1.StatePending}
		switch {
		case call.Source() == "deployment/web":
			was.State, was.TargetWritten = v1alpha1.StateFailed, true
		case call.Stage <= stageVolumes:
			was.State = v1alpha1.StateComplete
		}
		earlier.Status.Actions = append(earlier.Status.Actions, was)
	}
	facts = factsFor(t, shop(), "", pvc("html", "pv"))
	facts.Earlier = []v1alpha1.ActionSet{earlier}
	plan := mustMake(t, facts)
	testkit.Equal(t, outline(plan),
		"0:objects/shop+create 1:deployment/web 2:objects/shop+serve 3:statefulset/pg 3:statefulset/maria+only 4:objects/shop+finish")
	testkit.Must(t, plan.Consent(facts.Spec))
	testkit.Equal(t, []bool{plan.Actions[1].Restore.Overwrite, plan.Actions[3].Restore.Overwrite}, []bool{true, false})
}

func TestClientsWithRestoredVolumesWaitForAllTheData(t *testing.T) {
	mounting := func(claim string) corev1.PodTemplateSpec {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "data", VolumeSource: source}}}}
	}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }
	live := []client.Object{
		pvc("html", "a"), pvc("maria-0", "b"),
		&appsv1.Deployment{ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Template: mounting("html")}},
		&appsv1.Deployment{ObjectMeta: named("off"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(0)), Template: mounting("html")}},
		&appsv1.Deployment{ObjectMeta: named("other"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(1)), Template: mounting("cache")}},
		&appsv1.StatefulSet{ObjectMeta: named("maria"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(1)), Template: mounting("maria-0")}},
	}
	for spec, want := range map[string]string{"overwrite: true": "deployment/web", "overwrite: true, include: [deploy/web]": ""} {
		testkit.Equal(t, mustMake(t, factsFor(t, shop(), spec, live...)).Actions[0].Options["held"], want)
	}
}
