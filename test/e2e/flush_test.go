//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// workersOf counts the worker pods that a run has had.
func workersOf(u *cluster.Tenant, run string) int {
	pods := map[string]bool{}
	for _, pod := range u.Workers() {
		if strings.HasPrefix(pod.Name, "belay-"+run+"-") {
			pods[pod.Name] = true
		}
	}
	return len(pods)
}

func TestSnapshotHasWhatWasOnlyCached(t *testing.T) {
	t.Parallel()
	// The container finds its programs in /tmp/bin, where the test can take sync away.
	const container = `image: $SHELL_IMAGE, env: [{name: PATH, value: /tmp/bin}],
  command: [/bin/sh, -c, '/bin/mkdir /tmp/bin; /bin/ln -s /bin/* /tmp/bin; trap exit TERM; sleep 100000 & wait'],
  readinessProbe: {exec: {command: [test, -e, /tmp/bin/sync]}, periodSeconds: 1}`
	u := cluster.NewTenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000, Class: cluster.DiskClass, Container: container})
	wantFlushed := func(run string, workers int) {
		t.Helper()
		u.Sh("web-0", "echo cached >/data/"+run)
		backUpWeb(u, run).OK()
		made := backupOfRun(u, run)
		testkit.Equal(t, made.Consistency, backup.ConsistencySnapshot)
		testkit.Equal(t, made.Warnings, nil)
		testkit.Equal(t, storedFile(u, made, "data-web-0", run), "cached\n")
		testkit.Equal(t, workersOf(u, run), workers)
	}
	wantFlushed("by-exec", 1)

	t.Log("a worker flushes for an image that has no sync")
	u.Sh("web-0", "rm /tmp/bin/sync")
	wantFlushed("no-sync", 2)

	t.Log("it also does if sync does not end")
	u.Sh("web-0", `printf '#!/bin/sh\nexec sleep 1000\n' >/tmp/bin/sync; chmod +x /tmp/bin/sync`)
	wantFlushed("slow-sync", 2)
}
