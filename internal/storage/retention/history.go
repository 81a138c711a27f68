package retention

import (
	"fmt"
	"slices"

	"belay.dev/belay/internal/storage/backup"
)

type unit int

// The units, in the order in which a message names their losses.
const (
	unitMount unit = iota
	unitBytes
	unitFiles
)

// measure is one figure of a backup. The zero subject is the source as a whole.
type measure struct {
	subject
	unit unit
}

// subject is a part or a mount point. In the backup of a namespace, member is the source that a stream came from.
type subject struct {
	member, name string
	kind         backup.Kind
}

// entry is a backup and its figures.
type entry struct {
	backup.Backup
	sizes map[measure]int64
	// ownStreams counts, by member, the streams that a user's Blueprint has named.
	ownStreams map[string]int
	// dumped means that a dump stands in for the files of a database on a PVC.
	dumped bool
	// compareOnly means that the backup serves only for comparison here. Another history decides whether it stays.
	compareOnly bool
}

// history is backups that should hold the same data, oldest first. It is never empty.
type history []entry

func (h history) newest() entry { return h[len(h)-1] }

func entryOf(run backup.Backup, members []backup.Backup) entry {
	e := entry{Backup: run, sizes: map[measure]int64{}, ownStreams: map[string]int{}}
	if run.Base() != nil {
		// The streams of a base backup divide its files arbitrarily, and its WAL says nothing about the size of its data.
		wal := slices.DeleteFunc(slices.Clone(run.Parts), func(part backup.Part) bool { return part.Name != backup.BaseWAL })
		walBytes, _ := backup.Total(wal)
		return totalsOf(run, run.Bytes-walBytes, 0)
	}
	e.setSize(subject{}, run.Bytes, run.Files)
	for _, b := range append([]backup.Backup{run}, members...) {
		e.dumped = e.dumped || backup.DumpIn(b.Parts) != nil
		for _, part := range backup.Folded(b.Parts) {
			// A PVC is the same PVC whichever workload mounts it.
			of := subject{name: part.Name, kind: part.Kind}
			if part.Kind == backup.Stream {
				of.member = b.Source
			}
			if part.Kind == backup.Stream && !b.Builtin() {
				e.ownStreams[b.Source]++
			}
			e.setSize(of, part.Bytes, part.Files)
			for _, mount := range part.Mounts {
				e.sizes[measure{subject{name: mountPath(part, mount)}, unitMount}] = 1
			}
		}
	}
	return e
}

// totalsOf is an entry with no figures but those of a source as a whole.
func totalsOf(b backup.Backup, bytes, files int64) entry {
	e := entry{Backup: b, sizes: map[measure]int64{}}
	e.setSize(subject{}, bytes, files)
	return e
}

func (e entry) setSize(of subject, bytes, files int64) {
	e.sizes[measure{of, unitBytes}] = bytes
	e.sizes[measure{of, unitFiles}] = files
}

// renamed reports whether a stream that the newest backup lacks has only changed its name, as one does that has the date in it.
func (e entry) renamed(m measure, newest entry) bool {
	_, present := newest.sizes[m]
	return !present && m.kind == backup.Stream && e.ownStreams[m.member] > 0 && newest.ownStreams[m.member] >= e.ownStreams[m.member]
}

// incomparable reports whether a measure differs from the newest backup's for another cause than a loss.
// A dump is smaller than the database's files, so the figures change when one method takes over from the other.
func (e entry) incomparable(m measure, newest entry) bool {
	switch {
	case (e.Base() == nil) != (newest.Base() == nil):
		return true
	case newest.dumped && !e.dumped:
		return m.kind != backup.Stream && m.unit != unitMount
	case e.dumped && !newest.dumped:
		return m.kind == backup.Stream
	}
	return e.renamed(m, newest)
}

// exceeds reports whether the backup has more of anything than the other.
func (e entry) exceeds(other entry) bool {
	for m, size := range e.sizes {
		if size > other.sizes[m] && !e.incomparable(m, other) {
			return true
		}
	}
	return false
}

// historiesOf gives each series of a Schedule a history, and likewise the backups before upgrades and other programs' snapshots.
// Those two kinds are compared with the scheduled backups that replace them.
func historiesOf(catalogue backup.Catalogue) []history {
	members := map[string][]backup.Backup{}
	for _, b := range catalogue.Backups {
		if b.Group != "" {
			members[b.Group] = append(members[b.Group], b)
		}
	}
	byKey := map[string]history{}
	add := func(e entry, bystander bool, key ...string) {
		e.compareOnly = bystander
		name := fmt.Sprintf("%q", key)
		byKey[name] = append(byKey[name], e)
	}
	for _, b := range catalogue.Backups {
		if b.Group != "" || b.State == backup.Incomplete || b.LossAccepted || b.Point() != nil {
			continue
		}
		// A Module's backup and a Schedule's differ in size if only one of them excludes something.
		upgrades := []string{"upgrades", b.Installation, b.Namespace, seriesOf(b), b.Options["exclude"]}
		switch {
		case b.State == backup.External:
			add(totalsOf(b, b.Bytes, b.Files), false, "external", b.Host, b.Source)
		case b.Purpose == backup.PurposePreUpgrade && b.Members == nil:
			add(entryOf(b, nil), false, upgrades...)
		case b.Purpose == backup.PurposeScheduled && b.Schedule != "":
			e := entryOf(b, members[b.ID])
			add(e, false, "scheduled", b.Installation, b.Namespace, b.Schedule, seriesOf(b))
			add(e, true, upgrades...)
			for _, holder := range append([]backup.Backup{b}, members[b.ID]...) {
				for _, part := range backup.Folded(holder.Parts) {
					add(totalsOf(b, part.Bytes, part.Files), true, "external", b.Host, part.Path)
				}
			}
		}
	}
	var histories []history
	for _, h := range byKey {
		if slices.ContainsFunc(h, func(e entry) bool { return !e.compareOnly }) {
			histories = append(histories, h.withAndWithoutCopies()...)
		}
	}
	return histories
}

// withAndWithoutCopies returns the history and, if it has copied backups, the history without them. So no copied backup stands in for a
// good one, since a repair may have emptied its files.
func (h history) withAndWithoutCopies() []history {
	good := slices.DeleteFunc(slices.Clone(h), func(e entry) bool { return e.State == backup.Copied && e.ID != h.newest().ID })
	if len(good) == len(h) {
		return []history{h}
	}
	return []history{h, good}
}
