package inside

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
)

// cat sends the file, the stream or the object at a path.
func (t *tree) cat(ctx context.Context, name string, send Receiver) error {
	if leaf, found := mountAt(t.leaves, name); found {
		return t.client.Dump(ctx, leaf.Snapshot, leaf.Path, dataWriter(send))
	}
	if name == "/" || slices.ContainsFunc(t.knownEntries(), func(entry Entry) bool { return entry.Path == name }) {
		return t.notAFile(Entry{Path: name, Type: TypeDirectory})
	}
	if t.mayBeObject(name) {
		return t.catObject(ctx, name, send)
	}
	for _, m := range slices.Backward(t.directories) {
		if realpath.Within(m.at, name) {
			return t.catFile(ctx, m, name, send)
		}
	}
	return errNotHeld
}

// catFile sends a file of a directory's part. restic would write a directory as a tar archive. To ask beforehand
// would take another run of restic, so this asks only if the data begins as such an archive does, or if there is none.
func (t *tree) catFile(ctx context.Context, m mount, name string, send Receiver) error {
	gate := &archiveGate{out: dataWriter(send), check: func() error { return t.requireFile(ctx, m, name) }}
	err := t.client.Dump(ctx, m.Snapshot, m.inSnapshot(name), gate)
	switch {
	case gate.refusal != nil:
		return gate.refusal
	case gate.open:
		return err
	case errs.Is(err, errs.Failed):
		return cmp.Or(t.requireFile(ctx, m, name), err)
	case err != nil:
		return err
	}
	_, err = gate.out.Write(gate.start) // it is shorter than any archive
	return err
}

func (t *tree) requireFile(ctx context.Context, m mount, name string) error {
	verdict := errNotHeld
	err := t.walk(ctx, m, name, false, func(entry Entry) error {
		if entry.Type != TypeFile && entry.Path == name {
			return t.notAFile(entry)
		}
		verdict = nil
		return nil
	})
	return cmp.Or(err, verdict)
}

func (t *tree) notAFile(entry Entry) error {
	if entry.Type == TypeDirectory || entry.Type == TypeKind {
		return errs.New(errs.Invalid, "%q is a directory in the backup %s; list it with `belay ls`, and name one of its entries", entry.Path, t.id)
	}
	return errs.New(errs.Invalid, "%q is of the type %s in the backup %s, and has no content; name a regular file", entry.Path, entry.Type, t.id)
}

// dataWriter sends what is written to it.
type dataWriter Receiver

func (send dataWriter) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return len(data), send(Message{Data: data})
}

// tarBlock is the size of a tar archive's first header.
const tarBlock = 512

// archiveGate holds back the start of some data. If that may be a tar archive, check has to allow it.
type archiveGate struct {
	out   dataWriter
	check func() error

	start   []byte
	open    bool
	refusal error
}

func (g *archiveGate) Write(data []byte) (int, error) {
	if g.open {
		return g.out.Write(data)
	}
	if g.start = append(g.start, data...); len(g.start) < tarBlock {
		return len(data), nil
	}
	const magicAt = 257
	emptyArchive := bytes.Equal(g.start[:tarBlock], make([]byte, tarBlock))
	if emptyArchive || bytes.HasPrefix(g.start[magicAt:], []byte("ustar")) {
		if g.refusal = g.check(); g.refusal != nil {
			return 0, g.refusal
		}
	}
	g.open = true
	_, err := g.out.Write(g.start)
	return len(data), err
}
