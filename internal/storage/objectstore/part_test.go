package objectstore

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"belay.dev/belay/internal/base/errs"
)

func TestPartsFitS3AtAnySize(t *testing.T) {
	const terabyte, largestObject, gcsStep = 1e12, 5 << 40, 256 << 10
	var total int64
	for number := 1; number <= mostParts; number++ {
		size := partSize(number)
		if size < 5<<20 || size > 5<<30 || size%gcsStep != 0 {
			t.Fatalf("part %d has %d bytes, which a store would refuse", number, size)
		}
		if disk := spools * (size - spoolMemory); disk > total/200 {
			t.Fatalf("after %d bytes the parts take %d of disk, more than the documented 0.5%%", total, disk)
		}
		if total += size; number == 7000 && total < terabyte {
			t.Fatalf("7,000 parts hold only %d bytes", total)
		}
	}
	if total < largestObject {
		t.Fatalf("all parts hold only %d bytes", total)
	}
}

func TestSpoolKeepsOnDiskWhatExceedsItsMemory(t *testing.T) {
	const memory = 4096
	scratch := t.TempDir()
	spool, err := newSpool(scratch, memory)
	if err != nil {
		t.Fatal(err)
	}
	defer spool.close()
	data := make([]byte, 400_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	source := bytes.NewReader(data)
	var joined bytes.Buffer
	// A shorter part follows a longer one, and the source ends within the last.
	for _, size := range []int64{100, memory, memory + 1, 200_000, 70_000, 200_000} {
		filled, err := spool.fill(source, size)
		if err == nil {
			_, err = io.Copy(&joined, part{size: filled, data: spool}.reader())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(joined.Bytes(), data) {
		t.Fatal("the parts do not add up to the stream")
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Fatalf("a crash would leave %v", left)
	}
}

func TestSpoolWithoutAFolderSaysWhatItNeeds(t *testing.T) {
	spool, err := newSpool(filepath.Join(t.TempDir(), "absent"), 4096)
	if err != nil {
		t.Fatal(err)
	}
	defer spool.close()
	if _, err := spool.fill(bytes.NewReader(make([]byte, 5000)), 5000); !errs.Is(err, errs.DiskFull) {
		t.Fatalf("got %v", err)
	}
}

var r2 = Profile{
	Provider: S3, Bucket: "bucket", ID: "dummy", Secret: "dummy-secret", Endpoint: "https://account.eu.r2.cloudflarestorage.com",
}

func TestPartsForR2AreOfOneSize(t *testing.T) {
	const large = 200 << 30
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(large); err != nil {
		t.Fatal(err)
	}
	for source, holds := range map[io.Reader]int64{&bytes.Buffer{}: 156 << 30, file: large} {
		sizeOf := partSizes(r2, source)
		if sizeOf(1) != sizeOf(mostParts) || sizeOf(1)*mostParts < holds {
			t.Errorf("%T: the parts have from %d to %d bytes", source, sizeOf(1), sizeOf(mostParts))
		}
	}
}

// sizeRecorder stands in for a store, so nothing is dialled.
type sizeRecorder struct {
	backend
	mu    sync.Mutex
	sizes map[int]int64
}

func (r *sizeRecorder) send(_ context.Context, _ Staged, part part) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sizes[part.number] = part.size
	return "etag", nil
}

func TestUploadToR2TakesItsPartSize(t *testing.T) {
	store, err := Open(r2, Options{})
	if err != nil {
		t.Fatal(err)
	}
	recorder := &sizeRecorder{sizes: map[int]int64{}}
	store.backend = recorder
	_, err = store.Send(t.Context(), Staged{Profile: r2}, bytes.NewReader(make([]byte, spoolMemory+1)), func(int64) {})
	if err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(recorder.sizes, map[int]int64{1: spoolMemory, 2: 1}) {
		t.Fatal(recorder.sizes)
	}
}
