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

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/backup"
	"belay.dev/belay/internal/installation"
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

	mishaps := []struct {
		name string
		do   func()
	}{
		{"kills of the operator", func() {
			u.Kubectl("delete", "pods", "-n", installation.Namespace, "--all", "--force", "--grace-period=0").OK()
		}},
		{"kills of the workers", func() { u.Kubectl("delete", "pods", "-l", v1alpha1.LabelWorker, "--force", "--grace-period=0") }},
		{"outages of the store", func() { valve.Down.Store(true) }},
	}
	counts := map[string]int{}
	for end := time.Now().Add(length); time.Now().Before(end); valve.Down.Store(false) {
		write()
		time.Sleep(time.Duration(dice.IntN(12_000)) * time.Millisecond) // the moments are what is random
		mishap := mishaps[dice.IntN(len(mishaps))]
		mishap.do()
		counts[mishap.name]++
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
	testkit.Equal(t, counts["good backups"] > 1, true)
}
