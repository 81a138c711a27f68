// Package inside lists, reads and compares what backups hold, without restoring them.
// It shows a backup as one tree of paths, laid out as a restore into a directory would be, with the saved objects as KIND/NAME.
package inside

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Verb is what a Request asks for.
type Verb string

// The verbs.
const (
	List Verb = "ls"
	Cat  Verb = "cat"
	Diff Verb = "diff"
	// Objects asks for the stream with a namespace's objects, as it is.
	Objects Verb = "objects"
)

// Request is one question about a repository's backups.
type Request struct {
	Verb Verb
	// Backups choose one backup or, for Diff, two.
	Backups   []backup.Query
	Path      string
	Recursive bool
}

// Message is one piece of an answer. One of its fields is set.
type Message struct {
	// Chosen comes first, once for each backup of the request.
	Chosen *backup.Backup
	Entry  *Entry
	Change *Change
	// Data is the next piece of a file. It is valid only until the receiver returns.
	Data []byte
	// Object is a saved object, as JSON.
	Object []byte
}

// Receiver takes the messages of an answer. Its error ends the answer.
type Receiver func(Message) error

// The types of an Entry, beside restic's own for links, devices and the like.
const (
	TypeFile      = "file"
	TypeDirectory = "dir"
	TypeStream    = "stream"
	TypeBlock     = "block"
	TypeObject    = "object"
	TypeKind      = "kind"
)

// Entry is a line of a listing. Its JSON is API.
type Entry struct {
	Path string `json:"path"`
	Type string `json:"type"`
	Size int64  `json:"size"`
	// Attributes are set for what was in a directory.
	*Attributes
}

// Attributes are what a file system knows of an Entry.
type Attributes struct {
	Mode    Mode      `json:"mode"`
	UID     uint32    `json:"uid"`
	GID     uint32    `json:"gid"`
	ModTime time.Time `json:"modTime,omitzero"`
}

// Mode is a file's mode. Its JSON is text, such as -rw-r--r--.
type Mode struct{ fs.FileMode }

// MarshalJSON implements json.Marshaler.
func (m Mode) MarshalJSON() ([]byte, error) { return []byte(`"` + m.String() + `"`), nil }

// Answer chooses the request's backups from the catalogue, and sends the answer.
func (r Request) Answer(ctx context.Context, client *restic.Client, catalogue backup.Catalogue, send Receiver) error {
	chosen, err := r.choose(catalogue)
	if err != nil {
		return err
	}
	if err := announce(chosen, send); err != nil {
		return err
	}
	return r.answer(ctx, client, chosen, send)
}

func announce(chosen []choice, send Receiver) error {
	for _, each := range chosen {
		if err := send(Message{Chosen: &each.Backup}); err != nil {
			return err
		}
	}
	return nil
}

func (r Request) answer(ctx context.Context, client *restic.Client, chosen []choice, send Receiver) error {
	trees, err := layOut(ctx, client, chosen)
	if err != nil {
		return err
	}
	switch r.Verb {
	case List:
		return trees[0].atPath(r.Path, func(name string) error { return trees[0].list(ctx, name, r.Recursive, send) })
	case Cat:
		return trees[0].atPath(r.Path, func(name string) error { return trees[0].cat(ctx, name, send) })
	case Objects:
		if trees[0].objects == nil {
			return errs.New(errs.NoMatch, "the backup %s has no objects; restore its data with --skip-objects", trees[0].id)
		}
		return client.Dump(ctx, trees[0].objects.Snapshot, trees[0].objects.Path, dataWriter(send))
	case Diff:
		return compare(ctx, trees[0], trees[1], send)
	}
	return errs.New(errs.ToolUnusable, "the worker cannot answer %q; use the belay of the installation's version", r.Verb)
}

// errNotHeld means that a tree has nothing at a path.
var errNotHeld = errors.New("not held")

// atPath calls do with a user's path, and then with its other meanings, until the tree holds one.
func (t *tree) atPath(given string, do func(name string) error) error {
	name := path.Clean("/" + given)
	for _, meaning := range t.meanings(name) {
		if err := do(meaning); !errors.Is(err, errNotHeld) {
			return err
		}
	}
	return errs.New(errs.NoMatch, "the backup %s does not hold %q; `belay ls` with the same flags and no path lists all that it has", t.id, given)
}
