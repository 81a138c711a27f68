package volume

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// These are the layouts that would take a pod each. test/e2e has the real thing.

func parse(into client.Object, name, text string) client.Object {
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		panic(err)
	}
	into.SetName(name)
	return into
}

func pvc(name, spec string) client.Object {
	return parse(&corev1.PersistentVolumeClaim{}, name, "{spec: {"+spec+"}, status: {phase: Bound}}")
}

func podSpec(pvcs ...string) string {
	var volumes []string
	for _, name := range pvcs {
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", name))
	}
	return "containers: [{name: app}], volumes: [" + strings.Join(volumes, ", ") + "]"
}

func deployment(name, annotations string, pvcs ...string) client.Object {
	return parse(&appsv1.Deployment{}, name, "{metadata: {annotations: {"+annotations+"}}, spec: {template: {spec: {"+podSpec(pvcs...)+"}}}}")
}

func statefulSet(name string) client.Object {
	return parse(&appsv1.StatefulSet{}, name, "{spec: {template: {spec: {containers: [{name: app}]}}, volumeClaimTemplates: [{metadata: {name: data}}]}}")
}

func target(text string, objects ...client.Object) Target {
	ref, _ := v1alpha1.ParseReference(text)
	api := fake.NewClientBuilder().WithObjects(objects...).Build()
	return Target{API: api, Operator: api, Object: ref, RepositoryPVC: "vault"}
}

func TestEachClaimOfANamespaceIsInOneBackup(t *testing.T) {
	members, _, err := target("ns/shop",
		deployment("a", "", "shared", "own"), deployment("b", "belay.dev/option.root: 'true'", "shared", "rest"), deployment("stateless", ""),
		deployment("db", "belay.dev/blueprint: postgres", "tables", "dumps"), deployment("reader", "", "dumps"),
		statefulSet("web"), pvc("data-web-0", ""), pvc("data-web-7", ""), pvc("data-web-old", ""),
		pvc("shared", ""), pvc("own", ""), pvc("rest", ""), pvc("tables", ""), pvc("dumps", ""), pvc("vault", ""),
	).Members(t.Context())
	var got []string
	for _, member := range members {
		got = append(got, fmt.Sprint(member.Object, " ", member.Blueprint, member.Options))
	}
	want := "statefulset/web map[], deployment/a map[], deployment/db postgresmap[], deployment/reader map[], pvc/data-web-old map[], pvc/rest map[root:true]"
	if err != nil || strings.Join(got, ", ") != want {
		t.Error(got, err)
	}
}

