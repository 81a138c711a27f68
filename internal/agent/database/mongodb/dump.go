package mongodb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// watch finds out what has happened to a database while it was dumped.
type watch interface {
	// finish is called when mongodump has ended. It returns the changes that keep the archive from being of one moment,
	// each as a clause. It may add to the archive.
	finish(ctx context.Context, to archiveWriter) (changes []string, err error)
	// correct turns the number of documents that were dumped into the number that a restore gives, or deletes it if that is not known.
	correct(ctx context.Context, rows map[string]int64)
}

// dump is one attempt to write the archive of a database.
type dump struct {
	*backup
	db string
	// keepDisturbed means that the archive is stored even if it is not of one moment.
	keepDisturbed bool

	watch watch
	// leftOut is the option exclude, and the collections that cannot be dumped.
	leftOut []string
	wanted  []object
	members []member
	// rows has an entry for each collection in the archive that holds documents, by the name of its storage.
	rows map[string]int64
	// lacks says why a collection is not in the archive.
	lacks       map[string]string
	changes     []string
	interrupted bool
}

func (d *dump) wants(name string) bool {
	return !internal(name) && !isStaged(name) && !excludes(d.leftOut, d.db, name)
}

func (d *dump) write(ctx context.Context, out io.Writer) (err error) {
	d.leftOut, d.rows, d.lacks = slices.Clone(d.run.Options.Exclude), map[string]int64{}, map[string]string{}
	if d.useOplog {
		if d.watch, err = watchOplog(ctx, d); err != nil {
			return err
		}
	}
	wanted, flags, err := d.choose(ctx)
	if err != nil {
		return err
	}
	d.wanted = wanted
	if !d.useOplog {
		if d.watch, err = watchCounters(ctx, d, wanted); err != nil {
			return err
		}
	}
	archive, err := d.runTool(ctx, out, flags)
	if err != nil {
		return err
	}
	// An index build that ends after this check is seen by the watch.
	building, err := d.uniqueIndexBuilds(ctx)
	if err != nil {
		return err
	}
	if d.changes, err = d.watch.finish(ctx, archive); err != nil {
		return err
	}
	d.changes = append(d.changes, building...)
	if len(d.changes) > 0 && !d.keepDisturbed {
		return fmt.Errorf("%w, because meanwhile %s", errDisturbed, errs.Some(d.changes, ", "))
	}
	if err := d.noteSkipped(ctx, wanted); err != nil {
		return err
	}
	return archive.flush()
}

// choose returns what the archive should hold, and the flags that keep mongodump from reading the rest.
func (d *dump) choose(ctx context.Context) (wanted []object, flags []string, err error) {
	objects, err := d.catalog(ctx, d.db)
	if err != nil {
		return nil, nil, err
	}
	for _, o := range objects {
		if why := o.unsupported(); why != "" && d.wants(o.Name) {
			d.lacks[o.Name], d.leftOut = why, append(d.leftOut, d.db+"."+o.Name)
		}
	}
	for _, o := range objects {
		d.interrupted = d.interrupted || isMarker(o.Name)
		if d.wants(o.Name) {
			wanted = append(wanted, o)
		} else {
			flags = append(flags, "--excludeCollection="+o.Name)
		}
	}
	return wanted, flags, nil
}

func (d *dump) runTool(ctx context.Context, out io.Writer, flags []string) (archiveWriter, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tool := d.at.tool(ctx, d.mongodump, append(flags, "--archive", "--db="+d.db, "--numParallelCollections="+strconv.Itoa(d.run.Workers()))...)
	in, err := tool.StdoutPipe()
	if err != nil {
		return archiveWriter{}, err
	}
	if err := tool.Start(); err != nil {
		return archiveWriter{}, err
	}
	archive, err := d.copy(out, in)
	if err != nil {
		stop()
	}
	// If the archive breaks off, mongodump's own error says why.
	ended := explain(tool, tool.Wait())
	if _, failed := errors.AsType[*database.ToolError](ended); err == nil || failed && errors.Is(err, errBrokenArchive) {
		return archive, ended
	}
	return archive, err
}

func (d *dump) copy(out io.Writer, in io.Reader) (archiveWriter, error) {
	from, err := readArchive(in)
	if err != nil {
		return archiveWriter{}, err
	}
	d.members = slices.DeleteFunc(from.members, func(m member) bool { return !d.wants(m.Name) })
	counts := map[string]int64{}
	announced := d.members
	if d.useOplog {
		announced = append(slices.Clip(announced), oplogMember)
	}
	to, err := writeArchive(out, from.header, announced)
	if err != nil {
		return to, err
	}
	err = from.blocks(func(header blockHeader) error {
		if !d.wants(header.member()) {
			return from.skip()
		}
		count, err := to.copyBlock(header, from)
		counts[header.member()] += count
		return err
	})
	for _, m := range d.members {
		if m.Kind != kindView {
			d.rows[storage(m.Name, m.Kind)] = counts[m.Name]
		}
	}
	return to, err
}

func (d *dump) holds(name string) bool {
	return slices.ContainsFunc(d.members, func(m member) bool { return m.Name == name })
}

// noteSkipped notes the collections that mongodump has silently skipped, as an old version does with a kind that it does not know.
func (d *dump) noteSkipped(ctx context.Context, wanted []object) error {
	skipped := slices.DeleteFunc(slices.Clone(wanted), func(o object) bool { return d.holds(o.Name) })
	if len(skipped) == 0 {
		return nil
	}
	now, err := d.catalog(ctx, d.db)
	for _, o := range skipped {
		if slices.ContainsFunc(now, func(other object) bool { return other.Name == o.Name }) {
			d.lacks[o.Name] = "was passed over by mongodump, which may be too old for the server"
		}
	}
	return err
}

// uniqueIndexBuilds finds the indexes that mongodump has listed although the documents may yet turn out to violate them.
func (d *dump) uniqueIndexBuilds(ctx context.Context) (changes []string, err error) {
	for _, m := range d.members {
		parsed, err := m.parse()
		if err != nil {
			return nil, err
		}
		unique := parsed.uniqueIndexes()
		if len(unique) == 0 {
			continue
		}
		var builds []struct{ Name string }
		pipeline := bson.A{
			doc("$collStats", doc("storageStats", doc())),
			doc("$unwind", "$storageStats.indexBuilds"),
			doc("$project", doc("name", "$storageStats.indexBuilds")),
		}
		err = d.askAll(ctx, d.db, doc("aggregate", m.Name, "pipeline", pipeline, "cursor", doc()), &builds)
		if err != nil && !hasCode(err, codeNamespaceNotFound) {
			return nil, fmt.Errorf("cannot tell whether the indexes of %q are complete: %w", m.Name, err)
		}
		for _, build := range builds {
			if slices.Contains(unique, build.Name) {
				changes = append(changes, fmt.Sprintf("the unique index %q of %q was being built", build.Name, m.Name))
			}
		}
	}
	return changes, nil
}
