//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("E2E_SOAK"))
	if err != nil {
		t.Skip("`make soak` runs this")
	}
	u, valve, dice := cluster.NewTenant(t, cluster.Baseline), cluster.S3.NewValve(t), rand.New(rand.NewPCG(1, 1))
	u.AddRepository(valve.URL)
	u.Belay("repository", "create", "second", "--copy-of", "main", "--url", cluster.S3.URL(u.Namespace+"-second")).OK()
	u.Deploy(cluster.App{Name: "web", User: 1000, Class: cluster.DiskClass})
	imageStyles["official"].deploy(u, "pg", onePod)
	psql(u, "pg-0", "CREATE TABLE t (n int)")
	protectContinuously(u)
	// At moments[n], the table has the numbers up to n.
	var moments []string
	// A file is named by its content, and only ever added.
	written := map[string]time.Time{}
	write := func() {
		name := u.Sh("web-0", `cd /data; head -c 1000000 /dev/urandom >new; sum=$(sha256sum new | cut -c 1-64); mv new $sum; printf $sum`)
		written[name] = time.Now()
		psql(u, "pg-0", fmt.Sprintf("INSERT INTO t SELECT %d FROM generate_series(1, 5000)", len(moments)))
		moments = append(moments, wal.FormatMoment(time.Now()))
	}
	write()
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 5s', maxAge: 1h, retries: 1,
  retention: {keepLast: 8}, prune: {schedule: '@every 30s'}, drill: {schedule: '@every 1m'}, copies: [{repository: second}],
  action: {name: backup, blueprint: volumes, repository: main, object: {kind: StatefulSet, name: web}, options: {exclude: new}}}}`)

	kill := func(which ...string) int {
		return strings.Count(u.Kubectl(append([]string{"delete", "pods", "--force", "--grace-period=0", "-o", "name"}, which...)...).Out, "pod/")
	}
	mishaps := []struct {
		name string
		do   func() (hits int)
	}{
		{"kills of the operator", func() int { return kill("-n", installation.Namespace, "--all") }},
		{"kills of the workers", func() int { return kill("-l", v1alpha1.LabelWorker, "--field-selector=status.phase=Running") }},
		{"outages of the store", func() int {
			valve.Down.Store(true)
			time.Sleep(time.Duration(dice.IntN(25)) * time.Second)
			return 1
		}},
	}
	counts, counted := map[string]int{}, map[string]bool{}
	for end := time.Now().Add(length); time.Now().Before(end); valve.Down.Store(false) {
		write()
		var sets v1alpha1.ActionSetList
		testkit.Must(t, cluster.API.List(t.Context(), &sets, client.InNamespace(u.Namespace)))
		for _, set := range sets.Items {
			if set.Status.State.Finished() && !counted[set.Name] {
				counted[set.Name] = true
				counts[set.Spec.Actions[0].Name+" "+string(set.Status.State)]++
			}
		}
		time.Sleep(time.Duration(dice.IntN(12_000)) * time.Millisecond) // the moments are what is random
		mishap := mishaps[dice.IntN(len(mishaps))]
		counts[mishap.name] += mishap.do()
		time.Sleep(time.Duration(dice.IntN(8_000)) * time.Millisecond)
	}

	calm := time.Now()
	testkit.Eventually(t, "it backs up and prunes again by itself", func() bool {
		var s v1alpha1.Schedule
		return u.Get("often", &s) && metatime.Time(s.Status.LastSuccess).After(calm) && metatime.Time(s.Status.Prune.LastSuccess).After(calm)
	})
	awaitSchedule(u, "often", "passes a drill again", func(s *v1alpha1.ScheduleStatus) bool { return metatime.Time(s.Drill.LastSuccess).After(calm) })
	u.Kubectl("patch", "schedule/often", "--type=merge", "-p", `{"spec": {"schedule": "@yearly", "drill": null, "prune": null}}`).OK()
	awaitSchedule(u, "often", "has copied every backup", func(s *v1alpha1.ScheduleStatus) bool {
		return meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionCopied)
	})
	u.Belay("delete", "schedule/often").OK()

	_, ranges := awaitRecoverable(u)
	testkit.Equal(t, len(ranges), 1)
	for range 3 {
		n := dice.IntN(len(moments))
		u.Belay("drill", "--source", "statefulset/pg", "-r", "main", "--at", moments[n], "--option", "scratch=emptyDir",
			"--query", "SELECT count(*), max(n) FROM t").OK(fmt.Sprintf("answered %d|%d.", (n+1)*5000, n))
	}
	u.Kubectl("delete", "schedule/pg", "--timeout=3m").OK()
	testkit.Eventually(t, "every run has ended", func() bool { return !strings.Contains(u.Belay("status").OK().Out, "RUNNING") })
	for repository, prefix := range map[string]string{"main": cluster.Shared, "second": u.Namespace + "-second"} {
		u.Belay("check", "--read-data", "-r", repository).OK()
		cluster.S3.Download(t, prefix+"/", u.Path(repository))
		for _, b := range testkit.Decode[[]backup.Backup](u.Belay("backups", "-r", repository, "--source", "statefulset/web", "--refresh", "-o", "json").OK()) {
			if counts[fmt.Sprint(b.State, " backups in ", repository)]++; b.State != backup.Good {
				continue
			}
			restored := repository + "-" + b.ID
			u.Machine.Belay("restore", b.ID, "-r", "./"+repository, "--to", restored).OK()
			for name, at := range written {
				if content := u.Read(restored + "/" + name); (content != "" || at.Before(b.StartTime)) && fmt.Sprintf("%x", sha256.Sum256([]byte(content))) != name {
					t.Errorf("the good backup %s has %d other bytes for %s", restored, len(content), name)
				}
			}
		}
	}
	t.Log(counts)
	if min(counts["good backups in main"], counts["good backups in second"]) < 2 || counts["backup failed"] == 0 {
		t.Error("that shows too little: it takes two good backups, and one that a mishap has hit")
	}
}
