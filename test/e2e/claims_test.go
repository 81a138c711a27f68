//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// deployment runs as the user 1000, with each claim at /NAME. It returns its pod's name for kubectl.
func deployment(u *cluster.Tenant, name string, claims ...string) string {
	u.T.Helper()
	var volumes, mounts []string
	for _, claim := range claims {
		u.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + claim + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", claim))
		mounts = append(mounts, fmt.Sprintf("{name: %s, mountPath: /%[1]s}", claim))
	}
	u.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {securityContext: {runAsUser: 1000}, volumes: [%s], containers: [{name: app, volumeMounts: [%s], %s}]}}}}`, name, strings.Join(volumes, ", "), strings.Join(mounts, ", "), cluster.Idle))
	u.Kubectl("rollout", "status", "deployment/"+name).OK()
	return "deployment/" + name
}

func TestWorkloadWithSeveralClaims(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	db := deployment(u, "db", "tables", "wal")
	sh := func(script string) string {
		u.Kubectl("rollout", "status", db).OK()
		return u.Sh(db, script)
	}
	const show = "cat /tables/f /wal/f"
	sh("echo 1 >/tables/f; echo 1 >/wal/f")
	u.Belay("backup", db, "-r", "main").OK()
	sh("echo 2 >/tables/f; echo 2 >/wal/f")
	restore := []string{"restore", "latest", "--source", db, "-r", "main", "--overwrite"}
	plan := u.Belay(append(restore, "--dry-run")...).OK().Out
	testkit.Equal(t, regexp.MustCompile(`pvc/tables.*deployment/db.*pvc/wal`).MatchString(plan), true)

	t.Log("a worker that never starts has written nothing")
	u.Belay(append(restore, "--name", "stuck", "--detach", "--pod-override", "{volumes: [{name: belay-claim-0, persistentVolumeClaim: null, configMap: {name: absent}}]}")...).OK()
	awaitReason(u, "stuck", "PodNotStarted")
	u.Belay("interrupt", "stuck").OK()
	testkit.Equal(t, []any{awaitEnd(u, "stuck").Actions[0].TargetWritten, sh(show)}, []any{false, "2\n2\n"})

	t.Log("what is in the way in the second claim is found before the first is written")
	asRoot := func(script string) {
		blueprint(u, "root", task("work", script, "podOverride: {volumes: [{name: w, persistentVolumeClaim: {claimName: wal}}], containers: [{name: container, volumeMounts: [{name: w, mountPath: /wal}]}]}"))
		u.Belay("run", "run", "-b", "root").OK()
	}
	asRoot("mkdir -m 700 /wal/roots; touch /wal/roots/file")
	u.JSON(restore...).Because(errs.WrongOwner, "restore-check-wal")
	testkit.Equal(t, sh(show), "2\n2\n")
	asRoot("rm -r /wal/roots")
	u.Belay(restore...).OK()
	testkit.Equal(t, sh(show), "1\n1\n")
}

func TestHalfWrittenClaimIsHeldWithItsSiblings(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	web := deployment(u, "web", "data", "logs")
	u.Sh(web, fill+"; echo line >/logs/f")
	u.Belay("backup", web, "-r", "main").OK()
	cut := func(name, source string) {
		restore := heldRestore(u, valve, name, source)
		u.Kubectl("delete", "pod", u.AwaitWorker(name, corev1.PodRunning), "--grace-period=1").OK()
		testkit.Equal(t, new(restore.End().Exits(1, "belay retry "+name).Action()).HalfWritten(), true)
		valve.Open()
	}

	u.Sh(web, wreck)
	cut("one", "pvc/data")
	u.JSON("restore", "latest", "--source", "pvc/logs", "-r", "main", "--overwrite").Because(errs.TargetHeld, "retry one")
	u.Belay("release", "one").OK()

	t.Log("so is a claim that the restore itself has created")
	u.Kubectl("delete", web, "pvc/data", "pvc/logs").OK()
	cut("two", web)
	u.JSON("backup", "pvc/data", "-r", "main").Because(errs.TargetHeld, "retry two")
}

func TestNamespaceIsReadBackBeforeItIsWritten(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	first, second := deployment(u, "a", "common"), deployment(u, "b", "common", "own")
	u.Sh(second, "echo 1 >/common/f; echo 1 >/own/f")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	u.Sh(second, "echo 2 >/common/f; echo 2 >/own/f")

	whole := backups(u, "--source", "namespace/"+u.Namespace)[0].ID
	u.Belay("restore", whole, "-r", "main", "--overwrite", "--option", "rooot=true").Exits(2, `"rooot"`)
	u.Belay("restore", whole, "-r", "main", "--source", "pvc/own", "--dry-run").OK("pvc/own")
	actions := testkit.Decode[v1alpha1.ActionSet](u.Belay("restore", whole, "-r", "main", "--overwrite", "-o", "json").OK()).Status.Actions
	// The first action and the last are those of its objects.
	if !actions[2].Verify.EndTime.Before(actions[0].Phases[0].StartTime) {
		t.Error("the first member was stopped before the second had been read back")
	}
	if !actions[2].VolumeRestore.Stopped[0].Inherited {
		t.Error("the second workload was started between its two claims")
	}
	for _, name := range []string{first, second} {
		u.Kubectl("rollout", "status", name).OK()
		testkit.Equal(t, u.Sh(name, "cat /common/f"), "1\n")
	}
	testkit.Equal(t, u.Sh(second, "cat /own/f"), "1\n")
}
