package restic

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// Snapshot is one entry of `restic snapshots`.
type Snapshot struct {
	ID string `json:"id"`
	// Original is the id that the snapshot had before it was copied, tagged or rewritten.
	Original string    `json:"original"`
	Tree     string    `json:"tree"`
	Time     time.Time `json:"time"`
	Hostname string    `json:"hostname"`
	Paths    []string  `json:"paths"`
	Tags     []string  `json:"tags"`
	Summary  Summary   `json:"summary"`
}

// Summary is what a backup reports at its end.
type Summary struct {
	SnapshotID string `json:"snapshot_id"`
	// Start is also the snapshot's time.
	Start       time.Time `json:"backup_start,omitzero"`
	End         time.Time `json:"backup_end,omitzero"`
	Files       int64     `json:"total_files_processed"`
	Bytes       int64     `json:"total_bytes_processed"`
	AddedPacked int64     `json:"data_added_packed"`
}

// Listing is the snapshots of a repository.
type Listing struct {
	Snapshots []Snapshot
	// Unreadable describes the snapshots that exist but could not be read.
	Unreadable []string
}

// Snapshots lists the repository.
func (c *Client) Snapshots(ctx context.Context) (Listing, error) {
	if err := c.Repository.Check(); err != nil {
		return Listing{}, err
	}
	// A long listing may be a large repository or a store that does not answer; Open tells them apart.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	probe := time.AfterFunc(5*time.Second, func() {
		quiet := *c
		quiet.Log = nil
		if _, err := quiet.Open(ctx); err != nil {
			cancel(err)
		}
	})
	defer probe.Stop()

	listing, seen, err := c.list(ctx)
	if err != nil && ctx.Err() == nil && seen.stuckSnapshot != "" {
		return c.listAround(ctx, seen, err)
	}
	return listing, err
}

// list reads the snapshots with the ids or, given none, all.
func (c *Client) list(ctx context.Context, ids ...string) (Listing, *diagnosis, error) {
	snapshots, seen, err := runJSON[[]Snapshot](ctx, c, append([]string{"snapshots"}, ids...)...)
	if err != nil {
		return Listing{}, seen, err
	}
	// restic exits with 0 even if it could not list the snapshots, or could not read some of them.
	for _, note := range seen.warnings {
		if strings.HasPrefix(note, "could not load") {
			return Listing{}, seen, errs.New(errs.Unreachable, "cannot list the repository %s (%s); check the store and its permissions",
				c.Repository.URL, note)
		}
	}
	// A snapshot that was forgotten while restic listed is gone, and not unreadable.
	return Listing{Snapshots: snapshots, Unreadable: slices.DeleteFunc(seen.warnings, absent.MatchString)}, seen, nil
}

// Dump writes a file of a snapshot to out, or a directory as a tar archive.
func (c *Client) Dump(ctx context.Context, snapshot, path string, out io.Writer) error {
	_, err := c.run(ctx, call{args: []string{"dump", "--no-lock", "--", snapshot, path}, stdout: out})
	return err
}
