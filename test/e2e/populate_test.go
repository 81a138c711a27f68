//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const namesSeed = "dataSourceRef: {apiGroup: belay.dev, kind: Restore, name: seed}"

// seed is the Restore that the PVCs of these tests name.
func seed(spec string) string {
	return "{apiVersion: belay.dev/v1alpha1, kind: Restore, metadata: {name: seed}, spec: {repository: main, " + spec + "}}"
}

func claimOf(name, class string, more ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], "+
		"storageClassName: %s, resources: {requests: {storage: 64Mi}}, %s}}", name, class, strings.Join(more, ", "))
}

// seededSet is a StatefulSet whose pods note what they find on their volumes when they start.
func seededSet(class string, replicas int, claim string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: %d, podManagementPolicy: Parallel,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1,
    securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}],
    containers: [{name: app, image: $SHELL_IMAGE, %s, volumeMounts: [{name: data, mountPath: /data}],
      command: [sh, -c, 'cat /data/note >/dev/shm/new; mv /dev/shm/new /dev/shm/found; trap exit TERM; sleep 100000 & wait']}]}},
  volumeClaimTemplates: [{metadata: {name: data},
    spec: {accessModes: [ReadWriteOnce], storageClassName: %s, resources: {requests: {storage: 64Mi}}, %s}}]}}`, replicas, cluster.Hardened, class, claim)
}

func foundAtStart(u *cluster.Tenant, pod string) string {
	u.T.Helper()
	u.AwaitReady(pod)
	return strings.TrimSpace(u.Sh(pod, "until [ -e /dev/shm/found ]; do sleep 0.1; done; cat /dev/shm/found"))
}

// immediateClass creates a StorageClass of the lab's driver that waits for no pod.
func immediateClass(u *cluster.Tenant) string {
	driver := u.Kubectl("get", "storageclass", cluster.DiskClass, "-o", "jsonpath={.provisioner}").OK().Out
	u.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAMESPACE}, provisioner: " + driver + ", volumeBindingMode: Immediate}")
	u.T.Cleanup(func() { u.Kubectl("delete", "storageclass", u.Namespace) })
	return u.Namespace
}

// backUpNote leaves a backup of data-web-0 with a note in it, and neither the workload nor its PVC.
func backUpNote(u *cluster.Tenant, url, note string) {
	u.T.Helper()
	u.AddRepository(url)
	u.Apply(seededSet(cluster.DiskClass, 1, ""))
	u.AwaitReady("web-0")
	u.Sh("web-0", "head -c 3000000 /dev/urandom >/data/blob; echo "+note+" >/data/note")
	u.Belay("backup", "sts/web", "-r", "main", "--name", "first", "--option", "snapshot=never").OK()
	u.Kubectl("delete", "sts/web", "pvc/data-web-0").OK()
}

func awaitSeed(u *cluster.Tenant, what string, holds func(v1alpha1.RestoreStatus) bool) v1alpha1.RestoreStatus {
	u.T.Helper()
	var restore v1alpha1.Restore
	defer func() {
		if u.T.Failed() {
			u.T.Log(u.Kubectl("get", "restores", "-o", "jsonpath={.items[*].status}").Out)
		}
	}()
	testkit.Eventually(u.T, "the Restore "+what, func() bool {
		restore = v1alpha1.Restore{}
		return u.Get("seed", &restore) && holds(restore.Status)
	})
	return restore.Status
}

// awaitFill waits until the Restore's status and an Event on a PVC give a reason, and returns the message.
func awaitFill[R ~string](u *cluster.Tenant, pvc string, reason R) (message string) {
	u.T.Helper()
	awaitSeed(u, "shows "+string(reason)+" for "+pvc, func(s v1alpha1.RestoreStatus) bool {
		return slices.ContainsFunc(s.Volumes, func(fill v1alpha1.Fill) bool {
			message = fill.Message
			return fill.Claim == pvc && fill.Reason == string(reason)
		})
	})
	testkit.Eventually(u.T, pvc+" has the Event "+string(reason), func() bool {
		return u.Kubectl("get", "events", "--field-selector", "involvedObject.name="+pvc+",reason="+string(reason), "-o", "name").OK().Out != ""
	})
	u.T.Log(pvc, reason, message)
	return message
}

// takeAdvice runs the command of a program that a message advises.
func takeAdvice(u *cluster.Tenant, program, message string) {
	u.T.Helper()
	command := regexp.MustCompile("`" + program + " ([^`]+)`").FindStringSubmatch(message)
	if command == nil {
		u.T.Fatalf("no %s command in %q", program, message)
	}
	map[string]func(...string) testkit.Result{"kubectl": u.Kubectl, "belay": u.Belay}[program](strings.Fields(command[1])...).OK()
}

func TestFillReplicasInAnyOrder(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(u.Namespace))
	web, restore := seededSet("lab-disk-pinned", 2, namesSeed), seed("source: statefulset/web")
	pods, pvcs := []string{"web-0", "web-1"}, []string{"data-web-0", "data-web-1"}
	backUp := func(version string) {
		for _, pod := range pods {
			u.Sh(pod, "echo "+pod+version+" >/data/note")
		}
		u.Belay("backup", "sts/web", "-r", "main", "--option", "snapshot=never").OK()
	}

	t.Log("the first deployment has no backup, and starts empty only when it is told to")
	u.Apply(restore + "\n---\n" + web)
	for _, pvc := range pvcs {
		message := awaitFill(u, pvc, errs.NoMatch)
		testkit.Equal(t, volumeOf(u, pvc), "")
		takeAdvice(u, "kubectl", message)
	}
	awaitFill(u, "data-web-1", "StartedEmpty")
	testkit.Equal(t, foundAtStart(u, "web-0")+foundAtStart(u, "web-1"), "")
	backUp("a")

	t.Log("everything is lost, and arrives with the workload first and the Secret last")
	secret := u.Kubectl("get", "repository/main", "-o", "jsonpath=secret/{.spec.secretRef.name}").OK().Out
	password := u.Kubectl("get", secret, "-o", "jsonpath={.data}").OK().Out
	u.Kubectl("delete", "sts/web", "pvc/data-web-0", "pvc/data-web-1", "restore/seed", "repository/main").OK()
	u.Apply(web)
	u.Apply(restore)
	awaitFill(u, "data-web-0", "WaitingForDependency")
	u.Apply("{apiVersion: belay.dev/v1alpha1, kind: Repository, metadata: {name: main}, " +
		"spec: {url: '" + cluster.S3.URL(u.Namespace) + "', secretRef: {name: late}}}")
	awaitSeed(u, "names the Secret", func(s v1alpha1.RestoreStatus) bool { return strings.Contains(s.Volumes[0].Message, "late") })
	u.Apply("{apiVersion: v1, kind: Secret, metadata: {name: late}, data: " + password + "}")
	nodes := map[string]bool{}
	for i, name := range pods {
		testkit.Equal(t, foundAtStart(u, name), name+"a")
		var pod corev1.Pod
		var pvc corev1.PersistentVolumeClaim
		u.Get(name, &pod)
		u.Get(pvcs[i], &pvc)
		testkit.Equal(t, pod.Spec.NodeName, pvc.Annotations["volume.kubernetes.io/selected-node"])
		nodes[pod.Spec.NodeName] = true
	}
	testkit.Equal(t, len(nodes), 2)
	wantOnlyVolumes(u, pvcs...)

	t.Log("a Restore that is applied to the running application changes nothing")
	backUp("b")
	u.Sh("web-0", "echo live >/data/note")
	versions := func() string {
		return u.Kubectl("get", "pvc", "-o", "jsonpath={.items[*].metadata.resourceVersion}").OK().Out
	}
	before := versions()
	u.Kubectl("delete", "restore/seed").OK()
	u.Apply(restore + "\n---\n" + web)
	awaitSeed(u, "is complete", func(s v1alpha1.RestoreStatus) bool { return s.State == v1alpha1.StateComplete })
	testkit.Equal(t, versions(), before)

	t.Log("a PVC that is created again gets the latest backup")
	u.Kubectl("scale", "sts/web", "--replicas=1").OK()
	u.Kubectl("delete", "pvc/data-web-1").OK()
	u.Apply(web)
	testkit.Equal(t, foundAtStart(u, "web-1"), "web-1b")
	testkit.Equal(t, u.Sh("web-0", "cat /data/note"), "live\n")
	wantOnlyVolumes(u, pvcs...)
}

