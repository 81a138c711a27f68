package backup_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func TestManySmallFilesAreReadBackByTheirPacks(t *testing.T) {
	const files = 200
	backend := s3mem.New()
	testkit.Must(t, backend.CreateBucket("bucket"))
	put := func(name string, content []byte) {
		modified := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
		_, err := backend.PutObject("bucket", name, modified, bytes.NewReader(content), int64(len(content)), nil)
		testkit.Must(t, err)
	}
	for name, content := range testkit.BlankRepository() {
		put(name, []byte(content))
	}
	var requests atomic.Int64
	s3 := gofakes3.New(backend).Server()
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		s3.ServeHTTP(w, request)
	}))
	defer store.Close()
	client := &restic.Client{Binary: filepath.Join(testkit.Bin(t), "restic"), CacheDir: t.TempDir(), Repository: restic.Repository{
		URL: "s3:" + store.URL + "/bucket", Password: testkit.Password, Env: map[string]string{"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"},
	}}
	source := t.TempDir()
	backUp := func(large string) []backup.Part {
		testkit.Write(t, filepath.Join(source, "large"), large)
		summary, err := client.Backup(t.Context(), restic.Backup{Contents: source})
		testkit.Must(t, err)
		return []backup.Part{{Snapshot: summary.SnapshotID, Kind: backup.Directory, Files: summary.Files, Bytes: summary.Bytes}}
	}
	for i := range files {
		testkit.Write(t, filepath.Join(source, fmt.Sprint("note-", i)), fmt.Sprint("note ", i))
	}
	older, newer := backUp(testkit.Noise(1, 400<<10)), backUp("")

	requests.Store(0)
	var last progress.Sample
	testkit.Must(t, backup.Verify(t.Context(), client, older, func(sample progress.Sample) { last = sample }))
	testkit.Equal(t, []any{requests.Load() < files/5, last.Fraction}, []any{true, 1.0})

	// The large file fills the middle of the pack that it shares with the small ones.
	listed, err := backend.ListBucket("bucket", &gofakes3.Prefix{HasPrefix: true, Prefix: "data/"}, gofakes3.ListBucketPage{})
	testkit.Must(t, err)
	for _, pack := range listed.Contents {
		if pack.Size > 400<<10 {
			object, err := backend.GetObject("bucket", pack.Key, nil)
			testkit.Must(t, err)
			content, _ := io.ReadAll(object.Contents)
			content[len(content)/2] ^= 0xff
			put(pack.Key, content)
		}
	}
	ignore := func(progress.Sample) {}
	testkit.Because(t, backup.Verify(t.Context(), client, older, ignore), errs.Damaged, "reading the backup back")
	testkit.Must(t, backup.Verify(t.Context(), client, newer, ignore))
}
