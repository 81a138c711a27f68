//go:build e2e

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	result := cluster.Visitor(t).Follow("getting-started-cluster.md", "Back up", "tour", "e2e-"+rand.String(6), "busybox", cluster.ShellImage)
	t.Log(result.OK("good", "rope, harness, helmet\n", "statefulset/web", "deleted").Out)
}

func TestReadme(t *testing.T) {
	t.Parallel()
	pg, u := databases[0], cluster.Visitor(t).In("e2e-"+rand.String(6))
	u.Kubectl("create", "namespace", u.Namespace).OK()
	t.Cleanup(func() { u.Kubectl("delete", "namespace", u.Namespace, "--wait=false") })
	u.Kubectl("create", "secret", "generic", "app", "--from-literal=password="+cluster.Canary).OK()
	u.Deploy(pg.app)
	sh := func(script string) string { return u.Sh("pg-0", pg.prelude+"\n"+script) }
	sum := sh(pg.fill + "\n" + pg.checksum)

	// The suite has installed Belay, and no one is there to answer the restore's question.
	result := cluster.Visitor(t).FollowReadme("belay enable", "shop", u.Namespace,
		"ID=…", "ID="+cluster.AccessKey, "KEY=…", "KEY="+cluster.SecretKey, "s3:https://s3.example.com/backups", cluster.S3.URL(cluster.Shared),
		"belay restore", "kubectl exec -n "+u.Namespace+" pg-0 -- psql -h /tmp -U admin shop -c 'TRUNCATE item'; belay restore --overwrite")
	t.Log(result.OK("good").Out)
	testkit.Equal(t, sh(pg.checksum), sum)
}