func TestWhereAndAsWhomAClaimIsRead(t *testing.T) {
	user := parse(&corev1.Pod{}, "app", "{spec: {nodeName: node-2, securityContext: {runAsUser: 70, fsGroup: 71}, "+podSpec("data")+"}, status: {phase: Running}}")
	for spec, want := range map[string]string{
		"accessModes: [ReadWriteOnce]": "node-2 {70 70 [71 0] <nil> nil} true", "accessModes: [ReadWriteMany]": "node-2 {70 70 [71 0] <nil> nil} true",
		"accessModes: [ReadWriteOncePod]": string(errs.InUse),
	} {
		var work worker.Spec
		var got string
		if err := target("pvc/data", user.DeepCopyObject().(client.Object), pvc("data", spec)).BuildBackupJob(t.Context(), []string{"data"}, &work); err != nil {
			got = string(errs.From(err).Reason)
		} else {
			got = fmt.Sprint(work.Pod.Node, " ", *work.Pod.Identity, work.Files.Sources[0].Live)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestWhichClaimReceivesAPart(t *testing.T) {
	objects := []client.Object{statefulSet("web"), statefulSet("copy"), deployment("one", "", "single"), deployment("two", "", "left", "right")}
	for _, c := range []struct{ object, to, parts, want string }{
		{"sts/web", "", "data-web-0 data-web-1", "data-web-0 data-web-1"},
		{"sts/copy", "", "data-web-0 data-web-1", "data-copy-0 data-copy-1"},
		{"deploy/one", "", "data-web-0", "single"},
		{"deploy/two", "", "data-web-0", string(errs.NoMatch)},
		{"deploy/absent", "", "data-web-0", string(errs.NoMatch)},
		{"sts/web", "new", "data-web-0", "new"},
		{"sts/web", "new", "data-web-0 data-web-1", string(errs.Ambiguous)},
	} {
		restore := Restore{Target: target(c.object, objects...), To: c.to, State: &v1alpha1.VolumeRestore{Source: "statefulset/web"}}
		for name := range strings.FieldsSeq(c.parts) {
			restore.State.Volumes = append(restore.State.Volumes, v1alpha1.Volume{Part: "/data/" + name, Kind: "folder"})
		}
		inventory, _ := workload.Survey(t.Context(), restore.API, "")
		volumes, err := restore.assign(inventory)
		var got []string
		for _, volume := range volumes {
			got = append(got, volume.Claim)
		}
		if err != nil {
			got = []string{string(errs.From(err).Reason)}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestNewVolumesOfOnePodStayTogether(t *testing.T) {
	placed := func(name, node string) client.Object {
		return parse(&corev1.PersistentVolumeClaim{}, name, "{metadata: {annotations: {belay.dev/created-by: this, volume.kubernetes.io/selected-node: "+node+"}}}")
	}
	db := parse(&appsv1.StatefulSet{}, "db", "{spec: {volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]}}")
	restore := Restore{Series: "this", Target: target("sts/db", db, placed("data-db-0", "first"), placed("data-db-1", "second"), pvc("wal-db-1", ""))}
	inventory, _ := workload.Survey(t.Context(), restore.API, "")
	var pod worker.Pod
	if restore.chooseNode(inventory, "wal-db-1", &pod); fmt.Sprint(pod.Node, pod.Avoid) != "second[first]" {
		t.Error(pod.Node, pod.Avoid)
	}
	testkit.Must(t, restore.API.Create(t.Context(), parse(&corev1.Node{}, "first", "metadata: {labels: {topology.kubernetes.io/zone: a, rack: r1, arch: arm}}")))
	pod.Like = &corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{TopologyKey: "rack"}, {TopologyKey: corev1.LabelTopologyZone}}}
	restore.avoidZones(t.Context(), &pod)
	testkit.Equal(t, pod.AvoidLabels, []worker.NodeLabel{{Key: "rack", Value: "r1"}, {Key: corev1.LabelTopologyZone, Value: "a"}})
}

func TestFilesStandInForADumpOnlyIfTheyAreCopied(t *testing.T) {
	for annotation, want := range map[string]string{"true": "", "false": "postgres"} {
		db := parse(&appsv1.Deployment{}, "db", "{metadata: {annotations: {belay.dev/blueprint: postgres}}, spec: {replicas: 0, template: {spec: {"+podSpec("tables")+"}}}}")
		tables := pvc("tables", "")
		tables.SetAnnotations(map[string]string{k8up.AnnotationBackup: annotation})
		if members, _, err := target("ns/shop", db, tables).Members(t.Context()); err != nil || len(members) != 1 || members[0].Blueprint != want {
			t.Error(annotation, members, err)
		}
	}
}

func TestARestoreMountsTheFolderThatThePodHas(t *testing.T) {
	for mount, want := range map[string]string{"subPath: db": "db", "subPathExpr: $(POD)": string(errs.Invalid), "": ""} {
		user := parse(&corev1.Pod{}, "app", `{spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [
			{name: reader, volumeMounts: [{name: data, mountPath: /db/, readOnly: true, `+mount+`}]}, {name: app, volumeMounts: [{name: data, mountPath: /all}]}]}}`)
		var pod worker.Pod
		var got string
		if err := target("pvc/data", user, pvc("data", "")).Mount(t.Context(), Mounting{Paths: map[string]string{"data": "/db"}, AsInPod: true}, &pod); err != nil {
			got = string(errs.From(err).Reason)
		} else {
			got = pod.Mounts[0].SubPath
		}
		if got != want {
			t.Errorf("with %q: got %q, want %q", mount, got, want)
		}
	}
}

func TestOnlyAPlainFalseLeavesAPVCOut(t *testing.T) {
	for value, skipped := range map[string]bool{"false": true, "False": true, "0": true, "no": true, "true": false, "yes": false, "ture": false, "": false} {
		data := pvc("data", "")
		data.SetAnnotations(map[string]string{k8up.AnnotationBackup: value})
		_, _, err := target("pvc/data", data).Divide(t.Context())
		exempt := LeftOut(data.(*corev1.PersistentVolumeClaim)) != ""
		if errs.Is(err, errs.NothingStored) != skipped || exempt != skipped {
			t.Errorf("%q: the backup says %v, and exempt is %t", value, err, exempt)
		}
	}
}

func TestABlueprintStandsInOnlyForTheDatabasesPVCs(t *testing.T) {
	const server, sidecar = "{name: db, image: postgres, volumeMounts: [%s]}", "{name: app, image: shop, volumeMounts: [%s]}"
	apart := fmt.Sprintf(server+", "+sidecar, "{name: data}", "{name: files}")
	together := fmt.Sprintf(server, "{name: data}, {name: files}")
	for name, c := range map[string]struct{ blueprint, containers, annotation, copied, named string }{
		"another container's PVC is copied": {blueprint: "postgres", containers: apart, copied: "pvc/files-db-0"},
		"a server with two PVCs":            {blueprint: "postgres", containers: together, named: "data-db-0, files-db-0"},
		"one of them is asked for":          {blueprint: "postgres", containers: together, annotation: "true", copied: "pvc/files-db-0", named: "data-db-0"},
		"one of them is declined":           {blueprint: "postgres", containers: together, annotation: "false", named: "data-db-0"},
		"no container looks like a server":  {blueprint: "postgres", containers: fmt.Sprintf(sidecar, "{name: data}"), named: "data-db-0, files-db-0"},
		"the user's own Blueprint":          {blueprint: "own", containers: apart, named: "data-db-0, files-db-0"},
	} {
		t.Run(name, func(t *testing.T) {
			db := parse(&appsv1.StatefulSet{}, "db", "{metadata: {annotations: {belay.dev/blueprint: "+c.blueprint+"}}, spec: {replicas: 1, "+
				"template: {spec: {containers: ["+c.containers+"]}}, volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: files}}]}}")
			files := pvc("files-db-0", "")
			files.SetAnnotations(map[string]string{k8up.AnnotationBackup: c.annotation})
			members, _, err := target("ns/shop", db, pvc("data-db-0", ""), files).Members(t.Context())
			testkit.Must(t, err)
			var copied string
			for _, member := range members[1:] {
				copied += member.Object.String()
			}
			_, named, _ := strings.Cut(strings.Join(members[0].Warnings, ""), ": ")
			named, _, _ = strings.Cut(named, ";")
			testkit.Equal(t, []string{copied, named}, []string{c.copied, c.named})
		})
	}
}
