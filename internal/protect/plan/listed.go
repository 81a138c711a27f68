package plan

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

const (
	// mostPassedParts keeps a job well below the size of a Secret.
	mostPassedParts = 1000
	// callersListingLasts is how long the listing from which `belay restore` has chosen a backup stands in for a worker's.
	callersListingLasts = 5 * time.Second
	// plannersListingLasts is the same for an action that a Restore has planned, and that has nothing to lose if the backup has gone since.
	plannersListingLasts = 5 * time.Minute
)

// listedBackup returns the backup that a query names, from the listing that an earlier step or the caller has just stored.
// It returns nil if the worker has to list the repository itself, as it does for the first step of a drill, and to check a copied backup.
func (a Action) listedBackup(ctx context.Context, repository *v1alpha1.Repository, query backup.Query) *backup.Backup {
	since := metatime.Time(a.StartTime)
	switch {
	case a.trustsPlannersListing():
		since = a.QueuedAt().Add(-plannersListingLasts)
	case !a.Cluster && a.Spec.Restores() && !a.Spec.Drill && query.ID != backup.Latest && loop.OpenedByCaller(a.Set, a.QueuedAt(), repository):
		since = a.QueuedAt().Add(-callersListingLasts)
		if a.Restored == nil {
			since = a.Now.Add(-callersListingLasts) // the set may have waited for a lock
		}
	case a.Restored == nil:
		return nil
	}
	listed, err := catalogue.Read(ctx, a.API, repository)
	if err != nil || listed.Time.Before(since) {
		return nil
	}
	chosen, err := listed.Select(query)
	if err != nil || chosen.State != backup.Good || len(chosen.Parts) > mostPassedParts {
		return nil
	}
	return &chosen
}

// trustsPlannersListing holds for objects, which are all read before the first is written, and for volumes that replace no data.
func (a Action) trustsPlannersListing() bool {
	if a.Set.Labels[v1alpha1.LabelRestore] == "" || a.Spec.Restore == nil {
		return false
	}
	replacesNothing := a.Spec.Restore.SkipVerify && !a.Spec.Restore.Overwrite
	return a.Blueprint == blueprint.Objects || a.Blueprint == v1alpha1.BlueprintVolumes && replacesNothing
}

// MaySurveyFromListing reports whether SurveyFromListing is worth asking.
func (a Action) MaySurveyFromListing() bool {
	return a.trustsPlannersListing() && a.Guard() != nil && len(a.Spec.Restore.Include) == 0
}

// SurveyFromListing returns what belay-verify would find out, if the listing has all of it. That saves a pod for each volume.
// The worker of the restore still compares the volume with its snapshot afterwards.
func (a Action) SurveyFromListing(ctx context.Context, repository *v1alpha1.Repository) (_ protocol.Result, found bool) {
	query, _ := a.restoreOf("")
	from := a.listedBackup(ctx, repository, query)
	// Only if nothing has changed during the copy are the owners at its start those of the snapshot.
	if from == nil || from.Consistency != backup.ConsistencyQuiet && from.Consistency != backup.ConsistencySnapshot ||
		slices.ContainsFunc(from.Parts, func(part backup.Part) bool { return part.FileOwners == nil || part.Kind != backup.Directory }) {
		return protocol.Result{}, false
	}
	survey := &protocol.Survey{Source: from.Source}
	for _, part := range from.Parts {
		if a.Spec.Object.KnownKind() != v1alpha1.KindPVC || part.Name == backup.VolumePath(a.Spec.Object.Name) {
			survey.Parts = append(survey.Parts, protocol.SurveyedPart{Part: part, Contents: files.Contents{Owners: files.Owners(*part.FileOwners)}})
		}
	}
	restored := &protocol.Restored{ID: from.ID, Bytes: from.Bytes, Files: from.Files, Live: from.Live}
	return protocol.Result{EndTime: a.Now, Restored: restored, Survey: survey}, true
}
