package backup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/restic"
)

// restic gives a copied snapshot a new id, as it does one that it has repaired. A receipt is a Mark that lists the copies which have
// the tree of their original, and whose data was seen in the store. Those count as the originals do.

const receiptToken = "copied"

// Replication copies backups from one repository into another.
type Replication struct {
	From, To *restic.Client
	// Source is a listing of From.
	Source Listed
	Report func(progress.Sample)
}

// Lacking returns the backups of a source that can be copied, and that a destination does not have as good ones.
// A namespace's backup is copied as its members. A restore point stays behind, since the WAL has its moment.
func Lacking(source, destination Listed) []Backup {
	good := map[string]bool{}
	for _, b := range destination.Backups {
		good[b.ID] = b.State == Good
	}
	copies := indexByOrigin(destination.listing)
	return Filter(source.Backups, func(b Backup) bool {
		if b.State == External {
			return copies.find(source.snapshotsOf(b.data)[0]) == ""
		}
		return b.State.Restorable() && b.Members == nil && b.Point() == nil && !good[b.ID]
	})
}

// With returns the catalogue that the repository would have with some backups of another one.
func (l Listed) With(source Listed, backups []Backup) Catalogue {
	added := map[string]bool{}
	var ids []string
	for _, b := range backups {
		added[b.ID] = true
		ids = slices.Concat(ids, b.records, b.data)
	}
	for _, mark := range source.Marks {
		ids = append(ids, mark.Snapshot)
	}
	own := slices.DeleteFunc(slices.Clone(l.listing.Snapshots), func(s restic.Snapshot) bool { return added[parseTags(s.Tags).Get(tagRun)] })
	return NewCatalogue(restic.Listing{Snapshots: append(own, source.snapshotsOf(ids)...)})
}

// snapshotsOf returns the snapshots with some ids, oldest first.
func (l Listed) snapshotsOf(ids []string) []restic.Snapshot {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	found := slices.DeleteFunc(slices.Clone(l.listing.Snapshots), func(s restic.Snapshot) bool { return !wanted[s.ID] })
	slices.SortStableFunc(found, func(a, b restic.Snapshot) int { return a.Time.Compare(b.Time) })
	return found
}

// origins has the ids of snapshots, by what a copy has in common with its original.
type origins map[string]string

func originOf(s restic.Snapshot) string {
	first := s.Original
	if first == "" {
		first = s.ID
	}
	return fmt.Sprintf("%s %s %q", first, s.Tree, slices.Sorted(slices.Values(s.Tags)))
}

func indexByOrigin(listing restic.Listing) origins {
	index := origins{}
	for _, snapshot := range listing.Snapshots {
		index[originOf(snapshot)] = snapshot.ID
	}
	return index
}

func (o origins) find(original restic.Snapshot) string { return o[originOf(original)] }

// Copy makes some backups good in the destination. Their data goes first, and their records only once that has been seen in the store.
// The error is Suspect if the source cannot supply a backup, and Damaged if the destination has lost data.
func (r Replication) Copy(ctx context.Context, backups []Backup) error {
	var data, records []string
	var bytes int64
	for _, b := range backups {
		for _, part := range Snapshots(b.Parts) {
			if part.Copied {
				if err := checkCopy(ctx, r.From, part); err != nil {
					return r.blameSource(err)
				}
			}
			data = append(data, part.Snapshot)
		}
		records, bytes = append(records, b.Record), bytes+b.Bytes
	}
	originals := r.Source.snapshotsOf(data)
	if err := r.To.CopyFrom(ctx, r.From, originals, r.Report); err != nil {
		return r.blameSource(err)
	}
	copies, err := r.findCopies(ctx, originals)
	if err != nil {
		return err
	}
	presence, err := r.To.Present(ctx, copies, bytes)
	if err != nil {
		return err
	}
	if len(presence.Needed) > 0 {
		return errs.New(errs.Damaged, "the repository %s has lost or damaged files that the copies need (%s); run %s on it, then copy again",
			r.To.Repository.URL, presence.Describe(), presence.Repair())
	}
	var group errgroup.Group
	group.Go(func() error { return writeReceipt(ctx, r.To, copies) })
	group.Go(func() error { return r.blameSource(r.To.CopyFrom(ctx, r.From, r.Source.snapshotsOf(records), nil)) })
	return group.Wait()
}

// blameSource keeps damage that was found in reading from being taken for the destination's.
func (r Replication) blameSource(err error) error {
	if !errs.Is(err, errs.Damaged) && !errs.Is(err, errs.NoMatch) {
		return err
	}
	cause := strings.TrimPrefix(err.Error(), "the repository "+r.To.Repository.URL+" is damaged ")
	cause, _, _ = strings.Cut(cause, "; ")
	return errs.New(errs.Suspect, "%s cannot be read whole %s; if it was being pruned, copy again, "+
		"and otherwise run `belay check --read-data` on it and on the destination", r.From.Repository.URL, cause)
}

func (r Replication) findCopies(ctx context.Context, originals []restic.Snapshot) (ids []string, _ error) {
	listing, err := r.To.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	copies := indexByOrigin(listing)
	for _, original := range originals {
		id := copies.find(original)
		if id == "" {
			return nil, errs.New(errs.Suspect, "the snapshot %.8s of %s could not be read, or was removed meanwhile; copy again, or run `belay check` on it",
				original.ID, r.From.Repository.URL)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func writeReceipt(ctx context.Context, client *restic.Client, snapshots []string) error {
	short := make([]string, len(snapshots))
	for i, id := range snapshots {
		short[i] = id[:listedLength]
	}
	return writeListingMarks(ctx, client, receiptToken, tagVouches, short,
		"This snapshot holds no data. Its tags list snapshots that Belay has copied here, and has found equal to their originals.\n")
}

// receipts has the time at which a receipt was written for a snapshot, by the start of its id.
type receipts map[string]time.Time

func receiptsIn(marks []Mark) receipts {
	found := receipts{}
	for _, mark := range marks {
		for _, id := range mark.Vouches {
			found[id] = mark.Time
		}
	}
	return found
}

func (r receipts) of(snapshot string) time.Time {
	return r[fmt.Sprintf("%.*s", listedLength, snapshot)]
}

// StoredAs returns the ids of the snapshots that forgetting the backup removes. Only a listing of the repository itself has them.
func (b Backup) StoredAs() (records, data []string) { return b.records, b.data }
