package restic

import (
	"context"
	"encoding/json"
	"errors"

	"belay.dev/belay/internal/base/progress"
)

// Restore describes writing a directory of a snapshot into Target.
type Restore struct {
	Snapshot string
	// Dir is the directory of the snapshot whose contents Target receives.
	Dir      string
	Target   string
	Includes []string
	// Delete removes from Target what the snapshot lacks, except what matches Keep.
	Delete bool
	Keep   []string
	// Excludes match what is not written.
	Excludes []string
	Sparse   bool
	// OnlyMissing leaves each file alone that Target has.
	OnlyMissing bool
	// LeaveAttribute names an extended attribute that is neither set nor removed.
	LeaveAttribute string
	// Verify reads the files back from the disk afterwards. Written, if set, is called before that.
	Verify  bool
	Written func()
	// Report is told the bytes written or found in place, of the total.
	Report func(progress.Sample)
}

// Restore writes files. restic succeeds when Includes match nothing, so the caller has to look.
func (c *Client) Restore(ctx context.Context, restore Restore) error {
	args := []string{"restore", "--no-lock", "--target=" + restore.Target}
	for _, pattern := range restore.Includes {
		args = append(args, "--include="+pattern)
	}
	for _, pattern := range restore.Excludes {
		args = append(args, "--exclude="+pattern)
	}
	if restore.Sparse {
		args = append(args, "--sparse")
	}
	if restore.OnlyMissing {
		args = append(args, "--overwrite=never")
	}
	if restore.LeaveAttribute != "" {
		args = append(args, "--exclude-xattr="+restore.LeaveAttribute)
	}
	if restore.Verify {
		args = append(args, "--verify")
	}
	if restore.Delete {
		args = append(args, "--delete")
		for _, pattern := range restore.Keep {
			args = append(args, "--exclude="+pattern)
		}
	}
	finished := false
	out := &lineWriter{line: func(line []byte) {
		sample, kind := readRestoreLine(line)
		finished = finished || kind == "summary"
		if kind == "summary" && restore.Written != nil {
			restore.Written()
		}
		if kind == "summary" || kind == "status" {
			restore.Report(sample)
		}
	}}
	_, err := c.run(ctx, call{args: append(args, restore.Snapshot+":"+restore.Dir), stdout: out})
	if err == nil && !finished {
		err = errors.New("restic restore ended without a summary")
	}
	return err
}

func readRestoreLine(line []byte) (sample progress.Sample, kind string) {
	var message struct {
		Type          string `json:"message_type"`
		TotalBytes    int64  `json:"total_bytes"`
		BytesRestored int64  `json:"bytes_restored"`
		BytesSkipped  int64  `json:"bytes_skipped"`
	}
	if json.Unmarshal(line, &message) != nil {
		return sample, ""
	}
	// Files that are in place already are left out of restic's total.
	return progress.OfBytes(message.BytesRestored+message.BytesSkipped, message.TotalBytes+message.BytesSkipped), message.Type
}
