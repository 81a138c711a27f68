package objectstore

import (
	"cmp"
	"crypto/md5"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/errs"
)

const (
	mostParts = 10_000 // S3's limit
	firstPart = 8 << 20
	// spools is how many parts exist at once, and spoolMemory how much of each is in memory.
	spools      = 4
	spoolMemory = 16 << 20
)

// partSize doubles every thousand parts, which lets a stream of unknown size reach S3's largest object.
func partSize(number int) int64 { return firstPart << ((number - 1) / 1000) }

// partSizes returns the size of each part of an upload, by its number. Cloudflare R2 refuses, once it has all parts, an upload whose parts
// differ in size. There they are as large as a spool's memory, or larger if the source is a file that needs it.
func partSizes(profile Profile, source io.Reader) func(number int) int64 {
	if !strings.HasSuffix(strings.ToLower(profile.host()), ".r2.cloudflarestorage.com") {
		return partSize
	}
	size := int64(spoolMemory)
	if file, ok := source.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			size = max(size, info.Size()/mostParts+1)
		}
	}
	return func(int) int64 { return size }
}

// part is a piece of an upload. Only the last is shorter than the rest, and it may be empty.
type part struct {
	number       int
	offset, size int64
	last         bool
	data         io.ReaderAt
	// checksum is the CRC-32C of the stream up to the part's end.
	checksum uint32
}

func (p part) reader() *io.SectionReader { return io.NewSectionReader(p.data, 0, p.size) }

// md5 lets the store refuse a part that changed on its way.
func (p part) md5() ([]byte, error) {
	hash := md5.New()
	_, err := io.Copy(hash, p.reader())
	return hash.Sum(nil), err
}

// spool holds one part until the store has it: the start in memory, and the rest in a file without a name.
type spool struct {
	scratch string

	// mu protects memory from a request that was given up, which may read on after close.
	mu sync.RWMutex
	// memory is mapped, not allocated: pages cost only once used, and give the collector no reason to let garbage grow.
	memory []byte
	file   *os.File
}

func newSpool(scratch string, memory int) (*spool, error) {
	mapped, err := unix.Mmap(-1, 0, memory, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, errs.New(errs.Failed, "no memory for a part (%v); raise the limit", err)
	}
	return &spool{scratch: scratch, memory: mapped}, nil
}

// fill takes size bytes, or fewer if the source ends.
func (s *spool) fill(source io.Reader, size int64) (int64, error) {
	var filled int64
	for head := min(size, int64(len(s.memory))); filled < head; {
		n, err := source.Read(s.memory[filled:head])
		filled += int64(n)
		if errors.Is(err, io.EOF) {
			return filled, nil
		} else if err != nil {
			return filled, err
		}
	}
	if filled == size {
		return filled, nil
	}
	rest, err := io.CopyBuffer(&overflow{spool: s}, io.LimitReader(source, size-filled), make([]byte, 64<<10))
	return filled + rest, err
}

type overflow struct {
	*spool
	offset int64
}

func (o *overflow) Write(data []byte) (n int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.file == nil {
		if o.file, err = os.CreateTemp(o.scratch, "belay-part-"); err == nil {
			err = os.Remove(o.file.Name())
		}
	}
	if err == nil {
		n, err = o.file.WriteAt(data, o.offset)
	}
	o.offset += int64(n)
	if err != nil {
		return n, errs.New(errs.DiskFull, "a stream this long needs room in %s (%v); set TMPDIR to a directory with 0.5%% of the stream's size free",
			cmp.Or(o.scratch, os.TempDir()), err)
	}
	return n, nil
}

func (s *spool) ReadAt(data []byte, offset int64) (int, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.memory == nil {
		return 0, os.ErrClosed
	}
	head := int64(len(s.memory))
	n := copy(data, s.memory[min(offset, head):])
	if n == len(data) {
		return n, nil
	}
	rest, err := s.file.ReadAt(data[n:], offset+int64(n)-head)
	return n + rest, err
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = unix.Munmap(s.memory)
	s.memory = nil
	if s.file != nil {
		_ = s.file.Close()
	}
}
