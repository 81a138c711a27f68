//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func sources(listed []backup.Backup) []string {
	var lines []string
	for _, b := range listed {
		lines = append(lines, b.Source+" "+string(b.State))
	}
	slices.Sort(lines)
	return lines
}

func TestNamespace(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	redis := databases[2]
	redis.app.Annotations = "belay.dev/blueprint: redis"
	u.Deploy(redis.app, cluster.App{Name: "scratch", User: 1000}, cluster.App{
		Name: "web", User: 1000, Sidecar: "{name: proxy, " + cluster.Idle + ", " + cluster.Hardened + "},",
		Annotations: `k8up.io/backupcommand: "sh -c 'echo \"dump of $(cat /data/file)\"'", k8up.io/backupcommand-container: app, k8up.io/file-extension: .sql`,
	})
	u.Kubectl("annotate", "pvc/data-scratch-0", "k8up.io/backup=false").OK()
	u.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: idle}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	look(u, "idle", "echo old >/data/archive")
	u.Sh("web-0", "echo page >/data/file")
	u.Sh("cache-0", redis.prelude+"; q SET key value")

	whole := "namespace/" + u.Namespace
	u.Belay("backup", whole, "-r", "main", "--name", "all").OK()
	listed := backups(u)
	testkit.Equal(t, sources(listed), []string{whole + " good", "objects/" + u.Namespace + " good", "pvc/idle good", "statefulset/cache good", "statefulset/web good"})
	live := map[string]bool{}
	for _, b := range listed {
		live[b.Source+" "+b.Blueprint] = b.Live
		if b.Source == "statefulset/web" {
			repository := cluster.S3.URL(cluster.Shared)
			testkit.Contains(t, u.Restic(repository, "dump", b.Record, "/"+backup.RecordFile).OK().Out, `"live": true`)
			testkit.Equal(t, u.Restic(repository, "dump", b.Parts[0].Snapshot, "/"+u.Namespace+"-app.sql").OK().Out, "dump of page\n")
		}
	}
	testkit.Equal(t, live, map[string]bool{whole + " ": true, "objects/" + u.Namespace + " belay-objects": false, "pvc/idle volumes": false, "statefulset/cache redis": false, "statefulset/web volumes": true})
	if table := u.Belay("backups", "-r", "main", "--source", "sts/web").OK().Out; !strings.HasSuffix(table, " live\n") {
		t.Error("the list does not say live:\n" + table)
	}

	t.Log("one wrong annotation costs one backup, and the namespace's is not good")
	u.Sh("web-0", "echo later >/data/file")
	u.Kubectl("annotate", "sts/scratch", "belay.dev/blueprint=nosuch").OK()
	partly := testkit.Decode[v1alpha1.ActionSet](u.JSON("backup", whole, "-r", "main").Because(errs.NotFound, "statefulset/scratch", `"nosuch"`))
	testkit.Equal(t, slices.ContainsFunc(partly.Status.Actions, func(a v1alpha1.ActionStatus) bool {
		return a.Object != nil && a.Object.Name == "web" && a.State == v1alpha1.StateComplete && a.Backup != nil
	}), true)
	testkit.Equal(t, sources(backups(u, "--source", whole)), []string{whole + " good", whole + " incomplete"})

	u.Sh("cache-0", redis.prelude+"; q FLUSHALL")
	u.Kubectl("delete", "pvc/idle").OK()
	u.Belay("restore", "latest", "--source", whole, "-r", "main", "--overwrite").OK(string(backup.Incomplete))
	u.AwaitReady("web-0")
	testkit.Equal(t, []string{u.Sh("web-0", "cat /data/file"), u.Sh("cache-0", redis.prelude+"; q GET key"), look(u, "idle", "cat /data/archive")}, []string{"page\n", "value\n", "old\n"})

	u.Belay("restore", "all", "--source", "sts/web", "-r", "main", "--to", "pvc/dumps", "--option", "streams=true", "--option", "runAsUser=1000").OK()
	testkit.Equal(t, look(u, "dumps", "cat /data/*.sql"), "dump of page\n")
}

func TestCatalogue(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	url := cluster.S3.URL(u.Namespace)
	testkit.Equal(t, testkit.Decode[v1alpha1.Repository](u.JSON("repository", "create", "main", "--url", url).OK()).Status.Access.CreatedAt != nil, true)
	other := cluster.NewTenant(t, cluster.Restricted)
	other.AddRepository(url)
	// A Blueprint of the user's own, whose restore needs an artifact from the record.
	u.Write("own.yaml", strings.ReplaceAll(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {
  backup: {phases: [`+task("dump", "kando backup-stream data -- echo stored; kando output word hello")+`], outputArtifacts: {note: {keyValue: {word: '{{ .Phases.dump.Output.word }}'}}}},
  restore: {phases: [`+task("load", "echo {{ .ArtifactsIn.note.KeyValue.word }} $(kando restore-stream data -- cat)")+`]}}}`, "$SHELL_IMAGE", cluster.ShellImage))
	u.Belay("backup", "-b", "own.yaml", "-r", "main").OK()

	pods := len(u.Workers())
	made := backups(u)
	testkit.Equal(t, sources(made), []string{"blueprint/own good"})
	for _, pod := range u.Workers()[pods:] {
		if strings.HasPrefix(pod.Name, "belay-main-") {
			t.Error("listing took the pod", pod.Name)
		}
	}
	other.Belay("backups", "-r", "main").OK(made[0].ID)
	other.JSON("restore", "latest", "-r", "main", "--source", "blueprint/own", "--overwrite").Because(errs.NoMatch, other.Namespace)
	testkit.Contains(t, other.Belay("restore", made[0].ID, "-r", "main", "--overwrite", "--name", "back").OK().Err, "Blueprint own")
	other.Belay("logs", "back").OK("hello stored")

	u.Restic(url, "forget", made[0].Parts[0].Snapshot).OK()
	testkit.Equal(t, sources(backups(u, "--refresh")), []string{"blueprint/own incomplete"})
}
