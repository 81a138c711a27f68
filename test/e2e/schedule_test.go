//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestSchedule(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(u.Namespace))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "echo page >/data/file")
	u.Belay("status", "--strict").Exits(1, "PVC WITH NO SCHEDULE", "pvc/data-web-0")
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 2s', timeZone: Europe/Zurich, maxAge: 1h, historyLimit: 1,
  action: {name: backup, blueprint: volumes, repository: main, object: {kind: Namespace, name: ` + u.Namespace + `}}}}`)
	// A run that was there, and is gone for the history limit, shows that two have ended.
	var first string
	testkit.Eventually(t, "a first run has come and gone", func() bool {
		if names := u.Kubectl("get", "actionsets", "-l", v1alpha1.LabelSchedule, "-o", "jsonpath={.items[0].metadata.name}").Out; first == "" {
			first = names
		}
		return first != "" && u.Kubectl("get", "actionset", first).Status != 0
	})
	u.Belay("status", "--strict").OK("namespace/" + u.Namespace)
	u.Belay("explain", "schedule/often").OK("last good run") // the name of a fact
	metrics(u).OK(`belay_last_good_backup_age_seconds{application="namespace/` + u.Namespace)
	u.Belay("delete", "schedule", "often").OK()
	testkit.Eventually(t, "the runs that stay have succeeded", func() bool {
		sets := testkit.Decode[v1alpha1.ActionSetList](u.Belay("get", "actionsets", "-o", "json").OK()).Items
		return !slices.ContainsFunc(sets, func(set v1alpha1.ActionSet) bool {
			return set.DeletionTimestamp != nil || set.Status.State != v1alpha1.StateComplete
		})
	})
	web := u.StartBelay("dashboard", "--port", "0").AwaitDashboard()
	web.Await("/", `id="claims"`, "data-web-0", "badge warn")
	web.Await("/backups", "namespace/"+u.Namespace, "Duration")
	run := u.Kubectl("get", "actionsets", "-l", v1alpha1.LabelSchedule, "-o", "jsonpath={.items[0].metadata.name}").OK().Out
	id := testkit.Decode[v1alpha1.ActionSet](u.JSON("get", "actionset/"+run).OK()).Status.Actions[0].Backup.ID
	// Only the notice of a log that cannot be read names the role.
	testkit.Equal(t, strings.Contains(web.Await("/runs/"+u.Namespace+"/"+run, "<dd>"+id), "belay-editor"), false)
	made := backups(u, "--source", "namespace/"+u.Namespace)
	testkit.Equal(t, []any{made[0].Schedule, made[0].Purpose, slices.Contains(sources(made), "namespace/"+u.Namespace+" incomplete")}, []any{"often", "scheduled", false})
}
