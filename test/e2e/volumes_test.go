//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

const (
	fill = `cd /data; mkdir -m 700 private; mkdir sealed empty; head -c 3000000 /dev/urandom >private/blob; echo one >sealed/note; echo two >'a b'
ln -s private/blob link; ln 'a b' hard; chmod 600 private/blob; chmod 500 sealed; touch -d '2020-02-03 04:05:06' 'a b'`
	wreck = `cd /data; chmod 700 sealed; echo more >sealed/extra; chmod 500 sealed; rm -r private link; echo changed >'a b'; mkdir -p new/deep; mkdir link`
	// describe prints all that a restore has to get right.
	describe = `cd /data; find . -mindepth 1 | sort | while read -r f; do stat -c '%N %F %a %u:%g %h' "$f"; if [ -f "$f" ]; then stat -c %Y "$f"; md5sum "$f"; fi; done`
)

func restoreWeb(flags ...string) []string {
	return append([]string{"restore", "latest", "--source", "statefulset/web", "-r", "main"}, flags...)
}

func replicas(u *cluster.Tenant) int32 {
	var set appsv1.StatefulSet
	u.Get("web", &set)
	return *set.Spec.Replicas
}

// look describes a claim from a pod of its own.
func look(u *cluster.Tenant, claim, script string) string {
	u.T.Helper()
	u.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: look}, spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: ` + claim + `}}],
  securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: app, volumeMounts: [{name: d, mountPath: /data}], ` + cluster.Idle + ", " + cluster.Hardened + `}]}}`)
	u.AwaitReady("look")
	defer u.Kubectl("delete", "pod", "look")
	return u.Sh("look", script)
}

func TestVolumeComesBackExactly(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000, Pod: "tolerations: [{key: dedicated, operator: Exists}]"})
	before := u.Sh("web-0", fill+"\n"+describe)
	u.Belay("backup", "statefulset", "web", "-r", "main", "--name", "first").OK("good", "live")

	var app corev1.Pod
	u.Get("web-0", &app)
	workers := slices.DeleteFunc(u.Workers(), func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, "belay-first-") })
	worker := workers[len(workers)-1].Spec
	testkit.Equal(t, worker.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values, []string{app.Spec.NodeName})
	testkit.Equal(t, []any{worker.Tolerations[0].Key, *worker.SecurityContext.RunAsUser, *worker.AutomountServiceAccountToken}, []any{"dedicated", int64(1000), false})
	testkit.Contains(t, u.Restic(cluster.S3.URL(cluster.Shared), "snapshots", "--host", u.Namespace).OK().Out, "/data/data-web-0")

	u.Sh("web-0", wreck)
	u.Belay(restoreWeb()...).Exits(1, "--overwrite")
	u.Belay(restoreWeb("--overwrite")...).OK("pvc/data-web-0")
	testkit.Equal(t, u.Sh("web-0", describe), before)

	t.Log("the workload and its claim are lost")
	u.Kubectl("delete", "statefulset/web", "pvc/data-web-0").OK()
	u.Belay(restoreWeb()...).OK()
	wantFired(u, "WidenHold")
	u.Deploy(cluster.App{Name: "web", User: 1000})
	testkit.Equal(t, u.Sh("web-0", describe), before)

	t.Log("a new claim in another namespace, which has no Repository")
	other := cluster.NewTenant(t, cluster.Restricted)
	copied := u.Belay("restore", "latest", "--source", "pvc/data-web-0", "-r", "main", "--to", "pvc/copy", "--to-namespace", other.Namespace).OK()
	testkit.Contains(t, copied.Err, other.Namespace, "Repository", cluster.S3.URL(cluster.Shared))
	testkit.Equal(t, look(other, "copy", describe), before)
	testkit.Equal(t, other.Kubectl("get", "repositories,secrets", "-o", "name").OK().Out, "secret/app\n")

	t.Log("a laptop")
	u.Machine.Belay("restore", "first", "-r", cluster.S3.URL(cluster.Shared), "--source", u.Namespace+":statefulset/web", "--to", "out").OK()
	testkit.Equal(t, u.Read("out/sealed/note"), "one\n")
}

func TestMixedOwnersOfAnImageThatStartsAsRootNeedNoOption(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web"})
	before := u.Sh("web-0", fill+"\nchown -R 70:70 private; chown -R 33:44 sealed; chmod 2750 empty; chmod 4755 hard; chown 5:6 .; chmod 711 .\n"+describe+"; stat -c '%a %u' .")
	u.Belay("backup", "sts/web", "-r", "main", "--option", "root=false").Exits(3, "incomplete", "--option root=true")
	u.Belay("backup", "sts/web", "-r", "main").OK()
	listed := backups(u)
	testkit.Equal(t, listed[len(listed)-1].State, backup.Good)
	if slices.ContainsFunc(listed[:len(listed)-1], func(b backup.Backup) bool { return b.State != backup.Incomplete }) {
		t.Error("a backup that could not read its files is not listed as incomplete:", listed)
	}

	wrecked := u.Sh("web-0", wreck+"; chmod 777 .\n"+describe)
	var first, later corev1.Pod
	u.Get("web-0", &first)
	u.JSON(restoreWeb("--overwrite", "--option", "root=false")...).Because(errs.WrongOwner, "data-web-0", "--option root=true")
	u.Get("web-0", &later)
	testkit.Equal(t, []string{string(later.UID), u.Sh("web-0", describe)}, []string{string(first.UID), wrecked})

	u.Belay(restoreWeb("--overwrite")...).OK()
	testkit.Equal(t, u.Sh("web-0", describe+"; stat -c '%a %u' ."), before)
	u.Belay("restore", "latest", "--source", "pvc/data-web-0", "-r", "main", "--to", "pvc/copy").OK()
	for _, worker := range u.Workers() {
		testkit.Equal(t, worker.Annotations["karpenter.sh/do-not-disrupt"]+worker.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "truefalse")
	}

	t.Log("where Pod Security has come to forbid root, the backup says so and stores nothing")
	u.Kubectl("label", "namespace", u.Namespace, "--overwrite", "pod-security.kubernetes.io/enforce=restricted").OK()
	u.Belay("backup", "sts/web", "-r", "main").Exits(1, "65532", "Pod Security", "nothing was stored")
	testkit.Equal(t, len(backups(u)), len(listed))
}

func TestForeignFilesInTheWay(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web"})
	before := u.Sh("web-0", fill+"\nchown -hR 999:998 *\n"+describe)
	u.Belay("backup", "sts/web", "-r", "main", "--option", "root=false").Exits(3, "--option runAsUser=999")
	u.Belay("backup", "sts/web", "-r", "main", "--option", "runAsUser=999").OK()

	// This shows only once the volume is mounted, so the workload is stopped in vain, and started again.
	wrecked := u.Sh("web-0", "cd /data; mkdir -m 700 roots; touch roots/file; chown 0 'a b'; chmod 666 'a b'\n"+describe)
	u.JSON(restoreWeb("--overwrite")...).Because(errs.WrongOwner, "/roots", "user 0")
	u.AwaitReady("web-0")
	testkit.Equal(t, u.Sh("web-0", describe), wrecked)

	u.Sh("web-0", "rm -r /data/roots")
	u.Belay(restoreWeb("--overwrite")...).OK()
	testkit.Equal(t, u.Sh("web-0", describe), before)
}

// heldRestore starts a restore, and holds it where it has begun to write.
func heldRestore(u *cluster.Tenant, valve *cluster.Valve, name, source string) *testkit.Command {
	u.T.Helper()
	var writing atomic.Bool
	// Trees come from the same place as data, in small pieces.
	valve.Hold(func(r *http.Request) bool {
		var set v1alpha1.ActionSet
		_, end, _ := strings.Cut(r.Header.Get("Range"), "-")
		writing.Store(writing.Load() || u.Get(name, &set) && len(set.Status.Actions) > 0 && set.Status.Actions[0].Phases[0].State == v1alpha1.StateComplete)
		return writing.Load() && len(end) > 6
	})
	restore := u.StartBelay("restore", "latest", "--source", source, "-r", "main", "--overwrite", "--name", name, "-o", "json")
	valve.AwaitHeld(u.T)
	return restore
}

func TestRestoreThatFailsHalfWay(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	before := u.Sh("web-0", fill+"\n"+describe)
	u.Belay("backup", "sts/web", "-r", "main").OK()
	u.Sh("web-0", wreck)

	restore := heldRestore(u, valve, "cut", "sts/web")
	u.Kubectl("delete", "pod", u.AwaitWorker("cut", corev1.PodRunning), "--grace-period=1").OK()
	restore.End().Exits(1)
	valve.Open()
	testkit.Contains(t, awaitEnd(u, "cut").Error.Message, "statefulset/web", "belay retry cut", "--replicas=1")
	testkit.Equal(t, replicas(u), 0)
	u.JSON("backup", "pvc/data-web-0", "-r", "main").Because(errs.TargetHeld, "retry cut")

	u.Belay("retry", "cut").OK()
	testkit.Equal(t, replicas(u), 1)
	testkit.Equal(t, u.Sh("web-0", describe), before)
	u.Belay("backup", "pvc/data-web-0", "-r", "main").OK()
}

func TestRestoreThatRacesAnAutoscaler(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", fill)
	u.Belay("backup", "sts/web", "-r", "main").OK()
	wrecked := u.Sh("web-0", wreck+"\n"+describe)

	loop := u.Start("sh", "-c", "until [ -e stop ]; do kubectl -n "+u.Namespace+" scale sts/web --replicas=1; sleep 0.3; done")
	u.JSON(restoreWeb("--overwrite")...).Because(errs.Disturbed, "statefulset/web")
	u.Write("stop", "")
	loop.End()
	u.AwaitReady("web-0")
	testkit.Equal(t, u.Sh("web-0", describe), wrecked)

	t.Log("a start that is undone at once, while the files are being written")
	restore := heldRestore(u, valve, "blip", "sts/web")
	u.Kubectl("scale", "sts/web", "--replicas=1").OK()
	u.Kubectl("scale", "sts/web", "--replicas=0").OK()
	restore.End().Because(errs.Disturbed)
	valve.Open()
	wantFired(u, "NoteDisturbance")
	testkit.Equal(t, awaitEnd(u, "blip").Error.Reason, "Disturbed")
}

func TestRestoreRefusesWhatItCannotStop(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo kept >/data/file")
	u.Belay("backup", "sts/web", "-r", "main").OK()

	u.Kubectl("patch", "sts/web", "-p", `{"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}}`).OK()
	u.JSON(restoreWeb("--overwrite")...).Because(errs.Invalid, "persistentVolumeClaimRetentionPolicy.whenScaled")
	u.Kubectl("patch", "sts/web", "-p", `{"spec": {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}}`).OK()
	u.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: debug}, spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data-web-0}}],
  securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, containers: [{name: app, ` + cluster.Idle + ", " + cluster.Hardened + `}]}}`)
	u.JSON(restoreWeb("--overwrite")...).Because(errs.InUse, "pod/debug", "data-web-0")
	testkit.Equal(t, []any{replicas(u), u.Sh("web-0", "cat /data/file")}, []any{int32(1), "kept\n"})
}

func TestRepositoryOnAClaim(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.JSON("repository", "create", "main", "--url", "/backups").Because(errs.Invalid, "/backups", "claim:NAME")
	u.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: vault}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	u.AddRepository("claim:vault/belay")
	// Two users write to the one repository.
	u.Deploy(cluster.App{Name: "web", User: 1000}, cluster.App{Name: "wiki", User: 2000})
	before := u.Sh("web-0", fill+"\n"+describe)
	u.Sh("wiki-0", "echo page >/data/page")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	testkit.Equal(t, sources(backups(u)), []string{"namespace/" + u.Namespace + " good", "objects/" + u.Namespace + " good", "statefulset/web good", "statefulset/wiki good"})

	u.Sh("web-0", wreck)
	u.Belay(restoreWeb("--overwrite")...).OK()
	testkit.Equal(t, u.Sh("web-0", describe), before)
	testkit.Equal(t, look(u, "vault", "ls /data/belay | grep -c ."), "6\n")
}