func TestFillWaitsForItsPVCAndForAQuota(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Restricted)
	backUpNote(u, cluster.S3.URL(cluster.Shared), "one")
	class := immediateClass(u)
	quota := func(count string) {
		u.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {persistentvolumeclaims: " + count + "}}}")
		u.Kubectl("wait", "quota/q", "--for=jsonpath={.status.hard.persistentvolumeclaims}="+count).OK()
	}
	quota("1")

	t.Log("the Restore has its plan before the PVC arrives")
	u.Apply(seed("source: pvc/data-web-0"))
	u.Kubectl("wait", "restore/seed", `--for=jsonpath={.status.conditions[?(@.type=="Succeeded")].reason}=WaitingForPVC`).OK()
	u.Apply(claimOf("data-web-0", class, namesSeed))
	awaitFill(u, "data-web-0", errs.QuotaExceeded)
	quota("2")
	awaitFill(u, "data-web-0", "Filled")
	testkit.Equal(t, look(u, "data-web-0", "cat /data/note"), "one\n")
	testkit.Equal(t, u.Kubectl("get", "pvc/data-web-0", "-o", "jsonpath={.spec.storageClassName} {.status.capacity.storage}").OK().Out, class+" 64Mi")
	wantOnlyVolumes(u, "data-web-0")

	t.Log("a Restore that no PVC names still creates its own")
	u.Kubectl("delete", "restore/seed", "pvc/data-web-0").OK()
	u.Apply(seed("source: pvc/data-web-0"))
	status := awaitSeed(u, "has ended", func(s v1alpha1.RestoreStatus) bool { return s.State.Finished() })
	testkit.Equal(t, []any{status.State, status.OnCreation}, []any{v1alpha1.StateComplete, false})
}

