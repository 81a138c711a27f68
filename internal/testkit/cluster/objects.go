package cluster

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"belay.dev/belay/internal/testkit"
)

// Keys lists the objects below a prefix and, with a final question mark, the uploads that were left open.
func (s *Store) Keys(t testing.TB, prefix string) (keys []string) {
	t.Helper()
	api := s.client(t)
	for object := range api.ListObjects(t.Context(), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		testkit.Must(t, object.Err)
		keys = append(keys, strings.TrimPrefix(object.Key, prefix))
	}
	for upload := range api.ListIncompleteUploads(t.Context(), Bucket, prefix, true) {
		testkit.Must(t, upload.Err)
		keys = append(keys, strings.TrimPrefix(upload.Key, prefix)+"?")
	}
	return keys
}

// Spoil replaces the largest object below a prefix with as many zeros.
func (s *Store) Spoil(t testing.TB, prefix string) {
	t.Helper()
	api := s.client(t)
	all := slices.Collect(api.ListObjectsIter(t.Context(), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}))
	largest := slices.MaxFunc(all, func(a, b minio.ObjectInfo) int { return cmp.Compare(a.Size, b.Size) })
	_, err := api.PutObject(t.Context(), Bucket, largest.Key, bytes.NewReader(make([]byte, largest.Size)), largest.Size, minio.PutObjectOptions{})
	testkit.Must(t, err)
}

// Download copies the objects below a prefix into a folder.
func (s *Store) Download(t testing.TB, prefix, folder string) {
	for _, key := range s.Keys(t, prefix) {
		testkit.Must(t, s.client(t).FGetObject(t.Context(), Bucket, prefix+key, filepath.Join(folder, key), minio.GetObjectOptions{}))
	}
}

// Upload is the reverse.
func (s *Store) Upload(t testing.TB, folder, prefix string) {
	testkit.Must(t, fs.WalkDir(os.DirFS(folder), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			_, err = s.client(t).FPutObject(t.Context(), Bucket, prefix+key, filepath.Join(folder, key), minio.PutObjectOptions{})
		}
		return err
	}))
}

func (s *Store) client(t testing.TB) *minio.Client {
	api, err := minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, "")})
	testkit.Must(t, err)
	return api
}
