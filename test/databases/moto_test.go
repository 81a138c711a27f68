//go:build e2e

package databases_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/rds"
	"github.com/minio/minio-go/v7"
	s3keys "github.com/minio/minio-go/v7/pkg/credentials"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

const motoRegion = "eu-west-1"

// moto stands for RDS and S3. It runs no database, so PGHOSTADDR leads all of its endpoints to loopback.
type moto struct {
	*testkit.Machine
	rds *rds.Client
	s3  *minio.Client
}

func startMoto(t *testing.T) moto {
	t.Helper()
	t.Parallel()
	port := testkit.FreePort(t)
	server := exec.Command(filepath.Join(testkit.Root(), "bin/tools/moto/bin/moto_server"), "-H", "127.0.0.1", "-p", port)
	if !testkit.Exists(server.Path) {
		t.Fatal("moto is not installed; run `make test-rds`")
	}
	m := moto{Machine: testkit.NewMachine(t)}
	server.Env = m.Env
	address := testkit.Serve(t, port, server)
	url := "http://" + address
	m.Machine = m.With("AWS_ENDPOINT_URL=" + url)
	m.rds = rds.New(rds.Options{Region: motoRegion, BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy-secret", "")})
	var err error
	m.s3, err = minio.New(address, &minio.Options{Region: motoRegion, Creds: s3keys.NewStaticV4("dummy", "dummy-secret", ""), Transport: &http.Transport{}})
	testkit.Must(t, err)
	testkit.Must(t, m.s3.MakeBucket(t.Context(), "dumps", minio.MakeBucketOptions{Region: motoRegion}))
	m.Write("aws.yaml", fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: aws}, stringData: {aws_access_key_id: dummy-id, aws_secret_access_key: dummy-secret}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %q}}
---
apiVersion: belay.dev/v1alpha1
kind: Profile
metadata: {name: s3}
location: {type: s3Compliant, bucket: dumps, region: %s, endpoint: '%s'}
credential: {type: secret, secret: {name: aws}}
`, password, motoRegion, url))
	m.Belay("apply", "-f", "aws.yaml").OK()
	return m
}

// run calls an action of the example.
func (m moto) run(action, name string, args ...string) testkit.Result {
	m.T.Helper()
	if action == "backup" {
		args = slices.Concat(args, []string{"--blueprint", filepath.Join(testkit.Root(), "examples/rds.yaml"), "--profile", "s3", "--secret", "db=db"})
	}
	result := m.Belay(slices.Concat([]string{"run", action, "--name", name, "--env", "PGHOSTADDR=127.0.0.1", "--timeout", "3m"}, args)...)
	if shown := result.Out + result.Err + m.Belay("logs", name).Out + m.Belay("get", "actionset", name, "-o", "json").Out; strings.Contains(shown, canary) {
		m.T.Fatalf("the password shows:\n%s", shown)
	}
	return result
}

func (m moto) artifact(set string) map[string]string {
	m.T.Helper()
	return testkit.Decode[v1alpha1.ActionSet](m.Belay("get", "actionset", set, "-o", "json")).Status.Actions[0].Artifacts["rds"].KeyValue
}

// inventory names the clusters, the instances, and then the manual snapshots of both.
func (m moto) inventory() string {
	m.T.Helper()
	ctx, manual := m.T.Context(), new("manual")
	var names []string
	clusters, err := m.rds.DescribeDBClusters(ctx, nil)
	testkit.Must(m.T, err)
	for _, cluster := range clusters.DBClusters {
		names = append(names, *cluster.DBClusterIdentifier)
	}
	instances, err := m.rds.DescribeDBInstances(ctx, nil)
	testkit.Must(m.T, err)
	for _, instance := range instances.DBInstances {
		names = append(names, *instance.DBInstanceIdentifier+":"+*instance.DBInstanceClass)
	}
	snapshots, err := m.rds.DescribeDBSnapshots(ctx, &rds.DescribeDBSnapshotsInput{SnapshotType: manual})
	testkit.Must(m.T, err)
	for _, snapshot := range snapshots.DBSnapshots {
		names = append(names, *snapshot.DBSnapshotIdentifier)
	}
	clusterSnapshots, err := m.rds.DescribeDBClusterSnapshots(ctx, &rds.DescribeDBClusterSnapshotsInput{SnapshotType: manual})
	testkit.Must(m.T, err)
	for _, snapshot := range clusterSnapshots.DBClusterSnapshots {
		names = append(names, *snapshot.DBClusterSnapshotIdentifier)
	}
	return phaseID.ReplaceAllString(strings.Join(names, " "), "ID")
}

func (m moto) dumps() []string {
	m.T.Helper()
	var keys []string
	for object := range m.s3.ListObjects(m.T.Context(), "dumps", minio.ListObjectsOptions{Recursive: true}) {
		testkit.Must(m.T, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

// putDump stores files in Kanister's form, in place of a backup's own dump.
func (m moto) putDump(key string, files map[string]string) {
	m.T.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, content := range files {
		testkit.Must(m.T, archive.WriteHeader(&tar.Header{Name: "backup/" + name + ".sql", Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		testkit.Must(m.T, err)
	}
	testkit.Must(m.T, errors.Join(archive.Close(), zipped.Close()))
	_, err := m.s3.PutObject(m.T.Context(), "dumps", key, &packed, int64(packed.Len()), minio.PutObjectOptions{DisableContentSha256: true})
	testkit.Must(m.T, err)
}

var phaseID = regexp.MustCompile(`[0-9a-f]{12}`)
