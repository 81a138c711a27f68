package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

// mappedSource has a file whose first page is mapped and dirty, so that a write to it changes none of the file's times.
type mappedSource struct {
	busySource
	file string
	page []byte
}

// mappedWrite is a line for a busySource's scripts. It asks the test for one write, and waits for that.
const mappedWrite = "{ echo >../ask; read -r _ <../answer; }"

// newMappedSource maps the last of the files.
func newMappedSource(t *testing.T, inMemory bool, names []string, before, after string) mappedSource {
	t.Helper()
	s := mappedSource{file: names[len(names)-1]}
	s.busySource = newBusySource(t, names, before, after)
	if inMemory {
		s.moveToMemory()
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
	page, err := unix.Mmap(int(open("src/"+s.file).Fd()), 0, 1, unix.PROT_WRITE|unix.PROT_READ, unix.MAP_SHARED)
	testkit.Must(t, err)
	s.page = page
	s.write()
	go func() {
		for {
			if _, err := ask.Read(make([]byte, 1)); err != nil {
				return
			}
			s.write()
			_, _ = answer.WriteString("\n")
		}
	}()
	return s
}

func (s mappedSource) write() { s.page[0]++ }

// moveToMemory makes src a link to a directory on a tmpfs.
func (s mappedSource) moveToMemory() {
	var filesystem unix.Statfs_t
	if unix.Statfs("/dev/shm", &filesystem) != nil || filesystem.Type != unix.TMPFS_MAGIC {
		s.T.Skip("it takes a tmpfs at /dev/shm")
	}
	dir, err := os.MkdirTemp("/dev/shm", "belay-")
	testkit.Must(s.T, err)
	s.T.Cleanup(func() { _ = os.RemoveAll(dir) })
	moved := filepath.Join(dir, "src")
	testkit.Must(s.T, os.CopyFS(moved, os.DirFS(s.Path("src"))))
	testkit.Must(s.T, os.RemoveAll(s.Path("src")))
	testkit.Must(s.T, os.Symlink(moved, s.Path("src")))
	for _, name := range []string{"copies", "ask", "answer"} { // the scripts look for these beside the source
		testkit.Must(s.T, os.Symlink(s.Path(name), filepath.Join(dir, name)))
	}
}

// wantCurrent requires a part to have the mapped file as it is now.
func (s mappedSource) wantCurrent(part backup.Part) {
	s.T.Helper()
	var stored strings.Builder
	testkit.Must(s.T, s.mover.Client.Dump(s.T.Context(), part.Snapshot, filepath.Join(part.Path, s.file), &stored))
	testkit.Equal(s.T, stored.String(), s.Read("src/"+s.file))
}

// onDiskAndInMemory runs a test on the file system of the temporary directory, and on a tmpfs.
func onDiskAndInMemory(t *testing.T, test func(t *testing.T, inMemory bool)) {
	t.Parallel()
	for name, inMemory := range map[string]bool{"disk": false, "tmpfs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, inMemory)
		})
	}
}

func TestMappedDatabaseIsIncomplete(t *testing.T) {
	onDiskAndInMemory(t, func(t *testing.T, inMemory bool) {
		s := newMappedSource(t, inMemory, []string{"pg/PG_VERSION", "pg/global/pg_control", "pg/base/1/2"}, "", mappedWrite)
		_, got, _ := s.backUp(files.Request{})
		testkit.Equal(t, got.Result, string(errs.Incomplete))
	})
}

func TestMappedFileIsNotQuiet(t *testing.T) {
	onDiskAndInMemory(t, func(t *testing.T, inMemory bool) {
		s := newMappedSource(t, inMemory, []string{"data.mdb"}, "", mappedWrite)
		_, got, said := s.backUp(files.Request{})
		testkit.Equal(t, got.Result, string(backup.ConsistencyPerFile))
		testkit.Names(t, said, "data.mdb")
	})
}

func TestNextBackupHasAMappedWrite(t *testing.T) {
	onDiskAndInMemory(t, func(t *testing.T, inMemory bool) {
		s := newMappedSource(t, inMemory, []string{"data.mdb"}, "", "")
		for range 2 {
			part, got, _ := s.backUp(files.Request{})
			testkit.Equal(t, got, outcome{string(backup.ConsistencyQuiet), 1})
			s.wantCurrent(part)
			s.write()
		}
	})
}

// A write that precedes restic's look at a file leaves the same times as one that follows its reading.
func TestRepeatedCopyReadsAgainWhatHasKeptItsTimes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		held  bool
		other int64
	}{
		"a small source": {},
		"a large source": {other: 300 << 20},
		"under a hook":   {held: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.other > 0 {
				testkit.Slow(t)
			}
			const firstTime = "[ $n = 1 ] && " + mappedWrite
			s := newMappedSource(t, false, []string{"other", "data.mdb"}, firstTime, firstTime)
			testkit.Must(t, os.Truncate(s.Path("src/other"), c.other))
			var request files.Request
			if c.held {
				request.Hold = func(during func() error) error { return during() }
			}
			part, got, _ := s.backUp(request)
			testkit.Equal(t, got.Result, string(backup.ConsistencyQuiet))
			testkit.Equal(t, part.Files, 2)
			s.wantCurrent(part)
		})
	}
}

// The first write of each copy makes the page dirty, and the second follows restic's reading and leaves the times alone.
func TestNextBackupReadsWhatWasWrittenDuringTheLast(t *testing.T) {
	t.Parallel()
	for name, other := range map[string]int64{"a small source": 0, "a large source": 300 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if other > 0 {
				testkit.Slow(t)
			}
			const whileBusy = "[ -e ../busy ] && " + mappedWrite
			s := newMappedSource(t, false, []string{"other", "data.mdb"}, whileBusy, whileBusy)
			testkit.Must(t, os.Truncate(s.Path("src/other"), other))
			s.Write("busy", "")
			run := backup.Run{ID: "1", Host: "host", StartTime: time.Now()}
			_, err := s.mover.Backup(t.Context(), run, files.Request{Sources: []files.Source{{Path: s.Path("src")}}})
			testkit.Must(t, err)
			testkit.Must(t, os.Remove(s.Path("busy")))

			part, got, _ := s.backUp(files.Request{})
			testkit.Equal(t, got.Result, string(backup.ConsistencyQuiet))
			s.wantCurrent(part)
		})
	}
}

func TestUnchangedSourceIsNotReadAgain(t *testing.T) {
	t.Parallel()
	s := newBusySource(t, []string{"a"}, `echo "$*" >../arguments`, "")
	for range 2 { // the file may be younger than a tick of the clock when the first backup starts
		s.backUp(files.Request{})
	}
	_, got, _ := s.backUp(files.Request{})
	testkit.Equal(t, got, outcome{string(backup.ConsistencyQuiet), 1})
	testkit.Equal(t, strings.Contains(s.Read("arguments"), "--force"), false)
}
