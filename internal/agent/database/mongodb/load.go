package mongodb

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safepipe"
)

// load gives mongorestore the archive with the staged names in it. mongorestore's own flags for renaming do not apply to an oplog.
// It builds the indexes after it has replayed the oplog, so a unique one sees only the final documents.
func (st *stage) load(ctx context.Context, stream string) error {
	return st.from.Read(ctx, stream, func(in io.Reader) error {
		archive, err := readArchive(in)
		if err != nil {
			return err
		}
		if err := st.plan(archive.members); err != nil {
			return err
		}
		members, names := st.renamed()
		if len(members) == 0 {
			return archive.blocks(func(blockHeader) error { return archive.skip() })
		}
		// Documents that are older than a validator need not satisfy it. One worker for each collection keeps their order.
		flags := []string{
			"--archive", "--bypassDocumentValidation", "--keepIndexVersion",
			"--numInsertionWorkersPerCollection=1", "--numParallelCollections=" + strconv.Itoa(st.run.Workers()),
		}
		if slices.ContainsFunc(archive.members, member.isOplog) {
			members, flags = append(members, oplogMember), append(flags, "--oplogReplay")
		}
		tool := st.at.tool(ctx, st.mongorestore, flags...)
		// If the tool ends early, the next write to it fails.
		return explain(tool, safepipe.Run(tool.Cmd, func(out io.Writer) error { return renameArchive(out, archive, members, names) }, func() {}))
	})
}

func (st *stage) plan(members []member) error {
	var others []string
	for _, m := range members {
		if m.isOplog() {
			continue
		}
		if !st.takes(st.db, m.Name) {
			others = append(others, m.Name)
			continue
		}
		parsed, err := m.parse()
		if err != nil {
			return err
		}
		it := &item{member: m, metadata: parsed, staged: st.nameFor(m.Name), final: m.Name}
		if st.table != "" {
			it.final = st.as
		}
		st.items = append(st.items, it)
	}
	slices.SortFunc(st.items, func(a, b *item) int { return strings.Compare(a.Name, b.Name) })
	if st.table != "" && len(st.items) == 0 {
		return errs.New(errs.NoMatch, "the backup has no collection %q in %q, so nothing was changed; %s", st.table, st.db, errs.Suggest(st.table, others))
	}
	return nil
}

// renamed returns the members that mongorestore loads, and the staged name of each.
// A view cannot be renamed, so the swap creates it.
func (st *stage) renamed() (members []member, names map[string]string) {
	names = map[string]string{}
	for _, it := range st.items {
		if m := it.member; m.Kind != kindView {
			m.Name = it.staged
			if st.liftsLimits(it) {
				m.Metadata = withoutLimits(m.Metadata)
			}
			members, names[it.Name] = append(members, m), it.staged
		}
	}
	return members, names
}

// renameArchive copies the collections that have an entry in names, and their part of the oplog.
func renameArchive(out io.Writer, from *archiveReader, members []member, names map[string]string) error {
	to, err := writeArchive(out, from.header, members)
	if err != nil {
		return err
	}
	oplog := to.collection(oplogMember)
	err = from.blocks(func(header blockHeader) error {
		if header.Database == "" {
			if err := from.documents(func(raw bson.Raw) error { return renameEntry(oplog, raw, names) }); err != nil || !header.Last {
				return err
			}
			return oplog.close()
		}
		header.Collection = renameStorage(header.Collection, names)
		if header.Collection == "" {
			return from.skip()
		}
		_, err := to.copyBlock(header, from)
		return err
	})
	if err != nil {
		return err
	}
	return to.flush()
}

func renameEntry(to *collectionWriter, raw bson.Raw, names map[string]string) error {
	var e entry
	if err := bson.Unmarshal(raw, &e); err != nil {
		return fmt.Errorf("cannot read the backup's oplog: %w", err)
	}
	if e.Op == opCommand {
		return renameCommand(to, e, names)
	}
	db, name, _ := strings.Cut(e.Namespace, ".")
	name = renameStorage(name, names)
	if name == "" {
		return nil
	}
	e.Namespace = db + "." + name
	return to.add(e)
}

// renameCommand copies a command of the oplog with its collection's staged name. Each command that a backup stores names its collection first.
func renameCommand(to *collectionWriter, e entry, names map[string]string) (err error) {
	var command bson.D
	if err := bson.Unmarshal(e.Object, &command); err != nil || len(command) == 0 {
		return errBrokenArchive
	}
	name, _ := command[0].Value.(string)
	if names[name] == "" {
		return nil
	}
	command[0].Value = names[name]
	if e.Object, err = bson.Marshal(command); err != nil {
		return err
	}
	return to.add(e)
}

// renameStorage returns the staged name of a collection or of its buckets, or the empty string if the collection is not loaded.
func renameStorage(collection string, names map[string]string) string {
	if name, isBuckets := strings.CutPrefix(collection, bucketsPrefix); isBuckets && names[name] != "" {
		return bucketsPrefix + names[name]
	}
	return names[collection]
}
