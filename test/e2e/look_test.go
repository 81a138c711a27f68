//go:build e2e

package e2e

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestLookingInsideANamespace(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	// Only a worker can read a repository on a PVC.
	u.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: vault}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	u.AddRepository("claim:vault/belay")
	u.Deploy(cluster.App{Name: "web", User: 1000})
	source := "namespace/" + u.Namespace
	sum := u.Sh("web-0", "cd /data; echo one >note; head -c 30000000 /dev/urandom >blob; md5sum <blob")
	u.Kubectl("create", "configmap", "settings", "--from-literal=colour=red").OK()
	u.Belay("backup", source, "-r", "main", "--name", "first").OK()
	u.Sh("web-0", "echo two >/data/note")
	u.Kubectl("patch", "configmap", "settings", "-p", `{"data": {"colour": "blue"}}`).OK()
	u.Kubectl("patch", "secret", "app", "-p", `{"stringData": {"password": "another"}}`).OK()
	u.Belay("backup", source, "-r", "main", "--name", "second").OK()

	u.Belay("ls", "latest", "--source", source, "-r", "main").OK("ConfigMap/settings", "Secret/app", "/statefulset/web/note")
	u.Belay("cat", "first", "ConfigMap/settings", "-r", "main").OK("kind: ConfigMap", "colour: red")
	encoded := base64.StdEncoding.EncodeToString([]byte(cluster.Canary))
	u.Belay("cat", "first", "Secret/app", "-r", "main").OK(encoded)
	blob := u.Belay("cat", "latest", "/blob", "--source", "pvc/data-web-0", "-r", "main").OK().Out
	testkit.Equal(t, fmt.Sprintf("%x  -\n", md5.Sum([]byte(blob))), sum)
	testkit.Equal(t, testkit.Decode[[]inside.Change](u.JSON("diff", "first", "latest", "-r", "main").OK()), []inside.Change{
		{Path: "Secret/app", Change: inside.Changed, Fields: []inside.Field{{Path: "data.password", Change: inside.Changed}}},
		{Path: "ConfigMap/settings", Change: inside.Changed, Fields: []inside.Field{{Path: "data.colour", Change: inside.Changed, From: `"red"`, To: `"blue"`}}},
		{Path: "/statefulset/web/note", Change: inside.Changed},
	})
	u.JSON("cat", "first", "ConfigMap/none", "-r", "main").Refused(errs.NoMatch, "ConfigMap/none")
	testkit.Eventually(t, "only the backups' ActionSets are left", func() bool {
		return strings.Count(u.Kubectl("get", "actionsets", "-o", "name").OK().Out, "\n") == 2
	})
}

func TestOneFileComesBackWithNoDowntime(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000, Class: cluster.DiskClass})
	u.Sh("web-0", `cd /data; mkdir -p conf pg/global pg/pg_wal/archive_status; head -c 20000000 /dev/zero >conf/big
echo old | tee conf/lost other pg/PG_VERSION; chmod 600 other`)
	backUpWeb(u, "first").OK()
	u.Sh("web-0", "cd /data; rm conf/lost; echo new | tee conf/big other pg/PG_VERSION extra")
	// In a namespace that is not enabled, this machine reads the repository.
	direct := cluster.Visitor(t).Belay("cat", "latest", "/other", "--source", u.Namespace+":pvc/data-web-0", "-r", cluster.S3.URL(cluster.Shared))
	testkit.Equal(t, direct.OK().Out, "old\n")
	const others = "cd /data; stat -c '%n %i %a %u:%g %Z' other extra pg/PG_VERSION; stat -c %a . conf; ls -A; cat other"
	identity := func() string {
		return u.Sh("web-0", others) + u.Kubectl("get", "sts/web", "pod/web-0", "-o", "jsonpath={.items[*].metadata['uid','generation']}").OK().Out
	}
	before := identity()
	restore := func(flags ...string) testkit.Result {
		return u.JSON(append([]string{"restore", "latest", "--source", "pvc/data-web-0", "-r", "main"}, flags...)...)
	}

	restore("--include", "/conf/lost").OK()
	restore("--include", "/conf/big").Because(errs.NotEmpty, "/conf/big", "--overwrite")
	restore("--include", "/pg/PG_VERSION", "--overwrite").Because(errs.InUse, "PostgreSQL", "live=false")
	// The application sees the old file and then the new one, and nothing in between.
	watcher := u.Start("kubectl", "exec", "-n", u.Namespace, "web-0", "--", "sh", "-c",
		`echo watching >&2; size=4; while [ "$size" = 4 ]; do size=$(stat -c %s /data/conf/big); done; echo $size`)
	watcher.AwaitError("watching")
	restore("--include", "/conf/big", "--overwrite").OK()
	testkit.Equal(t, watcher.End().OK().Out, "20000000\n")
	testkit.Equal(t, u.Sh("web-0", "cat /data/conf/lost"), "old\n")
	testkit.Equal(t, identity(), before)

	restore("--include", "/pg/PG_VERSION", "--overwrite", "--option", "live=false").OK()
	testkit.Equal(t, u.Sh("web-0", "cat /data/pg/PG_VERSION"), "old\n")
}
