//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// diskClaim is a claim that only one node can have at a time.
func diskClaim(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", name, cluster.DiskClass)
}

func TestReplicasOnTwoNodesComeBack(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: 2, podManagementPolicy: Parallel, selector: {matchLabels: {app: web}},
  volumeClaimTemplates: [` + diskClaim("data") + `],
  template: {metadata: {labels: {app: web}}, spec: {securityContext: {runAsUser: 1000, fsGroup: 1000},
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}},
    ` + podSpec(idle, "volumeMounts: [{name: data, mountPath: /data}]") + `}}}}`)
	onBoth := func(script string) string {
		var printed strings.Builder
		for _, pod := range []string{"web-0", "web-1"} {
			u.AwaitReady(pod)
			printed.WriteString(u.Sh(pod, script))
		}
		return printed.String()
	}
	onBoth("hostname >/data/name")
	u.Belay("backup", "sts/web", "-r", "main").OK()
	onBoth("echo changed >/data/name")
	u.Belay(restoreWeb("--overwrite")...).OK()
	testkit.Equal(t, onBoth("cat /data/name"), "web-0\nweb-1\n")
}