func TestFillBlockVolume(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	pod := `{apiVersion: v1, kind: Pod, metadata: {name: raw}, spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: disk}}],
  containers: [{name: app, volumeDevices: [{name: d, devicePath: /dev/disk0}], ` + cluster.Idle + `}]}}`
	u.Apply(claimOf("disk", cluster.DiskClass, "volumeMode: Block") + "\n---\n" + pod)
	u.AwaitReady("raw")
	before := u.Sh("raw", "head -c 2000000 /dev/urandom | dd of=/dev/disk0 conv=fsync 2>/dev/null; md5sum /dev/disk0")
	u.Belay("backup", "pvc/disk", "-r", "main").OK()
	u.Kubectl("delete", "pod/raw", "pvc/disk").OK()

	u.Apply(claimOf("disk", cluster.DiskClass, "volumeMode: Block", namesSeed) + "\n---\n" + pod + "\n---\n" + seed("source: pvc/disk"))
	u.AwaitReady("raw")
	testkit.Equal(t, u.Sh("raw", "md5sum /dev/disk0"), before)
	wantOnlyVolumes(u, "disk")
}

func TestFillFromADamagedBackup(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Restricted)
	backUpNote(u, cluster.S3.URL(u.Namespace), "old")
	u.Apply(seed("source: statefulset/web, when: OnCreation") + "\n---\n" + seededSet(cluster.DiskClass, 1, namesSeed))
	testkit.Equal(t, foundAtStart(u, "web-0"), "old")
	u.Sh("web-0", "head -c 9000000 /dev/urandom >/data/blob; echo new >/data/note")
	u.Belay("backup", "sts/web", "-r", "main", "--option", "snapshot=never").OK()
	cluster.S3.Spoil(t, u.Namespace+"/data/")

	u.Kubectl("delete", "sts/web", "pvc/data-web-0").OK()
	u.Apply(seededSet(cluster.DiskClass, 1, namesSeed))
	awaitFill(u, "data-web-0", errs.Damaged)
	testkit.Eventually(t, "the temporary PVC is gone", func() bool { return !strings.Contains(u.Kubectl("get", "pvc").OK().Out, "belay-fill") })
	testkit.Equal(t, volumeOf(u, "data-web-0"), "")
	u.Apply(seed("source: statefulset/web, when: OnCreation, backup: first"))
	testkit.Equal(t, foundAtStart(u, "web-0"), "old")
	wantOnlyVolumes(u, "data-web-0")
}

