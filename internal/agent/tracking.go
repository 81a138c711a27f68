package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/progress"
)

// backlog is how many bytes of output may wait for the tracker. More are dropped.
const backlog = 256 << 10

// tracking feeds a command's tracker from a queue, so that the tracker can never slow the command.
type tracking struct {
	dir   protocol.Dir
	job   protocol.Job
	start time.Time

	mu    sync.Mutex
	queue []byte

	tracker   progress.Tracker
	fileSize  atomic.Int64
	measuring atomic.Bool
}

func newTracking(dir protocol.Dir, spec protocol.Job) (*tracking, error) {
	tracker, err := progress.NewTracker(spec.Tracker)
	return &tracking{dir: dir, job: spec, start: time.Now(), tracker: tracker}, err
}

func (t *tracking) observe(lines []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queue)+len(lines) <= backlog {
		t.queue = append(t.queue, lines...)
	}
}

func (t *tracking) sample(unfinished []byte) progress.Sample {
	t.mu.Lock()
	lines := slices.Concat(t.queue, unfinished)
	t.queue = t.queue[:0]
	t.mu.Unlock()

	t.measureFile()
	reading := progress.Reading{Elapsed: time.Since(t.start), Streamed: t.streamed(), FileSize: t.fileSize.Load(), LastSize: t.job.LastSize}
	t.tracker.Observe(lines)
	sample := t.tracker.Sample(reading)
	sample.TransferredBytes = max(sample.TransferredBytes, reading.Streamed.TransferredBytes)
	sample.Blocked, sample.Report = reading.Streamed.Blocked, reading.Streamed.Report
	return sample
}

// measureFile reads the size of the tracked file. It does not wait for a slow file system, since the caller also watches the deadline.
func (t *tracking) measureFile() {
	spec := t.job.Tracker.Bytes
	if spec == nil || spec.File == "" || t.measuring.Swap(true) {
		return
	}
	path := spec.File
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.job.Dir, path)
	}
	measured := make(chan struct{})
	go func() {
		defer close(measured)
		defer t.measuring.Store(false)
		if info, err := os.Stat(path); err == nil {
			t.fileSize.Store(info.Size())
		}
	}()
	select {
	case <-measured:
	case <-time.After(20 * time.Millisecond):
	}
}

func (t *tracking) streamed() progress.Sample {
	transfers, _ := t.dir.Transfers()
	return sumOf(transfers)
}

// sumOf adds up the transfers. The sum has a total only while the size of every transfer is known.
func sumOf(transfers []protocol.Transfer) progress.Sample {
	var sum progress.Sample
	var backup, objects int64
	known := true
	for _, transfer := range transfers {
		sum.Blocked = cmp.Or(sum.Blocked, transfer.Blocked)
		sum.Report = cmp.Or(sum.Report, transfer.Report)
		sum.ProcessedBytes += transfer.Bytes
		sum.TransferredBytes += transfer.Stored
		backup = max(backup, transfer.Total)
		objects += transfer.Size
		known = known && (transfer.Bytes == 0 || transfer.Total+transfer.Size > 0)
	}
	if known {
		sum.TotalBytes = backup + objects
	}
	return sum
}
