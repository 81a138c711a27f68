package backup

import (
	"context"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// Forget removes whole backups. Their records go first, so that a crash leaves none that looks good and is not.
func Forget(ctx context.Context, client *restic.Client, backups []Backup) error {
	var records, data []string
	for _, backup := range backups {
		records = append(records, backup.records...)
		data = append(data, backup.data...)
	}
	if err := client.Forget(ctx, records); err != nil {
		return err
	}
	return client.Forget(ctx, data)
}

// Objection returns the reason why a backup may be forgotten only by force, or nil if there is none.
func (c Catalogue) Objection(backup Backup) error {
	alone := func(b Backup) bool {
		return b.State != Incomplete && !slices.ContainsFunc(c.Backups, func(other Backup) bool {
			return other.ID != b.ID && other.SameSource(b) && other.State == Good && other.Purpose != PurposeFailedState && (b.Empty || !other.Empty)
		})
	}
	switch {
	case backup.State == External:
		return errs.New(errs.Protected, "another program wrote the snapshot %s", backup.ID)
	case backup.Newer || slices.ContainsFunc(c.Backups, func(member Backup) bool { return member.Group == backup.ID && member.Newer }):
		return errs.New(errs.Protected, "a newer belay wrote the backup %s", backup.ID)
	case c.PointOn(backup.ID) != "":
		return errs.New(errs.Protected, "the restore point %s needs the base backup %s", c.PointOn(backup.ID), backup.ID)
	case backup.Group != "":
		return errs.New(errs.Protected, "the backup %s is a part of %s, which would be incomplete without it", backup.ID, backup.Group)
	}
	for _, b := range c.Backups {
		if (b.ID == backup.ID || b.Group == backup.ID) && alone(b) {
			return errs.New(errs.Protected, "the backup %s is the last good one of %s", backup.ID, b.Source)
		}
	}
	return nil
}

// Builtin reports whether one of Belay's own Blueprints made the backup.
func (b Backup) Builtin() bool {
	_, builtin := identifying[b.Blueprint]
	return builtin
}