func TestFillFromADump(t *testing.T) {
	needLabDriver(t)
	t.Parallel()
	for _, c := range []struct {
		name  string
		flags []string
	}{{"in-the-volume", nil}, {"by-itself", []string{"--blueprint", "postgres"}}} {
		t.Run(c.name, func(t *testing.T) {
			u := tenant(t, cluster.Restricted)
			d := databases[0]
			d.app.Class = "lab"
			u.AddRepository(cluster.S3.URL(cluster.Shared))
			u.Deploy(d.app)
			u.Sh("pg-0", d.prelude+"\necho 'CREATE TABLE t AS SELECT 42 AS n' | q")
			u.Belay(append([]string{"backup", "sts/pg", "-r", "main"}, c.flags...)...).OK()
			u.Kubectl("scale", "sts/pg", "--replicas=0").OK()
			u.Kubectl("delete", "pvc/data-pg-0").OK()
			u.Apply(strings.Replace(claimOf("data-pg-0", cluster.DiskClass, namesSeed), "64Mi", "1Gi", 1) + "\n---\n" + seed("source: statefulset/pg"))
			u.Kubectl("scale", "sts/pg", "--replicas=1").OK()

			message := awaitFill(u, "data-pg-0", errs.NeedsServer)
			testkit.Equal(t, volumeOf(u, "data-pg-0"), "")
			if c.flags == nil {
				u.Apply(seed("source: statefulset/pg, options: {load: 'false'}"))
			} else {
				takeAdvice(u, "kubectl", message)
			}
			u.AwaitReady("pg-0")
			takeAdvice(u, "belay", message)
			u.AwaitReady("pg-0")
			testkit.Equal(t, u.Sh("pg-0", d.prelude+"\necho 'SELECT n FROM t' | q"), "42\n")
		})
	}
}

func TestFillIsNoPartOfANamespaceBackup(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Restricted)
	valve := cluster.S3.NewValve(t)
	backUpNote(u, valve.URL, "one")
	u.Apply(seed("source: pvc/data-web-0") + "\n---\n" + seededSet(cluster.DiskClass, 1, namesSeed))
	testkit.Equal(t, foundAtStart(u, "web-0"), "one")

	t.Log("the backup is made while another PVC is being filled")
	u.Belay("repository", "create", "direct", "--url", cluster.S3.URL(u.Namespace)).OK()
	valve.Hold(func(r *http.Request) bool {
		_, end, _ := strings.Cut(r.Header.Get("Range"), "-")
		return len(end) > 6
	})
	defer valve.Open()
	u.Apply(claimOf("other", immediateClass(u), namesSeed))
	valve.AwaitHeld(t)
	whole := "namespace/" + u.Namespace
	u.Belay("backup", whole, "-r", "direct", "--name", "all", "--option", "snapshot=never").OK()
	saved := u.Belay("ls", "latest", "--source", "objects/"+u.Namespace, "-r", "direct").OK("data-web-0").Out
	testkit.Equal(t, strings.Contains(saved+u.Belay("backups", "-r", "direct").OK().Out, "belay-fill"), false)

	t.Log("the deletion of that PVC ends its fill")
	u.Kubectl("delete", "pvc/other").OK()
	wantOnlyVolumes(u, "data-web-0")
	valve.Open()

	u.Kubectl("delete", "sts/web", "pvc/data-web-0", "restore/seed").OK()
	u.Belay("restore", "latest", "--source", whole, "-r", "direct").OK()
	testkit.Equal(t, foundAtStart(u, "web-0"), "one")
}

func TestFillNoticesAVolumeFromElsewhere(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  storageClassName: $NAMESPACE, csi: {driver: none.example.com, volumeHandle: none}, claimRef: {namespace: $NAMESPACE, name: data}}}`)
	t.Cleanup(func() { u.Kubectl("delete", "pv", u.Namespace, "--wait=false") })
	u.Apply(claimOf("data", u.Namespace, namesSeed) + "\n---\n" + seed("source: pvc/data"))
	takeAdvice(u, "kubectl", awaitFill(u, "data", errs.NotOurs))
	awaitSeed(u, "is complete", func(s v1alpha1.RestoreStatus) bool { return s.State == v1alpha1.StateComplete })
}

func TestFillRightIsConfined(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	const uid = "11111111-2222-3333-4444-555555555555"
	for name, claim := range map[string]string{"temporary": "belay-fill-" + uid, "other": "data"} {
		u.Apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE-` + name + `}, spec: {accessModes: [ReadWriteOnce],
  capacity: {storage: 1Gi}, csi: {driver: none.example.com, volumeHandle: none}, claimRef: {namespace: $NAMESPACE, name: ` + claim + `}}}`)
		t.Cleanup(func() { u.Kubectl("delete", "pv", u.Namespace+"-"+name) })
	}
	as := "--as=system:serviceaccount:" + installation.Namespace + ":belay-operator"
	const handover = "spec: {claimRef: {name: data, uid: " + uid + "}}"
	for _, c := range []struct {
		volume, patch string
		allowed       bool
	}{
		{"temporary", handover, true},
		{"other", "{}", true},
		{"other", handover, false},
		{"other", "spec: {claimRef: null}", false},
		{"other", "spec: {claimRef: {name: belay-fill-" + uid + "}}", false},
		{"temporary", "spec: {claimRef: {name: data, uid: another}}", false},
		{"temporary", "spec: {claimRef: {name: data, uid: " + uid + ", namespace: default}}", false},
		{"temporary", "spec: {persistentVolumeReclaimPolicy: Delete}", false},
		{"temporary", "spec: {mountOptions: [ro]}", false},
		{"temporary", "metadata: {annotations: {a: b}}", false},
		{"temporary", "metadata: {finalizers: null}", false},
	} {
		err := patchAs(t, strings.TrimPrefix(as, "--as="), u.Namespace+"-"+c.volume, c.patch)
		if c.allowed != (err == nil) || err != nil && !strings.Contains(err.Error(), "belay-fill-volumes") {
			t.Errorf("%s of the %s volume: %v", c.patch, c.volume, err)
		}
	}
	u.Kubectl("auth", "can-i", "get", "pv", as).Exits(1)
	u.Kubectl("auth", "can-i", "list", "pvc", as).Exits(1)
}

