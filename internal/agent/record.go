package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// writeRecord makes the backup good, if the store has all that it needs.
func (a *agent) writeRecord(ctx context.Context, record *backup.Record, result *protocol.Result) error {
	// The warnings that follow are about the repository, and not about this backup.
	for _, warning := range result.Warnings {
		record.Warnings = append(record.Warnings, a.forStatus(warning))
	}
	// Each run of restic begins by deriving the key, which is slow, so the listing and the check run concurrently.
	var others backup.Listed
	var listErr error
	var listing sync.WaitGroup
	listing.Go(func() { others, listErr = backup.ListWithRecord(ctx, a.job.Restic, "") })
	presence, err := present(ctx, a.job.Restic, record.Parts)
	listing.Wait()
	// What another repository lacks is no damage to this one.
	if err == nil {
		err = a.confirm(ctx)
	}
	if err != nil {
		return err
	}
	if !presence.Sound() {
		result.Damage = fmt.Sprintf("the repository %s is damaged (%s); put the files back from a copy, or run %s",
			a.job.Restic.Repository.URL, presence.Describe(), presence.Repair())
	}
	if err := presence.Err(); err != nil {
		return err
	}
	if result.Damage != "" {
		result.Warnings = append(result.Warnings, "this backup has all that it needs, but older ones may not: "+result.Damage)
	}
	if listErr != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the other backups could not be listed, so only the clock puts this one after them: %v", listErr))
	}
	if len(others.Unreadable) > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("a snapshot of another backup cannot be read (%s); %s",
			others.Unreadable[0], restic.UnreadableCure(others.Unreadable[0])))
	}

	record.Sequence = others.NextSequence(record.Run, time.Now())
	record.Postdates = others.UnreadableIDs()
	record.Verified = cmp.Or(record.Verified, backup.VerifiedStructure)
	if backup.PointIn(record.Parts) != nil {
		record.Verified = backup.VerifiedStructure // Its base backup and its WAL are not read back with it.
	}
	written, err := record.Write(ctx, a.job.Restic)
	if err != nil {
		return err
	}
	result.Recorded = true
	result.Verified = record.Verified
	if a.job.List && !a.job.ListLast && listErr == nil {
		others.Add(written)
		a.checkRepairs(ctx, &others)
		result.Catalogue = &others
	} else if err := a.list(ctx, result); err != nil {
		fmt.Fprintf(a.log, "the backup is good, but the catalogue could not be read: %v\n", err)
	}
	return nil
}

func present(ctx context.Context, client *restic.Client, parts []backup.Part) (restic.Presence, error) {
	var snapshots []string
	for _, part := range backup.Snapshots(parts) {
		snapshots = append(snapshots, part.Snapshot)
	}
	bytes, _ := backup.Total(parts)
	return client.Present(ctx, snapshots, bytes)
}

// drillRecordTimeout limits the wait for a store that takes no writes. The drill has passed either way.
const drillRecordTimeout = time.Minute

// recordDrill stores in the repository that the backup has passed a drill.
func (a *agent) recordDrill(ctx context.Context, result *protocol.Result) error {
	ctx, cancel := context.WithTimeout(ctx, min(drillRecordTimeout, time.Until(a.job.Deadline)/2))
	defer cancel()
	catalogue, err := a.catalogue(ctx)
	if err != nil {
		return err
	}
	drilled, err := catalogue.Select(backup.Query{ID: a.job.From.ID, AllowIncomplete: true})
	if err != nil || drilled.State != backup.Good {
		return err
	}
	if err := backup.NoteDrill(ctx, a.job.Restic, drilled); err != nil {
		return err
	}
	return a.list(ctx, result)
}

// chooseToDrill chooses a backup and also reads its record, without which no other machine could restore it.
func (a *agent) chooseToDrill(ctx context.Context, result *protocol.Result) (backup.Backup, error) {
	chosen, err := a.choose(ctx, result)
	if errs.Is(err, errs.NoMatch) {
		// The caller may have seen the backup in its cache, though the store no longer has it whole.
		if catalogue, listErr := backup.List(ctx, a.job.Restic); listErr == nil && len(catalogue.Unreadable) > 0 {
			return chosen, fmt.Errorf("%s: %w", err.Error(), unreadableError(catalogue, "the drill cannot begin"))
		}
	}
	if err == nil && chosen.Record != "" && !chosen.Newer {
		_, err = backup.ReadRecord(ctx, a.job.Restic, chosen)
	}
	return chosen, err
}

// unreadableError is Damaged if a snapshot's file is spoilt, and Unreachable if the store only withholds it.
func unreadableError(catalogue backup.Catalogue, consequence string) error {
	reason, note := errs.Unreachable, catalogue.Unreadable[0]
	for _, each := range catalogue.Unreadable {
		if restic.ShowsDamage(each) {
			reason, note = errs.Damaged, each
		}
	}
	return errs.New(reason, "a snapshot is unreadable (%s), so %s; %s", note, consequence, restic.UnreadableCure(note))
}
