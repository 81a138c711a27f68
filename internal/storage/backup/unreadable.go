package backup

import (
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// mostPostdated limits how many unreadable snapshots the tags of a record name.
const mostPostdated = 100

func shortID(note string) string { return fmt.Sprintf("%.*s", listedLength, restic.UnreadableID(note)) }

// UnreadableIDs names the snapshots that cannot be read, for Record.Postdates.
func (c Catalogue) UnreadableIDs() []string {
	var ids []string
	for _, note := range c.Unreadable[:min(len(c.Unreadable), mostPostdated)] {
		ids = append(ids, shortID(note))
	}
	return ids
}

// hiddenError is for a repository that shows no good backup, and has a snapshot that cannot be read.
func (c Catalogue) hiddenError() error {
	return errs.New(errs.Damaged, "no good backup can be seen, and a snapshot is unreadable (%s); %s", c.Unreadable[0], restic.UnreadableCure(c.Unreadable[0]))
}

// unlessHidden returns the chosen latest backup, unless a snapshot that cannot be read may belong to a newer one.
func (c Catalogue) unlessHidden(chosen Backup, err error, query Query) (Backup, error) {
	if errs.Is(err, errs.NoMatch) && len(c.Unreadable) > 0 {
		return Backup{}, c.hiddenError()
	}
	doubts := slices.DeleteFunc(slices.Clone(c.Unreadable), func(note string) bool { return slices.Contains(chosen.Postdates, shortID(note)) })
	if err != nil || len(doubts) == 0 {
		return chosen, err
	}
	// A backup of ours has two snapshots at least, so with only one unreadable it still shows, as incomplete.
	newerShows := slices.ContainsFunc(c.Backups, func(b Backup) bool {
		// Any workload's backup may have held a PVC in the snapshot that cannot be read.
		related := b.Source == chosen.Source || strings.HasPrefix(query.Source, pvcSourcePrefix)
		return related && b.Host == chosen.Host && b.State == Incomplete && Compare(b, chosen) > 0
	})
	if len(doubts) == 1 && chosen.State != External && !newerShows {
		return chosen, nil
	}
	return Backup{}, errs.New(errs.Damaged,
		"cannot tell which backup is the latest, as a snapshot is unreadable (%s); the newest that can be read is %s, so name that by its id, or %s",
		doubts[0], chosen.ID, restic.UnreadableCure(doubts[0]))
}
