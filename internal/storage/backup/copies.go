package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// `restic repair snapshots` empties the files whose data is lost, and leaves the snapshot's summary as it was.
// A listing cannot tell such a snapshot from one that was only copied or tagged. Adding up its files can, at the cost of
// one run of restic. A snapshot never changes, so each listing passes its results on to the next.

// quickCheckTime is how long CheckLikelyRepairs may delay a listing.
const quickCheckTime = 30 * time.Second

// CheckAllCopies marks each backup that a repair has emptied as incomplete. known is Intact of an earlier listing.
// If a snapshot cannot be read, the others are still checked.
func (l *Listed) CheckAllCopies(ctx context.Context, client *restic.Client, known map[string]bool) error {
	l.reuseResults(known)
	defer l.markEmptied()
	var first error
	for _, backup := range slices.Backward(l.Backups) {
		first = cmp.Or(first, l.check(ctx, client, backup))
	}
	return first
}

// CheckLikelyRepairs is CheckAllCopies for only the backups that matter most, so that listing a whole copy of a repository stays quick.
// A backup that it does not reach, or cannot read, stays copied.
func (l *Listed) CheckLikelyRepairs(ctx context.Context, client *restic.Client, known map[string]bool) {
	ctx, cancel := context.WithTimeout(ctx, quickCheckTime)
	defer cancel()
	l.reuseResults(known)
	defer l.markEmptied()
	// A repair changes only damaged snapshots, whereas a copy takes the record along.
	for _, backup := range slices.Backward(l.Backups) {
		if !l.copies[backup.Record] {
			_ = l.check(ctx, client, backup)
		}
	}
	// The last good backup of each source has to be intact, whatever became of its record.
	settled := map[[3]string]bool{}
	for _, backup := range slices.Backward(l.Backups) {
		if source := [3]string{backup.Host, backup.Source, backup.ServerAddress().String()}; backup.State.Restorable() && !settled[source] {
			_ = l.check(ctx, client, backup)
			settled[source] = l.emptiedPart(backup) == nil
		}
	}
}

// reuseResults takes over the earlier results for the snapshots that still exist.
func (l *Listed) reuseResults(known map[string]bool) {
	l.Intact = map[string]bool{}
	for _, backup := range l.Backups {
		for _, part := range backup.Parts {
			if intact, checked := known[part.shortID()]; checked {
				l.Intact[part.shortID()] = intact
			}
		}
	}
}

func (p Part) shortID() string { return fmt.Sprintf("%.*s", listedLength, p.Snapshot) }

// check adds up the files of a backup's copied snapshots, unless that was done before.
func (l *Listed) check(ctx context.Context, client *restic.Client, backup Backup) error {
	for _, part := range Snapshots(backup.Parts) {
		if _, checked := l.Intact[part.shortID()]; checked || !part.Copied || backup.State != Copied {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		err := checkCopy(ctx, client, part)
		if err != nil && !errs.Is(err, errs.NoMatch) {
			return err
		}
		l.Intact[part.shortID()] = err == nil
	}
	return nil
}

func (l *Listed) emptiedPart(backup Backup) *Part {
	for i, part := range backup.Parts {
		if intact, checked := l.Intact[part.shortID()]; checked && !intact {
			return &backup.Parts[i]
		}
	}
	return nil
}

// markEmptied marks each backup with an emptied part as incomplete, and likewise the backup of a namespace that has such a member.
func (l *Listed) markEmptied() {
	brokenGroups := map[string]string{}
	for i := range l.Backups {
		backup := &l.Backups[i]
		if part := l.emptiedPart(*backup); part != nil {
			backup.State = Incomplete
			backup.Empty = false
			backup.Problem = fmt.Sprintf("its snapshot %.8s was altered and has lost data, as after `restic repair`", part.Snapshot)
			brokenGroups[backup.Group] = fmt.Sprintf("in the backup of %s, %s", backup.Source, backup.Problem)
		}
	}
	for i := range l.Backups {
		if group := &l.Backups[i]; group.Members != nil && brokenGroups[group.ID] != "" {
			group.State = Incomplete
			group.Empty = false
			group.Problem = brokenGroups[group.ID]
		}
	}
}
