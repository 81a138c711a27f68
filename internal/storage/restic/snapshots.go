package restic

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// Snapshot is one entry of `restic snapshots`.
type Snapshot struct {
	ID string `json:"id"`
	// Original is the id that the snapshot had before it was copied, tagged or rewritten.
	Original string    `json:"original"`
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

// Node is one file or directory of a snapshot.
type Node struct {
	Path    string      `json:"path"`
	Type    string      `json:"type"`
	Size    int64       `json:"size"`
	UID     uint32      `json:"uid"`
	GID     uint32      `json:"gid"`
	Mode    fs.FileMode `json:"mode"`
	Inode   uint64      `json:"inode"`
	ModTime time.Time   `json:"mtime"`
	// Attributes are the extended attributes, among them the ACL. Only Stat returns them.
	Attributes []struct {
		Name  string `json:"name"`
		Value []byte `json:"value"`
	} `json:"extended_attributes"`
}

// Stat returns the node at a path of a snapshot.
func (c *Client) Stat(ctx context.Context, snapshot, file string) (Node, error) {
	var out bytes.Buffer
	if _, err := c.run(ctx, call{args: []string{"cat", "--no-lock", "--", "tree", snapshot + ":" + path.Dir(file)}, stdout: &out}); err != nil {
		return Node{}, err
	}
	var tree struct {
		Nodes []struct {
			Node
			Name string `json:"name"`
		} `json:"nodes"`
	}
	if err := json.Unmarshal(out.Bytes(), &tree); err != nil {
		return Node{}, fmt.Errorf("reading the directory %s of the snapshot %.8s: %w", path.Dir(file), snapshot, err)
	}
	for _, node := range tree.Nodes {
		// restic quotes a name as Go does, so that one which is not UTF-8 fits into JSON.
		if `"`+node.Name+`"` == strconv.Quote(path.Base(file)) {
			return node.Node, nil
		}
	}
	return Node{}, errs.New(errs.NoMatch, "the snapshot %.8s does not hold %s; look at it with `restic ls`", snapshot, file)
}

// Walk visits the nodes of a snapshot: all of them or, given paths, those and their children.
func (c *Client) Walk(ctx context.Context, snapshot string, visit func(Node), paths ...string) error {
	out := &lineWriter{line: func(line []byte) {
		var node Node
		_ = json.Unmarshal(line, &node) // a time that does not parse must not hide the node
		if node.Path != "" {
			visit(node)
		}
	}}
	_, err := c.run(ctx, call{args: append([]string{"ls", "--no-lock", "--", snapshot}, paths...), stdout: out, impatient: true})
	return err
}
