package restic

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// mostStuck limits how many failing snapshot files a listing skips. With more, it is the store that fails.
const mostStuck = 5

var (
	// snapshotLoad is restic's request for a snapshot's file, which it would try again for 15 minutes.
	snapshotLoad = regexp.MustCompile(`^Load\(<snapshot/([0-9a-f]+)>`)
	fileID       = regexp.MustCompile(`[0-9a-f]{64}`)
)

// UnreadableID returns the id of the snapshot that an entry of Listing.Unreadable describes.
func UnreadableID(note string) string { return fileID.FindString(note) }

// UnreadableCure says how to be rid of a snapshot that cannot be read. No command of restic removes one.
func UnreadableCure(note string) string {
	return "make the file snapshots/" + UnreadableID(note) + " in the repository readable, put it back from a copy, or delete it; then run `belay check`"
}

// snapshotOf returns the snapshot whose file a request reads, or nothing.
func snapshotOf(request string) string {
	if match := snapshotLoad.FindStringSubmatch(request); match != nil {
		return match[1]
	}
	return ""
}

// listAround lists the snapshots but for those whose files the store keeps failing on, as a disk with a bad sector does.
// seen and failure are those of the listing that gave up.
func (c *Client) listAround(ctx context.Context, seen *diagnosis, failure error) (Listing, error) {
	var ids, stuck []string
	_, err := c.run(ctx, call{args: []string{"list", "--no-lock", "snapshots"}, impatient: true, stdout: &lineWriter{line: func(line []byte) {
		if id := fileID.Find(line); len(id) == len(line) {
			ids = append(ids, string(id))
		}
	}}})
	if err != nil {
		return Listing{}, err
	}
	for range mostStuck {
		i := slices.IndexFunc(ids, func(id string) bool { return strings.HasPrefix(id, seen.stuckSnapshot) })
		if seen.stuckSnapshot == "" || i < 0 {
			break
		}
		stuck = append(stuck, fmt.Sprintf("Ignoring %q: %s", ids[i], seen.retried))
		ids = slices.Delete(ids, i, i+1)
		var listing Listing
		if listing, seen, failure = c.listByID(ctx, ids); failure == nil {
			listing.Unreadable = append(listing.Unreadable, stuck...)
			return listing, nil
		}
	}
	return Listing{}, failure
}

func (c *Client) listByID(ctx context.Context, ids []string) (all Listing, seen *diagnosis, err error) {
	for some := range slices.Chunk(ids, mostArguments) {
		var listing Listing
		if listing, seen, err = c.list(ctx, some...); err != nil {
			break
		}
		all.Snapshots = append(all.Snapshots, listing.Snapshots...)
		all.Unreadable = append(all.Unreadable, listing.Unreadable...)
	}
	return all, seen, err
}

// lacksParent reports whether a backup ended while restic read all snapshots, to find the one to compare the files with.
func (d *diagnosis) lacksParent() bool {
	return d.stuckSnapshot != "" || strings.HasPrefix(d.fatal, "Error loading snapshot ")
}

// parentFlag names the newest readable snapshot of the same path, so that restic reads no other. Without one, it has all files read.
func (c *Client) parentFlag(ctx context.Context, backup Backup) string {
	listing, _ := c.Snapshots(ctx) // a parent only saves time
	parent, found := listing.Parent(backup.Host, backup.Path, time.Now())
	if !found {
		return "--force"
	}
	return "--parent=" + parent.ID
}

// Parent returns the snapshot with which restic would now compare the files of a path.
func (l Listing) Parent(host, path string, now time.Time) (_ Snapshot, found bool) {
	same := slices.DeleteFunc(slices.Clone(l.Snapshots), func(s Snapshot) bool {
		return s.Hostname != host || !slices.Contains(s.Paths, path) || s.Time.After(now)
	})
	if len(same) == 0 {
		return Snapshot{}, false
	}
	return slices.MaxFunc(same, func(a, b Snapshot) int { return a.Time.Compare(b.Time) }), true
}
