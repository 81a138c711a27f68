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

// ForgetStream removes a stream that has a snapshot of its own, and with the last part of a backup also its record.
// It reports whether the stream was there. A backup that has other parts is incomplete from then on.
func (c Catalogue) ForgetStream(ctx context.Context, client *restic.Client, id, name string) (found bool, _ error) {
	for _, backup := range Filter(c.Backups, func(b Backup) bool { return b.ID == id }) {
		i := slices.IndexFunc(backup.Parts, func(part Part) bool { return part.Kind == Stream && part.Name == name })
		switch {
		case i < 0:
		case backup.Newer:
			return true, c.Objection(backup)
		case len(backup.Parts) == 1:
			return true, Forget(ctx, client, []Backup{backup})
		case SnapshotOf(backup.Parts, backup.Parts[i]).Files > 1:
			return true, errs.New(errs.Protected, "the stream %s shares its snapshot with others; forget the whole backup with `belay forget %s`", name, id)
		default:
			return true, client.Forget(ctx, []string{backup.Parts[i].Snapshot})
		}
	}
	if len(c.Unreadable) > 0 {
		return false, errs.New(errs.Failed, "a snapshot that may hold the stream %s cannot be read (%s); %s",
			name, c.Unreadable[0], restic.UnreadableCure(c.Unreadable[0]))
	}
	return false, nil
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
