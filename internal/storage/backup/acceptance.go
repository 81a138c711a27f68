package backup

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// acceptanceToken is the token of a Mark that lists accepted backups.
const acceptanceToken = "accepted"

// AcceptLoss records that a person has accepted that a source no longer has what these backups have.
// Retention then treats them like any other. The record is in the repository, so it outlives the installation.
func AcceptLoss(ctx context.Context, client *restic.Client, ids []string) error {
	return writeListingMarks(ctx, client, acceptanceToken, tagAccepts, ids,
		"This snapshot holds no data. Its tags list backups whose source has shrunk since, which a person has accepted.\n")
}

func (c Catalogue) markAcceptedLosses() {
	accepted := map[string]bool{}
	for _, mark := range c.Marks {
		for _, id := range mark.Accepts {
			accepted[id] = true
		}
	}
	for i := range c.Backups {
		c.Backups[i].LossAccepted = accepted[c.Backups[i].ID]
	}
}

// SpentMarks lists the snapshots of the marks that are no longer needed: an installation's old ones, and those that list only what is gone.
func (c Catalogue) SpentMarks(installation string, now time.Time) []string {
	var spent []string
	stored := map[string]bool{}
	for _, b := range c.Backups {
		for _, id := range b.data {
			stored[id[:min(len(id), listedLength)]] = true
		}
	}
	for _, mark := range c.Marks {
		needed := mark.Installation != installation || now.Sub(mark.Time) <= MarkLife
		if len(mark.Accepts) > 0 {
			needed = slices.ContainsFunc(c.Backups, func(b Backup) bool { return b.LossAccepted && slices.Contains(mark.Accepts, b.ID) })
		}
		if len(mark.Vouches) > 0 {
			needed = slices.ContainsFunc(mark.Vouches, func(id string) bool { return stored[id] })
		}
		if !needed {
			spent = append(spent, mark.Snapshot)
		}
	}
	return spent
}
