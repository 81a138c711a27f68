package backup

import (
	"context"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// acceptanceToken is the token of a Mark that lists accepted backups. Such a Mark names no installation, since it holds for all.
const acceptanceToken = "accepted"

// AcceptLoss records that a person has accepted that a source no longer has what these backups have.
// Retention then treats them like any other. The record is in the repository, so it outlives the installation.
func AcceptLoss(ctx context.Context, client *restic.Client, ids []string) error {
	const mostPerMark = 1000
	for some := range slices.Chunk(ids, mostPerMark) {
		tags := []string{tag(tagMark, acceptanceToken)}
		for _, id := range some {
			tags = append(tags, tag(tagAccepts, id))
		}
		text := "This snapshot holds no data. Its tags list backups whose source has shrunk since, which a person has accepted.\n"
		if _, err := client.Backup(ctx, restic.Backup{Host: "belay", Tags: tags, Stream: "belay-mark", Stdin: strings.NewReader(text)}); err != nil {
			return err
		}
	}
	return nil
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

// SpentMarks lists the snapshots of the marks that are no longer needed: an installation's old ones, and acceptances of backups that are gone.
func (c Catalogue) SpentMarks(installation string, now time.Time) []string {
	var spent []string
	for _, mark := range c.Marks {
		needed := mark.Installation != installation || now.Sub(mark.Time) <= MarkLife
		if len(mark.Accepts) > 0 {
			needed = slices.ContainsFunc(c.Backups, func(b Backup) bool { return b.LossAccepted && slices.Contains(mark.Accepts, b.ID) })
		}
		if !needed {
			spent = append(spent, mark.Snapshot)
		}
	}
	return spent
}
