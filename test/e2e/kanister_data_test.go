//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// bulk is data of more pieces than halfWay lets through.
const bulk = "\nhead -c 30000000 /dev/urandom >/data/bulk"

var publicKey = fmt.Sprintf("%x", sha256.Sum256([]byte("testpassword")))

// halfWay starts a run, holds its uploads or its later downloads until it shows progress, and lets it succeed.
func halfWay(u *cluster.Tenant, valve *cluster.Valve, action string, flags ...string) v1alpha1.ActionSetStatus {
	u.T.Helper()
	var mu sync.Mutex
	var passed []*http.Request
	valve.Hold(func(r *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		// Trees come from the same place as data, in small pieces.
		var from, to int
		if _, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &from, &to); to-from < 500_000 {
			return r.Method == http.MethodPut
		}
		if len(passed) < 10 {
			passed = append(passed, r)
		}
		return !slices.Contains(passed, r)
	})
	u.Belay(append([]string{"run", action, "--name", action, "--detach"}, flags...)...).OK()
	awaitPhase(u, action, "shows progress", func(percent float64, p v1alpha1.Progress) bool {
		return percent > 2 && percent < 100 && p.ExtraStats.ProcessedBytes > 0
	})
	valve.Open()
	return succeeds(u, action)
}

func snapshotsIn(u *cluster.Tenant, path, key string) int {
	return len(strings.Fields(u.With("RESTIC_PASSWORD="+key).Restic(cluster.S3.URL(u.Namespace+"/"+path), "list", "snapshots", "--no-lock").OK().Out))
}

func TestBackupData(t *testing.T) {
	u, valve := tenant(t, cluster.Baseline), cluster.S3.NewValve(t)
	asKanister(u, valve.Endpoint, "data.yaml")
	u.Deploy(cluster.App{Name: "web"})
	before := u.Sh("web-0", fill+bulk+"\nchown -R 70:70 private\n"+describe)
	made := halfWay(u, valve, "backup", "-b", "one", "--target", "sts/web", "--profile", "s3")
	testkit.Contains(t, strings.Join(made.Actions[0].Phases[0].Warnings, "\n"), "encryptionKey")
	testkit.Equal(t, []any{outputs(made)["copy.fileCount"], snapshotsIn(u, "one", publicKey)}, []any{"5", 1})

	u.Sh("web-0", "cd /data; rm -r private bulk; echo changed >'a b'")
	halfWay(u, valve, "restore", "--from", "backup")
	testkit.Equal(t, u.Sh("web-0", describe), before)

	check := func(name, args string) string {
		return "{name: " + name + ", func: CheckRepository, args: {backupArtifactPrefix: " + u.Namespace + args + "}}"
	}
	blueprint(u, "check", check("wrong", "/one, encryptionKey: other"), check("missing", "/none"))
	start(u, "check", "--profile", "s3")
	found := outputs(succeeds(u, "check"))
	testkit.Equal(t, []string{found["wrong.passwordIncorrect"], found["wrong.repoUnavailable"], found["missing.passwordIncorrect"], found["missing.repoUnavailable"]}, []string{"true", "false", "false", "true"})

	u.Belay("run", "delete", "--from", "backup", "--name", "delete").OK()
	found = outputs(awaitEnd(u, "delete"))
	freed, _ := strconv.Atoi(strings.TrimSuffix(found["forget.spaceFreed"], " B"))
	testkit.Equal(t, []any{found["measure.mode"], found["measure.size"][:2], freed > 30_000_000, snapshotsIn(u, "one", publicKey)}, []any{"restore-size", "31", true, 0})
}

func TestBackupDataAll(t *testing.T) {
	u, valve := tenant(t, cluster.Restricted), cluster.S3.NewValve(t)
	asKanister(u, valve.Endpoint, "data.yaml")
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Kubectl("scale", "sts/web", "--replicas=2").OK()
	u.AwaitReady("web-1")
	both := func(script string) []string { return []string{u.Sh("web-0", script), u.Sh("web-1", script)} }
	before := both("hostname >/data/name" + bulk + "\n" + describe)
	made := halfWay(u, valve, "backup", "-b", "all", "--target", "sts/web", "--profile", "s3", "--secret", "key=app")
	testkit.Equal(t, []int{len(made.Actions[0].Phases[0].Warnings), snapshotsIn(u, "all/web-1", cluster.Canary)}, []int{0, 1})

	both("rm /data/*")
	halfWay(u, valve, "restore", "--from", "backup")
	testkit.Equal(t, both(describe), before)
	u.Belay("run", "delete", "--from", "backup").OK()
	testkit.Equal(t, snapshotsIn(u, "all/web-1", cluster.Canary), 0)
}

func TestCopyVolumeData(t *testing.T) {
	u, valve := tenant(t, cluster.Baseline), cluster.S3.NewValve(t)
	asKanister(u, valve.Endpoint, "data.yaml")
	u.Deploy(cluster.App{Name: "web", User: 1000})
	before := u.Sh("web-0", fill+bulk+"\n"+describe)
	halfWay(u, valve, "backup", "-b", "volume", "--target", "pvc/data-web-0", "--profile", "s3")
	u.Sh("web-0", wreck)
	u.Belay("run", "restore", "--from", "backup", "--name", "restore").OK()
	testkit.Equal(t, []string{outputs(awaitEnd(u, "restore"))["clear.found"], u.Sh("web-0", describe)}, []string{"7", before})

	t.Log("a restore from a damaged repository writes nothing")
	cluster.S3.Spoil(t, u.Namespace+"/volume/data/")
	u.Sh("web-0", "echo newer >'/data/a b'")
	blueprint(u, "again", `{name: copy, func: RestoreData, args: {namespace: $NAMESPACE, volumes: {data-web-0: /mnt/vol_data/data-web-0},
  backupArtifactPrefix: $NAMESPACE/volume, backupIdentifier: latest}}`)
	u.JSON("run", "run", "-b", "again", "--profile", "s3").Because(errs.Damaged)
	testkit.Equal(t, u.Sh("web-0", "cat '/data/a b'"), "newer\n")

	t.Log("PrepareData fails with its command, unless it is told not to")
	const failing = "func: PrepareData, args: {namespace: $NAMESPACE, image: $SHELL_IMAGE, command: [sh, -c, 'ls /mnt/prepare_data/data-web-0/bulk && exit 5']"
	blueprint(u, "prepare", "{name: lenient, "+failing+", failOnError: false}}", "{name: strict, "+failing+"}}")
	u.Belay("run", "run", "-b", "prepare", "--target", "sts/web").Exits(1, "phase strict", "status 5")
}
