package restic

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/safepipe"
)

// lockPatience outlasts another program's short exclusive lock.
const lockPatience = "2m"

// Backup describes one snapshot to take: of Path, of Contents, or of standard input under the name Stream.
type Backup struct {
	Host string
	Tags []string

	Path     string
	Excludes []string

	// Contents is a directory of new files, which become the top of the snapshot.
	Contents string
	// Parent, if set, is a snapshot of the same Path or Contents, whose files need not be read again.
	Parent string

	Stream string
	Stdin  io.Reader
	// WhenReady has BackupFrom begin to write only once restic has its lock and its index, which can take minutes.
	WhenReady bool
	// Runner, if set, runs restic and supplies its standard input.
	Runner Runner

	// Reread reads every file, also those whose size and times are as in the previous snapshot.
	Reread bool
	// IgnoreInode compares a file with the previous snapshot by its size and modification time alone.
	IgnoreInode bool
	// Fast takes restic's fastest compression, unless the repository's variables choose one.
	Fast bool
	// Impatient gives up on a failing store after a few tries.
	Impatient bool
	// NoLockWait fails at once if the repository is locked.
	NoLockWait bool

	Report func(progress.Sample)
}

const unlockAfter = 20 * time.Second

// Backup takes a snapshot. After an unreadable file the snapshot exists, and the error is Incomplete.
func (c *Client) Backup(ctx context.Context, backup Backup) (Summary, error) {
	parentFlag := ""
	if backup.Contents != "" {
		backup.Path, backup.Reread = ".", true // no earlier snapshot has these files
	}
	// A stream is always read whole, so looking for a parent would only read every snapshot.
	if backup.Reread || backup.Stream != "" {
		parentFlag = "--force"
	}
	if backup.Parent != "" {
		parentFlag = "--parent=" + backup.Parent
	}
	summary, seen, err := c.backup(ctx, backup, parentFlag)
	if err != nil && ctx.Err() == nil && backup.Stream == "" && seen.lacksParent() {
		summary, seen, err = c.backup(ctx, backup, c.parentFlag(ctx, backup))
	}
	// Another installation may have forgotten the parent since it was listed.
	if err != nil && ctx.Err() == nil && backup.Parent != "" && strings.Contains(seen.fatal, "failed to load snapshot "+backup.Parent[:8]) {
		summary, seen, err = c.backup(ctx, backup, "--force")
	}
	// restic also calls a backup incomplete for what it could not take over from the parent, though it has stored that anew.
	// It passes over a file that vanishes before it is opened, and reports one that vanishes a moment later.
	if errs.Is(err, errs.Incomplete) && seen.unreadable == 0 && seen.reread+seen.vanished > 0 {
		err = nil
	}
	if err == nil && summary.SnapshotID == "" {
		err = errors.New("restic backup ended without reporting a snapshot")
	}
	return summary, err
}

// BackupFrom stores what write writes as the stream of a snapshot, and makes no snapshot if write fails. write returns the stream's size.
// stop has to end write, if restic ends first.
func (c *Client) BackupFrom(ctx context.Context, backup Backup, write func(io.Writer) (int64, error), stop func()) (Summary, error) {
	var size int64
	if backup.WhenReady {
		backup.Report, write, stop = holdUntilReady(backup.Report, write, stop)
	}
	backup.Fast, backup.Runner = true, func(cmd *exec.Cmd) error {
		return safepipe.Run(cmd, func(input io.Writer) (err error) {
			size, err = write(input)
			return err
		}, stop)
	}
	summary, err := c.Backup(ctx, backup)
	if err == nil && summary.Bytes != size {
		err = errs.New(errs.Failed, "restic stored %d of the stream's %d bytes; run the backup again", summary.Bytes, size)
	}
	return summary, err
}

