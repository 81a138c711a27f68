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

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("E2E_SOAK"))
	if err != nil {
		t.Skip("`make soak` runs this")
	}
	u, valve, dice := cluster.NewTenant(t, cluster.Restricted), cluster.S3.NewValve(t), rand.New(rand.NewPCG(1, 1))
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	// A file is named by its content, and only ever added.
	written := map[string]time.Time{}
	write := func() {
		name := u.Sh("web-0", `cd /data; head -c 1000000 /dev/urandom >new; sum=$(sha256sum new | cut -c 1-64); mv new $sum; printf $sum`)
		written[name] = time.Now()
	}
	write()
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 5s', maxAge: 1h, retries: 1, retention: {keepLast: 8}, prune: {schedule: '@every 30s'},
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
		return u.Get("often", &s) && s.Status.LastSuccess != nil && s.Status.LastSuccess.After(calm) && s.Status.Prune.LastSuccess != nil && s.Status.Prune.LastSuccess.After(calm)
	})
	u.Belay("delete", "schedule/often").OK()
	testkit.Eventually(t, "every run has ended", func() bool { return !strings.Contains(u.Belay("status").OK().Out, "RUNNING") })
	u.Belay("check", "--read-data", "-r", "main").OK()
	cluster.S3.Download(t, cluster.Shared+"/", u.Path("copy"))
	for _, b := range backups(u, "--refresh") {
		if counts[string(b.State)+" backups"]++; b.State == backup.Good {
			u.Machine.Belay("restore", b.ID, "-r", "./copy", "--to", b.ID).OK()
			for name, at := range written {
				if content := u.Read(b.ID + "/" + name); (content != "" || at.Before(b.StartTime)) && fmt.Sprintf("%x", sha256.Sum256([]byte(content))) != name {
					t.Errorf("the good backup %s has %d other bytes for %s", b.ID, len(content), name)
				}
			}
		}
	}
	t.Log(counts)
	if counts["good backups"] < 2 || counts["backup failed"] == 0 {
		t.Error("that shows too little: it takes two good backups, and one that a mishap has hit")
	}
}
