package archive_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// eachDump reads what pg_dump of each version has made of testdata/shop.sql. VERSION.dump went
// through a pipe. VERSION.seekable went to a file, in which pg_dump has noted the offsets itself.
func eachDump(t *testing.T, test func(t *testing.T, piped, seekable []byte)) {
	for _, version := range []string{"15", "18"} {
		t.Run(version, func(t *testing.T) {
			piped, first := os.ReadFile(filepath.Join("testdata", version+".dump"))
			seekable, second := os.ReadFile(filepath.Join("testdata", version+".seekable"))
			if err := errors.Join(first, second); err != nil {
				t.Fatal(err)
			}
			test(t, piped, seekable)
		})
	}
}

func scan(data []byte, visit func(*archive.Entry, io.Reader) error) (*archive.Reader, error) {
	dump, err := archive.Open(bytes.NewReader(data))
	if err == nil {
		err = dump.Scan(visit)
	}
	return dump, err
}

func TestRowsAreCountedAndRead(t *testing.T) {
	eachDump(t, func(t *testing.T, piped, _ []byte) {
		var notes []byte
		dump, err := scan(piped, func(data *archive.Entry, rows io.Reader) (err error) {
			if data.Name == "notes" {
				notes, err = io.ReadAll(rows)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		counts := map[string]int64{}
		for _, data := range dump.Entries.OfKind("TABLE DATA") {
			counts[data.Name] = data.Rows
		}
		if diff := cmp.Diff(map[string]int64{"notes": 3, "empty": 0, "no_columns": 2}, counts); diff != "" {
			t.Error(diff)
		}
		if want := "two\\nlines\n\\\\.\n\n\\.\n\n\n"; string(notes) != want {
			t.Errorf("got the rows %q, want %q", notes, want)
		}
		if grant := dump.Entries.Find("ACL", "public", "TABLE notes"); grant == nil || grant.Section != archive.PostData {
			t.Errorf("got the grant %+v, want one that comes after the data", grant)
		}
	})
}

func TestEveryCutIsNoticed(t *testing.T) {
	eachDump(t, func(t *testing.T, piped, _ []byte) {
		for size := len(piped) - 1; size >= 0; size -= 1 + (len(piped)-size)/200 {
			if _, err := scan(piped[:size], nil); err == nil {
				t.Fatalf("%d of %d bytes pass for a whole dump", size, len(piped))
			}
		}
		for _, other := range [][]byte{append(bytes.Clone(piped), piped...), []byte("-- PostgreSQL database dump\n")} {
			if _, err := scan(other, nil); !errors.Is(err, archive.ErrFormat) {
				t.Errorf("got %v for what is not one dump", err)
			}
		}
	})
}

type memory []byte

func (m memory) WriteAt(data []byte, at int64) (int, error) { return copy(m[at:], data), nil }

func TestOffsetsAreThoseOfPgDump(t *testing.T) {
	eachDump(t, func(t *testing.T, piped, seekable []byte) {
		dump, err := scan(piped, nil)
		if err == nil {
			err = dump.WriteOffsets(memory(piped))
		}
		const header = 64 // which has the time
		if err != nil || !bytes.Equal(piped[header:], seekable[header:]) {
			t.Fatalf("the dump differs from the one that pg_dump wrote to a file (%v)", err)
		}
	})
}