// patchAs has the API server check a user's patch of a PersistentVolume. kubectl would first get the volume.
func patchAs(t *testing.T, user, volume, patch string) error {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = user
	data, err := yaml.YAMLToJSON([]byte(patch))
	testkit.Must(t, err)
	options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	_, err = corev1client.NewForConfigOrDie(config).PersistentVolumes().Patch(t.Context(), volume, types.MergePatchType, data, options)
	return err
}

// The tests below change or kill the operator, or take times, so they do not run beside others.

func TestFillWithoutTheRightToRebind(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Restricted)
	backUpNote(u, cluster.S3.URL(cluster.Shared), "one")
	allow := func(value string) {
		u.Belay("install", "--set", "fillVolumes="+value, "-n", installation.Namespace).OK()
	}
	t.Cleanup(func() { allow("true") })
	allow("false")
	u.Apply(seed("source: statefulset/web") + "\n---\n" + seededSet(cluster.DiskClass, 1, namesSeed))
	testkit.Contains(t, awaitFill(u, "data-web-0", errs.Forbidden), "fillVolumes=true")
	allow("true")
	testkit.Equal(t, foundAtStart(u, "web-0"), "one")
}

func TestOperatorIsKilledAtEachStepOfAFill(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Restricted)
	backUpNote(u, cluster.S3.URL(cluster.Shared), "one")
	k := newKiller(u, "seed")
	k.watch(&v1alpha1.RestoreList{}, client.InNamespace(u.Namespace))
	start := func() {
		u.Apply(seededSet(cluster.DiskClass, 1, namesSeed) + "\n---\n" + seed("source: statefulset/web"))
	}
	k.until(start, func() {}, func() bool {
		var restore v1alpha1.Restore
		return u.Get("seed", &restore) && restore.Status.State.Finished() && !strings.Contains(u.Kubectl("get", "pvc").OK().Out, "belay-fill")
	})
	testkit.Equal(t, foundAtStart(u, "web-0"), "one")
	wantOnlyVolumes(u, "data-web-0")
	testkit.Equal(t, u.Kubectl("get", "actionsets", "-l", v1alpha1.LabelRestore, "-o", "name").OK().Out, "")
}

func TestFillBesideAPlainRestore(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Restricted)
	backUpNote(u, cluster.S3.URL(cluster.Shared), "one")
	class := immediateClass(u)
	u.Apply(seed("source: pvc/data-web-0, when: OnCreation"))
	for round := range 3 {
		began := time.Now()
		u.Belay("restore", "latest", "--source", "pvc/data-web-0", "-r", "main", "--to", fmt.Sprint("pvc/plain-", round), "--option", "storageClass="+class).OK()
		plain := time.Since(began)
		began = time.Now()
		u.Apply(claimOf(fmt.Sprint("filled-", round), class, namesSeed))
		u.Kubectl("wait", fmt.Sprint("pvc/filled-", round), "--for=jsonpath={.status.phase}=Bound", "--timeout=2m").OK()
		t.Logf("belay restore: %.1f s; from the PVC's creation until it is bound: %.1f s", plain.Seconds(), time.Since(began).Seconds())
	}
}
