package inside

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// object is one item of the List in which a namespace's objects are saved.
type object struct {
	// kind has its group after a dot, unless that is one of Kubernetes' own.
	kind, name string
	text       json.RawMessage
}

func (o object) path() string { return o.kind + "/" + o.name }

// isOf reports whether a user's word means the object's kind. The word may lack the group, and have any case.
func (o object) isOf(kind string) bool {
	short, _, _ := strings.Cut(o.kind, ".")
	return strings.EqualFold(kind, o.kind) || strings.EqualFold(kind, short)
}

func parseObject(text json.RawMessage) (object, error) {
	var head struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
	}
	err := json.Unmarshal(text, &head)
	parsed := object{kind: head.Kind, name: head.Metadata.Name, text: text}
	if group, _, grouped := strings.Cut(head.APIVersion, "/"); grouped && strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") {
		parsed.kind += "." + group
	}
	return parsed, err
}

// objectStream is a running read of the saved objects.
type objectStream struct {
	id     string
	reader *io.PipeReader
	// stop ends restic, and waits for it.
	stop func()
}

// openObjects starts restic at once, so that two streams open side by side. The caller has to call stop.
func (t *tree) openObjects(ctx context.Context) *objectStream {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if t.objects == nil {
			_, _ = io.WriteString(writer, "{}")
			_ = writer.Close()
			return
		}
		_ = writer.CloseWithError(t.client.Dump(ctx, t.objects.Snapshot, t.objects.Path, writer))
	}()
	return &objectStream{id: t.id, reader: reader, stop: func() {
		cancel()
		_ = reader.Close()
		<-ended
	}}
}

// each visits the objects, and has one of them in memory at a time.
func (s *objectStream) each(visit func(object) error) error {
	var failed error
	err := backup.EachObject(s.reader, func(text json.RawMessage, _ bool) error {
		item, err := parseObject(text)
		if err != nil {
			return err
		}
		failed = visit(item)
		return failed
	})
	if err == nil || failed != nil || errs.IsPermanent(err) || errors.Is(err, context.Canceled) {
		return err
	}
	return errs.New(errs.Damaged, "the objects in the backup %s are not a valid List (%v); choose another backup", s.id, err)
}

func (t *tree) eachObject(ctx context.Context, visit func(object) error) error {
	stream := t.openObjects(ctx)
	defer stream.stop()
	return stream.each(visit)
}

// listObjects sends the objects at a path, which is the top, a kind or one object. The top has the kinds.
func (t *tree) listObjects(ctx context.Context, top string, recursive bool, send Receiver) error {
	kind, name, _ := strings.Cut(top[1:], "/")
	kinds := map[string]bool{}
	err := t.eachObject(ctx, func(o object) error {
		if kind != "" && !o.isOf(kind) || name != "" && name != o.name {
			return nil
		}
		seen := kinds[o.kind]
		kinds[o.kind] = true
		switch {
		case kind != "" || recursive:
			return send(Message{Entry: &Entry{Path: o.path(), Type: TypeObject}})
		case !seen:
			return send(Message{Entry: &Entry{Path: o.kind, Type: TypeKind}})
		}
		return nil
	})
	if err == nil && kind != "" && len(kinds) == 0 {
		return errNotHeld
	}
	return err
}

func (t *tree) catObject(ctx context.Context, at string, send Receiver) error {
	kind, name, _ := strings.Cut(at[1:], "/")
	var matches []object
	err := t.eachObject(ctx, func(o object) error {
		switch {
		case o.isOf(kind) && name == "":
			return t.notAFile(Entry{Path: o.kind, Type: TypeKind})
		case o.isOf(kind) && o.name == name:
			matches = append(matches, o)
		}
		return nil
	})
	if exact := slices.IndexFunc(matches, func(o object) bool { return o.kind == kind }); exact >= 0 {
		matches = matches[exact : exact+1]
	}
	switch {
	case err != nil:
		return err
	case len(matches) == 0:
		return errNotHeld
	case len(matches) > 1:
		return errs.New(errs.Ambiguous, "%q may mean %s or %s; name one of them", at[1:], matches[0].path(), matches[1].path())
	}
	return send(Message{Object: matches[0].text})
}
