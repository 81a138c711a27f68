package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/storage/wal"
)

// copyShare is the part of a copy's progress that goes to the backups' data.
const copyShare = 0.9

// copyBackups copies what the job's repository lacks from its source.
func (a *agent) copyBackups(ctx context.Context, result *protocol.Result) error {
	source, destination, err := a.listBoth(ctx)
	if err != nil {
		return err
	}
	wanted, err := a.chooseToCopy(ctx, source, destination)
	if err != nil {
		return err
	}
	replication := backup.Replication{From: a.job.Source, To: a.job.Restic, Source: source, Report: func(sample progress.Sample) {
		a.report(progress.Sample{Fraction: copyShare * sample.Fraction})
	}}
	var copyErr error
	if len(wanted) > 0 {
		copyErr = a.copySound(ctx, replication, wanted)
		if destination, err = backup.ListWithRecord(ctx, a.job.Restic, ""); err != nil {
			return cmp.Or(copyErr, err)
		}
	}
	left := map[string]bool{}
	for _, b := range backup.Lacking(source, destination) {
		left[b.ID] = true
	}
	var failed []string
	copied := map[string]bool{}
	for _, b := range wanted {
		if left[b.ID] {
			failed = append(failed, b.ID)
		} else {
			copied[cmp.Or(b.Group, b.ID)] = true
		}
	}
	if a.job.List {
		a.checkRepairs(ctx, &destination)
		a.listed = &destination
	}
	batches, walErr := a.copyWAL(ctx, destination.Catalogue)
	result.Outputs = map[string]string{protocol.OutputCopied: strconv.Itoa(len(copied)), protocol.OutputBatches: strconv.Itoa(batches)}
	switch {
	case len(failed) > 0:
		cause := cmp.Or(copyErr, errors.New("their records could not be read; copy again"))
		return fmt.Errorf("%d backups were not copied (%s): %w", len(failed), errs.Some(failed, ", "), cause)
	case len(source.Unreadable) > 0:
		return errs.New(errs.Suspect, "a snapshot of %s is unreadable (%s), so a backup may not have been copied; run `belay check` on that repository",
			a.job.Source.Repository.URL, source.Unreadable[0])
	}
	return cmp.Or(copyErr, walErr)
}

func (a *agent) listBoth(ctx context.Context) (source, destination backup.Listed, _ error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		source, err = backup.ListWithRecord(ctx, a.job.Source, "")
		return err
	})
	group.Go(func() (err error) {
		destination, err = backup.ListWithRecord(ctx, a.job.Restic, "")
		return err
	})
	if err := group.Wait(); err != nil {
		return source, destination, err
	}
	return source, destination, cmp.Or(a.confirm(ctx), a.job.Source.Confirm(ctx, a.job.SourceID))
}

// isAskedFor reports whether a backup is among those that the job is to copy.
func (a *agent) isAskedFor(b backup.Backup) bool {
	of := a.job.Maintenance.CopyOf
	return of == nil || b.Namespace == of.Namespace && b.Schedule == of.Schedule
}

// chooseToCopy leaves out what the destination's retention would forget at once, or has forgotten before.
func (a *agent) chooseToCopy(ctx context.Context, source, destination backup.Listed) ([]backup.Backup, error) {
	lacking := backup.Filter(backup.Lacking(source, destination), a.isAskedFor)
	rules, err := a.retentionRules(ctx)
	if err != nil || len(lacking) == 0 {
		return nil, err
	}
	expired, err := retention.Expired(destination.With(source, lacking), rules, time.Now())
	skipped := map[string]bool{}
	for _, b := range expired {
		skipped[b.ID] = true
	}
	return backup.Filter(lacking, func(b backup.Backup) bool { return !skipped[b.ID] && !skipped[b.Group] }), err
}

// copySound copies the backups together or, if the source is damaged, in halves, so that one bad backup holds back no other.
func (a *agent) copySound(ctx context.Context, replication backup.Replication, backups []backup.Backup) error {
	err := replication.Copy(ctx, backups)
	if half := len(backups) / 2; errs.Is(err, errs.Suspect) && half > 0 {
		replication.Report = nil
		return cmp.Or(a.copySound(ctx, replication, backups[half:]), a.copySound(ctx, replication, backups[:half]))
	}
	if err == nil {
		for _, b := range backups {
			fmt.Fprintf(a.log, "copied the backup %s of %s from %s\n", b.ID, b.Source, b.StartTime.UTC().Format(time.RFC3339))
		}
	}
	return err
}

// copyWAL copies the WAL of the base backups that the destination has.
func (a *agent) copyWAL(ctx context.Context, destination backup.Catalogue) (batches int, failure error) {
	windows := a.windowsOf(backup.Filter(destination.Backups, a.isAskedFor))
	for _, key := range slices.Sorted(maps.Keys(windows)) {
		copied, err := wal.Archive{Main: a.job.Source, Key: key}.CopyTo(ctx, a.job.Restic, destination.BasesOf(key), windows[key])
		batches += copied
		if err != nil && failure == nil {
			// The damage of an archive says nothing about the backups in either repository.
			failure = errs.New(errs.Failed, "the backups are copied, and their WAL is not: %v", err)
		}
	}
	return batches, failure
}

// windowsOf returns, by the key of each archive that some backups name, the window of its copy. That is zero if no Schedule makes the copy.
func (a *agent) windowsOf(backups []backup.Backup) map[string]time.Duration {
	windows := map[string]time.Duration{}
	for _, b := range backups {
		if base := b.Base(); base != nil {
			window := windows[base.Archive]
			for _, rule := range a.job.Maintenance.Rules {
				if rule.IsCopy && !rule.Passive && rule.Owns(b) {
					window = rule.Window
				}
			}
			windows[base.Archive] = window
		}
	}
	return windows
}

// tidyCopiedWAL does for the copies of archives what a collector does for its own.
func (a *agent) tidyCopiedWAL(ctx context.Context, catalogue backup.Catalogue, result *protocol.Result) {
	for key, window := range a.windowsOf(catalogue.Backups) {
		if window == 0 {
			continue
		}
		if err := (wal.Archive{Main: a.job.Restic, Key: key}).TidyCopy(ctx, window); err != nil {
			result.Warnings = append(result.Warnings, fmt.Sprintf("the copy of the WAL could not be pruned: %v", err))
		}
	}
}