// holdUntilReady makes write wait for restic's first report of progress, which comes only when it reads its input.
func holdUntilReady(report func(progress.Sample), write func(io.Writer) (int64, error), stop func(),
) (func(progress.Sample), func(io.Writer) (int64, error), func()) {
	ready := make(chan bool, 1)
	var once sync.Once
	release := func(reads bool) { once.Do(func() { ready <- reads }) }
	firstReport := func(sample progress.Sample) {
		release(true)
		if report != nil {
			report(sample)
		}
	}
	heldWrite := func(out io.Writer) (int64, error) {
		if reads := <-ready; !reads {
			return 0, safepipe.ErrNotRead
		}
		return write(out)
	}
	return firstReport, heldWrite, func() {
		release(false)
		stop()
	}
}

// backup runs restic once. With no flag for the parent, restic reads every snapshot to choose one.
func (c *Client) backup(ctx context.Context, backup Backup, parentFlag string) (Summary, *diagnosis, error) {
	args := []string{"backup", "--host=" + backup.Host}
	if !backup.NoLockWait {
		args = append(args, "--retry-lock="+lockPatience)
	}
	if parentFlag != "" {
		args = append(args, parentFlag)
	}
	if backup.IgnoreInode {
		args = append(args, "--ignore-inode")
	}
	if backup.Fast && c.Repository.Env["RESTIC_COMPRESSION"] == "" {
		args = append(args, "--compression=fastest")
	}
	for _, tag := range backup.Tags {
		args = append(args, "--tag="+tag)
	}
	for _, pattern := range backup.Excludes {
		args = append(args, "--exclude="+pattern)
	}
	if backup.Stream != "" {
		args = append(args, "--stdin", "--stdin-filename="+backup.Stream)
	} else {
		args = append(args, "--", backup.Path)
	}
	reader := &backupReader{report: backup.Report, now: time.Now}
	// restic is silent while it waits for a lock, and does not see for itself that one is stale.
	silence := time.AfterFunc(unlockAfter, func() { _ = c.Unlock(ctx) })
	defer silence.Stop()
	stdout := &lineWriter{line: func(line []byte) {
		silence.Stop()
		reader.read(line)
	}}
	seen, err := c.run(ctx, call{
		args: args, dir: backup.Contents, stdin: backup.Stdin, stdout: stdout, runner: backup.Runner,
		impatient: backup.Impatient, seeksParent: parentFlag == "",
	})
	return reader.summary, seen, err
}

// scanQuiet is how long totals must stand still to count as final.
const scanQuiet = 2 * time.Second

type backupReader struct {
	report func(progress.Sample)
	now    func() time.Time

	summary Summary
	scanned bool
	total   int64
	grownAt time.Time
}

func (r *backupReader) read(line []byte) {
	var message struct {
		Summary
		Type       string `json:"message_type"`
		Remaining  uint64 `json:"seconds_remaining"`
		TotalFiles int64  `json:"total_files"`
		FilesDone  int64  `json:"files_done"`
		TotalBytes int64  `json:"total_bytes"`
		BytesDone  int64  `json:"bytes_done"`
	}
	if json.Unmarshal(line, &message) != nil {
		return
	}
	var sample progress.Sample
	switch message.Type {
	case "summary":
		r.summary = message.Summary
		sample = progress.OfBytes(message.Bytes, message.Bytes)
		sample.TransferredBytes, sample.ProcessedFiles, sample.TotalFiles = message.AddedPacked, message.Files, message.Files
	case "status":
		// Totals grow while restic scans, and a share of a partial total would overstate
		// progress for good. restic gives a time left only once the scan is over.
		if total := message.TotalBytes + message.TotalFiles; total != r.total || r.grownAt.IsZero() {
			r.total = total
			r.grownAt = r.now()
		}
		r.scanned = r.scanned || message.Remaining > 0
		sample = progress.OfBytes(message.BytesDone, 0)
		if r.scanned || r.now().Sub(r.grownAt) >= scanQuiet {
			sample = progress.OfBytes(message.BytesDone, message.TotalBytes)
			sample.TotalFiles = message.TotalFiles
		}
		sample.ProcessedFiles = message.FilesDone
	default:
		return
	}
	if r.report != nil {
		r.report(sample)
	}
}
