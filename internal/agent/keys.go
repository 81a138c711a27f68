package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/wal"
)

// changePassword does one half of a rotation, in the repository and in its archives of WAL. It can be repeated after a kill at any point.
func (a *agent) changePassword(ctx context.Context) error {
	rotation, removes := a.job.Restic.Repository.Rotation, a.job.Operation == protocol.RemovePassword
	if rotation == nil || removes && rotation.New != a.job.Restic.Repository.Password {
		return errs.New(errs.Invalid, "the Repository's Secret is not at this step of a rotation; run `belay repository rotate-password`")
	}
	clients, err := a.withArchives(ctx)
	if err != nil {
		return err
	}
	tenants, err := a.tenantRepositories(ctx)
	if err != nil {
		return err
	}
	clients = append(clients, tenants...)
	for i, client := range clients {
		a.report(progress.Sample{Fraction: float64(i) / float64(len(clients))})
		// An archive may have been created with the old password since the first half.
		err := client.AddPassword(ctx, rotation.Old, rotation.New)
		isForeign := errs.Is(err, errs.WrongPassword) && slices.Contains(tenants, client)
		if isForeign || errs.Is(err, errs.RepositoryMissing) && client != a.job.Restic {
			continue
		}
		if err == nil && removes {
			err = client.RemovePassword(ctx, rotation.Old, rotation.New)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(a.log, "the new password opens %s\n", client.Repository.URL)
	}
	return nil
}

// withArchives returns the job's repository, and those of the archives that its base backups or its Schedules name.
func (a *agent) withArchives(ctx context.Context) ([]*restic.Client, error) {
	if err := a.catchUpWithRotation(ctx); err != nil {
		return nil, err
	}
	catalogue, err := a.catalogue(ctx)
	if err != nil {
		return nil, err
	}
	keys := a.windowsOf(backup.Filter(catalogue.Backups, func(b backup.Backup) bool { return b.Base() != nil }))
	for _, key := range a.job.Maintenance.Archives {
		keys[key] = 0
	}
	clients := []*restic.Client{a.job.Restic}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		clients = append(clients, wal.Archive{Main: a.job.Restic, Key: key}.Repositories()...)
	}
	return clients, nil
}

// tenantRepositories finds those of a BackupPolicy in the store, since that may have some of namespaces which this cluster has never had.
func (a *agent) tenantRepositories(ctx context.Context) ([]*restic.Client, error) {
	store := *a.job.Restic
	store.Repository.URL = a.job.Maintenance.TenantsAt
	if store.Repository.URL == "" {
		return nil, nil
	}
	namespaces, err := store.Repository.Namespaces(ctx)
	clients := make([]*restic.Client, len(namespaces))
	for i, namespace := range namespaces {
		clients[i] = store.Below(restic.DirectoryOf(namespace))
	}
	return clients, err
}

// catchUpWithRotation adds the new password to a repository that was created with the old one while its Secret was being rotated.
func (a *agent) catchUpWithRotation(ctx context.Context) error {
	repository := a.job.Restic.Repository
	if rotation := repository.Rotation; rotation != nil && rotation.New == repository.Password && repository.AsOf.IsZero() {
		return a.job.Restic.AddPassword(ctx, rotation.Old, rotation.New)
	}
	return nil
}
