package inside

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Verdict says how the second backup differs from the first in one place.
type Verdict string

// The verdicts.
const (
	Added   Verdict = "added"
	Removed Verdict = "removed"
	Changed Verdict = "changed"
)

// Change is a line of a comparison. Its JSON is API.
type Change struct {
	// Path ends in a slash for a directory.
	Path   string  `json:"path"`
	Change Verdict `json:"change"`
	// Fields say how an object, or the attributes of a file with the same content, have changed.
	// MoreFields counts those that are left out.
	Fields     []Field `json:"fields,omitempty"`
	MoreFields int     `json:"moreFields,omitempty"`
}

// comparison compares the trees of two backups.
type comparison struct {
	from, to *tree
	send     Receiver
	// settled are the leaves that are files of a directory's part in the other backup.
	settled map[string]bool
	// dirs has the two directories that were read last, since the streams of a bundle share one.
	dirs map[restic.Subtree]map[string]restic.Node
}

func compare(ctx context.Context, from, to *tree, send Receiver) error {
	c := &comparison{from: from, to: to, send: send, settled: map[string]bool{}}
	if err := compareObjects(ctx, from, to, send); err != nil {
		return err
	}
	for _, at := range placesOf(from.directories, to.directories) {
		if err := c.compareDirectories(ctx, at); err != nil {
			return err
		}
	}
	for _, at := range placesOf(from.leaves, to.leaves) {
		if err := c.compareLeaves(ctx, at); err != nil {
			return err
		}
	}
	return nil
}

func placesOf(from, to []mount) (places []string) {
	for _, m := range slices.Concat(from, to) {
		places = append(places, m.at)
	}
	slices.SortFunc(places, comparePaths)
	return slices.Compact(places)
}

func (c *comparison) report(name string, verdict Verdict) error {
	return c.send(Message{Change: &Change{Path: name, Change: verdict}})
}

func (c *comparison) compareDirectories(ctx context.Context, at string) error {
	before, had := mountAt(c.from.directories, at)
	after, has := mountAt(c.to.directories, at)
	switch {
	case !had:
		return c.reportAll(ctx, after, Added)
	case !has:
		return c.reportAll(ctx, before, Removed)
	case before.Snapshot == after.Snapshot:
		return nil
	}
	from, to := restic.Subtree{Snapshot: before.Snapshot, Dir: before.Path}, restic.Subtree{Snapshot: after.Snapshot, Dir: after.Path}
	attributes := &attributeComparison{comparison: c, before: before, after: after}
	defer attributes.close()
	return c.to.client.Diff(ctx, from, to, func(difference restic.Difference) error {
		name := strings.TrimSuffix(at, "/") + difference.Path
		if difference.Modifier == "U" {
			return attributes.compareAt(ctx, name, difference.Path)
		}
		verdict := cmp.Or(map[string]Verdict{"+": Added, "-": Removed}[difference.Modifier], Changed)
		// An SQLite database that was written to during only one of the backups is a leaf of that one.
		_, wasLeaf := mountAt(c.from.leaves, name)
		_, isLeaf := mountAt(c.to.leaves, name)
		if wasLeaf && verdict == Added || isLeaf && verdict == Removed {
			c.settled[name] = true
			verdict = Changed
		}
		return c.report(name, verdict)
	})
}

// reportAll reports a directory that only one of the backups has, and all that is in it.
func (c *comparison) reportAll(ctx context.Context, m mount, verdict Verdict) error {
	if m.at != "/" {
		if err := c.report(m.at+"/", verdict); err != nil {
			return err
		}
	}
	return c.to.walk(ctx, m, m.at, true, func(entry Entry) error {
		if entry.Type == TypeDirectory {
			entry.Path += "/"
		}
		return c.report(entry.Path, verdict)
	})
}

func (c *comparison) compareLeaves(ctx context.Context, at string) error {
	before, had := mountAt(c.from.leaves, at)
	after, has := mountAt(c.to.leaves, at)
	switch {
	case c.settled[at]:
		return nil
	case !had:
		return c.report(at, Added)
	case !has:
		return c.report(at, Removed)
	case before.Bytes != after.Bytes:
		return c.report(at, Changed)
	case before.Snapshot == after.Snapshot:
		return nil
	}
	was, is, err := c.nodesOf(ctx, before, after)
	switch {
	case err != nil:
		return err
	case !slices.Equal(was.Content, is.Content): // in one repository, equal content is cut into equal blobs
		return c.report(at, Changed)
	case before.Kind != backup.File || after.Kind != backup.File || after.PVC != nil:
		return nil // a stream, a device and an online backup have the attributes that the worker gave them
	}
	return c.reportAttributes(at, was, is)
}

// nodesOf describes two files without reading them.
func (c *comparison) nodesOf(ctx context.Context, before, after mount) (was, is restic.Node, _ error) {
	dirs := [2]restic.Subtree{{Snapshot: before.Snapshot, Dir: path.Dir(before.Path)}, {Snapshot: after.Snapshot, Dir: path.Dir(after.Path)}}
	var nodes [2]map[string]restic.Node
	var group errgroup.Group
	for i, dir := range dirs {
		if nodes[i] = c.dirs[dir]; nodes[i] == nil {
			group.Go(func() (err error) {
				nodes[i], err = c.to.client.ReadDir(ctx, dir)
				return err
			})
		}
	}
	err := group.Wait()
	c.dirs = map[restic.Subtree]map[string]restic.Node{dirs[0]: nodes[0], dirs[1]: nodes[1]}
	return nodes[0][path.Base(before.Path)], nodes[1][path.Base(after.Path)], err
}
