//go:build bench

// Package cluster_test measures the figures of docs/performance.md that need a cluster. A miss is reported, and fails nothing.
package cluster_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// timed is the time from an object's creation until a watch first sees it done.
func timed[T client.Object](t *testing.T, object T, list client.ObjectList, text string, done func(T) bool) float64 {
	testkit.Must(t, yaml.UnmarshalStrict([]byte(text), object))
	changes, err := cluster.API.Watch(t.Context(), list, client.InNamespace(object.GetNamespace()), client.MatchingFields{"metadata.name": object.GetName()}, cluster.FromCache())
	testkit.Must(t, err)
	defer changes.Stop()
	syscall.Sync()
	start := time.Now()
	testkit.Must(t, cluster.API.Create(t.Context(), object))
	for change := range changes.ResultChan() {
		if seen, ok := change.Object.(T); ok && done(seen) {
			return time.Since(start).Seconds()
		}
	}
	t.Fatal("the watch ended")
	return 0
}

func bareJob(t *testing.T, u *cluster.Tenant, name, url string) float64 {
	text := fmt.Sprintf(`{metadata: {name: %s, namespace: %s}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never,
  securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-0}}],
  containers: [{name: restic, image: '%s', imagePullPolicy: IfNotPresent, command: [restic, backup, --cache-dir=/tmp/cache, -r, '%s', /data], %s,
    volumeMounts: [{name: data, mountPath: /data, readOnly: true}], envFrom: [{secretRef: {name: repository-main}}],
    env: [{name: RESTIC_PASSWORD, valueFrom: {secretKeyRef: {name: repository-main, key: password}}}]}]}}}}`, name, u.Namespace, cluster.Image, url, cluster.Hardened)
	return timed(t, &batchv1.Job{}, &batchv1.JobList{}, text, func(job *batchv1.Job) bool {
		if job.Status.Failed > 0 {
			t.Fatal("the Job failed")
		}
		return job.Status.CompletionTime != nil
	})
}

func actionSet(t *testing.T, u *cluster.Tenant, name string) float64 {
	text := fmt.Sprintf("{metadata: {name: %s, namespace: %s}, spec: {actions: [{name: backup, blueprint: volumes, repository: main, object: {kind: pvc, name: data-web-0}}]}}", name, u.Namespace)
	return timed(t, &v1alpha1.ActionSet{}, &v1alpha1.ActionSetList{}, text, func(set *v1alpha1.ActionSet) bool {
		if set.Status.Error != nil {
			t.Fatal(set.Status.Error.Message)
		}
		return set.Status.State == v1alpha1.StateComplete
	})
}

func TestOverheadOverAJob(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Restricted)
	url := cluster.S3.URL(cluster.Ordinary)
	u.AddRepository(url)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	for _, c := range []struct {
		name         string
		files, bytes int
		rounds       int
		limit        func(bare float64) float64
	}{
		{"5 MB", 5, 1e6, 7, func(bare float64) float64 { return 1.4 * bare }},
		{"2 GB", 40, 50e6, 3, func(bare float64) float64 { return 1.05*bare + 3 }},
	} {
		var own, bare []float64
		for round := range 2 * c.rounds {
			// New data each time, or restic would have nothing to store.
			u.Sh("web-0", fmt.Sprintf("cd /data; rm -f *; for n in $(seq %d); do dd if=/dev/urandom of=$n bs=%d count=1 iflag=fullblock 2>/dev/null; done", c.files, c.bytes))
			name := fmt.Sprintf("run-%d-%d", c.files, round)
			if (round+1)/2%2 == 0 {
				bare = append(bare, bareJob(t, u, name, url))
			} else {
				own = append(own, actionSet(t, u, name))
			}
		}
		limit := c.limit(testkit.Median(bare))
		testkit.Report(testkit.Median(own) <= limit, "backup of a %s volume: %.1f s against a bare Job's %.1f s; the limit is %.1f s (rounds: %.1f against %.1f)",
			c.name, testkit.Median(own), testkit.Median(bare), limit, own, bare)
	}
	reportMemory(t)
}

// operatorFile finds the operator among this machine's processes, as on the lab, and reads one of its files in /proc.
func operatorFile(t *testing.T, name string) string {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	i := slices.IndexFunc(commands, func(path string) bool {
		return strings.Contains(testkit.Read(path), "belay\x00serve\x00--namespace=belay-system")
	})
	if i < 0 {
		t.Skip("the operator does not run on this machine, so it cannot be measured")
	}
	return testkit.Read(filepath.Join(filepath.Dir(commands[i]), name))
}

func megabytes(t *testing.T, field string) float64 {
	return megabytesIn(operatorFile(t, "status"), field)
}

func megabytesIn(status, field string) float64 {
	kilobytes, _ := strconv.ParseFloat(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(status)[1], 64)
	return kilobytes * 1024 / 1e6
}

func reportMemory(t *testing.T) {
	time.Sleep(time.Minute)
	testkit.Report(megabytes(t, "VmRSS") < 50,
		"the operator, a minute after those runs: %.0f MB resident, of which %.0f MB is its own and the rest its program file; the peak was %.0f MB; the limit is 50 MB",
		megabytes(t, "VmRSS"), megabytes(t, "RssAnon"), megabytes(t, "VmHWM"))
}
