package restic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"belay.dev/belay/internal/base/errs"
)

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
	// Attributes are the extended attributes, among them the ACL. Only Stat and ReadDir return them.
	Attributes []struct {
		Name  string `json:"name"`
		Value []byte `json:"value"`
	} `json:"extended_attributes"`
	// Content lists the ids of a file's blobs, and LinkTarget is where a link points. Walk and List return neither.
	Content    []string `json:"content"`
	LinkTarget string   `json:"linktarget"`
}

// Stat returns the node at a path of a snapshot.
func (c *Client) Stat(ctx context.Context, snapshot, file string) (Node, error) {
	nodes, err := c.ReadDir(ctx, Subtree{snapshot, path.Dir(file)})
	node, found := nodes[path.Base(file)]
	if err == nil && !found {
		err = errs.New(errs.NoMatch, "the snapshot %.8s does not hold %s; look at it with `restic ls`", snapshot, file)
	}
	return node, err
}

// ReadDir returns the nodes of a directory by their names.
func (c *Client) ReadDir(ctx context.Context, dir Subtree) (map[string]Node, error) {
	var out bytes.Buffer
	if _, err := c.run(ctx, call{args: []string{"cat", "--no-lock", "--", "tree", dir.String()}, stdout: &out}); err != nil {
		return nil, err
	}
	var tree struct {
		Nodes []struct {
			Node
			Name string `json:"name"`
		} `json:"nodes"`
	}
	if err := json.Unmarshal(out.Bytes(), &tree); err != nil {
		return nil, fmt.Errorf("reading the directory %s of the snapshot %.8s: %w", dir.Dir, dir.Snapshot, err)
	}
	nodes := map[string]Node{}
	for _, node := range tree.Nodes {
		// restic quotes a name as Go does, so that one which is not UTF-8 fits into JSON.
		if name, err := strconv.Unquote(`"` + node.Name + `"`); err == nil {
			nodes[name] = node.Node
		}
	}
	return nodes, nil
}

// Walk visits the nodes of a snapshot: all of them or, given paths, those and their children.
func (c *Client) Walk(ctx context.Context, snapshot string, visit func(Node), paths ...string) error {
	return c.ls(ctx, append([]string{"--", snapshot}, paths...), func(node Node) error {
		visit(node)
		return nil
	})
}

// List visits the directories above a path, the path itself and its children. With recursive it visits all that is below the path.
// An error of visit ends it.
func (c *Client) List(ctx context.Context, snapshot, top string, recursive bool, visit func(Node) error) error {
	return c.ls(ctx, []string{"--recursive=" + strconv.FormatBool(recursive), "--", snapshot, top}, visit)
}

func (c *Client) ls(ctx context.Context, args []string, visit func(Node) error) error {
	return c.visitLines(ctx, call{args: append([]string{"ls", "--no-lock"}, args...)}, func(line []byte) error {
		var node Node
		_ = json.Unmarshal(line, &node) // a time that does not parse must not hide the node
		if node.Path == "" {
			return nil
		}
		return visit(node)
	})
}

// visitLines runs a command that answers in lines, and stops it at the first error of visit.
func (c *Client) visitLines(ctx context.Context, request call, visit func([]byte) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var failure error
	request.impatient = true
	request.stdout = &lineWriter{line: func(line []byte) {
		if failure != nil {
			return
		}
		if failure = visit(line); failure != nil {
			stop()
		}
	}}
	_, err := c.run(ctx, request)
	return cmp.Or(failure, err)
}
