// Package miniokit runs MinIO, which enforces S3 Object Lock, and does to a bucket what a thief of its keys could.
package miniokit

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/testkit"
)

// The server's buckets.
const (
	Locked = "locked"
	Plain  = "plain"
)

// Server is one MinIO, with keys of its own.
type Server struct {
	*minio.Client
	Address, AccessKey, SecretKey string
	// Stop kills it.
	Stop func()
	t    testing.TB
}

// Start runs a server on an address of this machine until the test ends.
func Start(t testing.TB, host string) *Server {
	t.Helper()
	return StartIn(t, host, t.TempDir())
}

// StartIn is Start with a directory for the data, which an earlier server may have had.
func StartIn(t testing.TB, host, directory string) *Server {
	t.Helper()
	s := &Server{Address: net.JoinHostPort(host, testkit.FreePort(t)), AccessKey: "dummy-" + rand.String(6), SecretKey: "dummy-" + rand.String(16), t: t}
	server := exec.Command(filepath.Join(testkit.Root(), "bin/tools/minio/bin/minio"), "server", "--quiet", "--address", s.Address, directory)
	server.Env = []string{"HOME=" + t.TempDir(), "MINIO_ROOT_USER=" + s.AccessKey, "MINIO_ROOT_PASSWORD=" + s.SecretKey, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	testkit.Must(t, server.Start())
	s.Stop = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	t.Cleanup(s.Stop)
	var err error
	s.Client, err = minio.New(s.Address, &minio.Options{Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), MaxRetries: 1})
	testkit.Must(t, err)
	for _, bucket := range []string{Locked, Plain} {
		testkit.Eventually(t, "MinIO has the bucket "+bucket, func() bool {
			_ = s.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{ObjectLocking: bucket == Locked})
			exists, _ := s.BucketExists(t.Context(), bucket)
			return exists
		})
	}
	return s
}

// URL is that of a location in restic's syntax.
func (s *Server) URL(bucket, prefix string) string {
	return "s3:http://" + s.Address + "/" + bucket + "/" + prefix
}

// Env has the server's keys.
func (s *Server) Env() []string {
	return []string{"AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey}
}

// LimitedEnv has temporary keys that may do all but bypass a lock.
func (s *Server) LimitedEnv() []string {
	s.t.Helper()
	const policy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]},
		{"Effect": "Deny", "Action": ["s3:BypassGovernanceRetention"], "Resource": ["arn:aws:s3:::*"]}]}`
	role, err := credentials.NewSTSAssumeRole("http://"+s.Address,
		credentials.STSAssumeRoleOptions{AccessKey: s.AccessKey, SecretKey: s.SecretKey, Policy: policy})
	testkit.Must(s.t, err)
	keys, err := role.GetWithContext(nil)
	testkit.Must(s.t, err)
	return []string{"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey, "AWS_SESSION_TOKEN=" + keys.SessionToken}
}

// Versions lists the versions and the delete markers below a prefix.
func (s *Server) Versions(bucket, prefix string) (versions []minio.ObjectInfo) {
	s.t.Helper()
	for version := range s.ListObjectsIter(s.t.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}) {
		testkit.Must(s.t, version.Err)
		versions = append(versions, version)
	}
	return versions
}

// Overwrite replaces an object.
func (s *Server) Overwrite(bucket, key string) {
	s.t.Helper()
	const text = "pay up"
	_, err := s.PutObject(s.t.Context(), bucket, key, strings.NewReader(text), int64(len(text)), minio.PutObjectOptions{SendContentMd5: true})
	testkit.Must(s.t, err)
}

// Wreck deletes each version that the store lets go, overwrites every object, and deletes every second one. It returns how many versions were refused.
func (s *Server) Wreck(bucket, prefix string) (refused int) {
	s.t.Helper()
	keys := map[string]bool{}
	for _, version := range s.Versions(bucket, prefix) {
		keys[version.Key] = true
		if s.RemoveObject(s.t.Context(), bucket, version.Key, minio.RemoveObjectOptions{VersionID: version.VersionID}) != nil {
			refused++
		}
	}
	for key := range keys {
		s.Overwrite(bucket, key)
		if key[len(key)-1]%2 == 0 {
			testkit.Must(s.t, s.RemoveObject(s.t.Context(), bucket, key, minio.RemoveObjectOptions{}))
		}
	}
	return refused
}
