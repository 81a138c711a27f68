package agent

import (
	"context"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/backup"
)

// The last listing that a worker makes goes into its result, also after a failure, so that status judges backups by what the repository holds.

// list makes a listing for the result, if the job asks for one.
func (a *agent) list(ctx context.Context, result *protocol.Result) error {
	if !a.job.List {
		return nil
	}
	// An earlier listing may have backups that the job has removed since.
	a.listed = nil
	listed, err := a.listQuickly(ctx)
	if err == nil {
		result.Catalogue = &listed
	}
	return err
}

func (a *agent) listQuickly(ctx context.Context) (backup.Listed, error) {
	listed, err := backup.ListWithRecord(ctx, a.job.Restic, a.job.RecordOf)
	if err == nil {
		a.checkRepairs(ctx, &listed)
	}
	return listed, err
}

func (a *agent) checkRepairs(ctx context.Context, listed *backup.Listed) {
	listed.CheckLikelyRepairs(ctx, a.job.Restic, a.job.Intact)
	a.job.Intact = listed.Intact
}

// listThoroughly checks every copied snapshot, as maintenance has to before it lets one backup take the place of another.
func (a *agent) listThoroughly(ctx context.Context) (backup.Catalogue, error) {
	listed, err := backup.ListWithRecord(ctx, a.job.Restic, "")
	if err == nil {
		err = a.confirm(ctx)
	}
	if err != nil {
		return backup.Catalogue{}, err
	}
	err = listed.CheckAllCopies(ctx, a.job.Restic, a.job.Intact)
	a.job.Intact = listed.Intact
	if a.job.List {
		a.listed = &listed
	}
	return listed.Catalogue, err
}

// find selects the backup that the job reads.
func (a *agent) find(ctx context.Context) (backup.Backup, error) {
	if a.job.Chosen != nil {
		return *a.job.Chosen, nil
	}
	listed, err := a.listQuickly(ctx)
	if err != nil {
		return backup.Backup{}, err
	}
	// Only the first step of an action reports its listing. Another repository's listing must not be taken for this one's.
	first := a.job.Operation == protocol.VerifyBackup || !a.job.Verified
	if a.job.List && first && a.confirm(ctx) == nil {
		a.listed = &listed
	}
	return listed.Find(ctx, a.job.Restic, a.job.From)
}
