package files_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

func TestDatabaseThatIsWrittenThroughAMemoryMap(t *testing.T) {
	t.Parallel()
	// Each copy is followed by one write, which the wrapper asks for and then waits for.
	postgres := []string{"pg/PG_VERSION", "pg/global/pg_control", "pg/base/1/2"}
	s := newBusySource(t, postgres, "", "echo >../ask; read -r _ <../answer")
	var filesystem unix.Statfs_t
	testkit.Must(t, unix.Statfs(s.Path("src"), &filesystem))
	if filesystem.Type == unix.TMPFS_MAGIC {
		t.Skip("tmpfs does not track writes through a memory map")
	}
	open := func(name string) *os.File {
		file, err := os.OpenFile(s.Path(name), os.O_RDWR, 0)
		testkit.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	testkit.Must(t, unix.Mkfifo(s.Path("ask"), 0o600))
	testkit.Must(t, unix.Mkfifo(s.Path("answer"), 0o600))
	ask, answer := open("ask"), open("answer")
	page, err := unix.Mmap(int(open("src/pg/base/1/2").Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	testkit.Must(t, err)
	page[0]++
	go func() {
		for {
			if _, err := ask.Read(make([]byte, 1)); err != nil {
				return
			}
			page[0]++
			_, _ = answer.WriteString("\n")
		}
	}()
	_, got, _ := s.backUp(files.Request{})
	testkit.Equal(t, got.Result, string(errs.Incomplete))
}
