package objectstore

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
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
