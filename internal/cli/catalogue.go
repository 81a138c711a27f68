package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// operatorTimeout is how long a command waits for the operator to react. It outlasts a change of leader.
const operatorTimeout = 30 * time.Second

// errNoOperator means that no operator has reacted in time.
var errNoOperator = errors.New("no operator answers; check its pod with `kubectl get pods -A -l app.kubernetes.io/name=belay`")

// warnIfNoOperator starts a timer that prints a warning. The caller stops the timer when the operator reacts.
func (a *app) warnIfNoOperator() *time.Timer {
	return time.AfterFunc(operatorTimeout/3, func() { a.infof("Warning: %v", errNoOperator) })
}

// listBackups lists a repository. In a cluster, unless fresh is set, the result may be the listing that a worker last stored.
func (a *app) listBackups(ctx context.Context, repository *chosenRepository, fresh bool) (found backup.Catalogue, err error) {
	switch {
	case repository.direct != nil:
		found, err = a.listDirectly(ctx, repository.direct)
	case a.inCluster():
		found, err = a.storedCatalogue(ctx, repository, fresh)
	default:
		found, err = a.listLocally(ctx, repository.restic)
	}
	for _, note := range found.Unreadable {
		a.infof("Warning: a snapshot cannot be read, so this list may be short (%s); %s.", note, restic.UnreadableCure(note))
	}
	return found, err
}

func (a *app) listDirectly(ctx context.Context, reader *restic.Client) (backup.Catalogue, error) {
	listed, err := backup.ListWithRecord(ctx, reader, "")
	listed.CheckLikelyRepairs(ctx, reader, nil)
	return listed.Catalogue, a.explainDirect(err)
}

func (a *app) listLocally(ctx context.Context, reader *restic.Client) (backup.Catalogue, error) {
	// Meanwhile the daemon starts, which adopts any workers that are left.
	var group errgroup.Group
	group.Go(func() error { return a.connect(ctx) })
	listed, err := backup.ListWithRecord(ctx, reader, "")
	if err := cmp.Or(err, group.Wait()); err != nil {
		return backup.Catalogue{}, err
	}
	if err := a.storeListing(ctx, reader, &listed); err != nil {
		a.infof("Warning: `belay status` will not know of this listing: %v", err)
	}
	return listed.Catalogue, nil
}

func (a *app) storedCatalogue(ctx context.Context, chosen *chosenRepository, fresh bool) (backup.Catalogue, error) {
	name, err := a.register(ctx, chosen)
	if err != nil {
		return backup.Catalogue{}, err
	}
	var repository v1alpha1.Repository
	if err := a.get(ctx, name, &repository); err != nil {
		return backup.Catalogue{}, err
	}
	listed, err := catalogue.Read(ctx, a.api, &repository)
	if err != nil {
		return backup.Catalogue{}, fmt.Errorf("reading the catalogue: %w", err)
	}
	asOf := listed.Time.Local().Format(time.DateTime)
	switch changed := repository.Status.ChangedAt; {
	case fresh || listed.Time.IsZero():
		listed, err = a.refreshListing(ctx, &repository, "")
	case changed != nil && changed.After(listed.Time) || repository.Status.Access.Error != nil:
		if newer, err := a.refreshListing(ctx, &repository, ""); err == nil {
			listed = newer
		} else {
			a.infof("Warning: this list is from %s and may be out of date, as it could not be read afresh: %v", asOf, err)
		}
	case time.Since(listed.Time) > time.Hour:
		a.infof("This list is from %s; --refresh shows what other programs have changed since.", asOf)
	}
	if listed.Omitted > 0 {
		a.infof("Warning: the catalogue has no room for %d older backups; `belay --local backups` lists all.", listed.Omitted)
	}
	return listed.Catalogue, err
}

// refreshListing has a worker list the repository, and fetch the record of the backup with the id, if one is given.
func (a *app) refreshListing(ctx context.Context, repository *v1alpha1.Repository, id string) (backup.Listed, error) {
	if err := a.annotate(ctx, repository, v1alpha1.AnnotationRefresh, rand.String(10)+"/"+id); err != nil {
		return backup.Listed{}, err
	}
	watching, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(operatorTimeout, func() { giveUp(errNoOperator) })
	defer silence.Stop()
	access := &repository.Status.Access
	report := a.workerWaitReporter()
	err := a.watch(watching, repository, func() bool {
		if access.Deadline != nil {
			silence.Stop()
		}
		report(access.Waiting)
		// The answer to a later request from someone else is just as good.
		return access.Refresh == repository.Annotations[v1alpha1.AnnotationRefresh] && access.Deadline == nil && !access.Creating
	})
	if failure := access.Error; err == nil && failure != nil {
		err = errs.New(errs.Reason(failure.Reason), "%s", failure.Message)
		a.deleteIfNeverOpened(ctx, repository)
	}
	if err != nil {
		return backup.Listed{}, err
	}
	listed, err := catalogue.Read(ctx, a.api, repository)
	// The margin allows for clock skew between two nodes.
	if err == nil && (access.AskedAt == nil || listed.Time.Before(access.AskedAt.Add(-time.Minute))) {
		err = errs.New(errs.Failed, "the worker's listing was not stored; check that the namespace's quota has room for a ConfigMap, and try again")
	}
	return listed, err
}

// workerWaitReporter returns a function that prints each new reason for which a worker is waiting.
func (a *app) workerWaitReporter() func(*v1alpha1.Wait) {
	var last string
	return func(waiting *v1alpha1.Wait) {
		if waiting != nil && waiting.Message != last {
			last = waiting.Message
			a.infof("Waiting for the worker: %s", last)
		}
	}
}

// recordOf returns as much of a backup's record as a restore needs.
func (a *app) recordOf(ctx context.Context, chosen *chosenRepository, from backup.Backup) (backup.Record, error) {
	switch {
	case from.Record == "":
		return backup.Record{Options: from.Options}, nil
	case !a.inCluster() || chosen.direct != nil:
		record, err := backup.ReadRecord(ctx, cmp.Or(chosen.direct, chosen.restic), from)
		if errs.Is(err, errs.Damaged) && blueprint.Builtin(from.Blueprint) != nil {
			// The data may be whole. If it is not, a run has to find that, so that the repository shows as damaged.
			a.infof("Warning: %v. This goes on with the options that the listing shows.", err)
			return backup.Record{Options: from.Options}, nil
		}
		return record, err
	case blueprint.Builtin(from.Blueprint) != nil:
		return backup.Record{Options: from.Options}, nil // A built-in Blueprint has no artifacts, so no pod has to fetch the record.
	}
	// Another user's refresh request may replace this one, so try more than once.
	for range 3 {
		var repository v1alpha1.Repository
		if err := a.get(ctx, chosen.name, &repository); err != nil {
			return backup.Record{}, err
		}
		listed, err := a.refreshListing(ctx, &repository, from.ID)
		if err != nil {
			return backup.Record{}, err
		}
		if listed.Record != nil && listed.Record.ID == from.ID {
			return *listed.Record, nil
		}
	}
	return backup.Record{}, errs.New(errs.Damaged, "the record of the backup %s cannot be read; restore the data alone with --to pvc/NAME", from.ID)
}
