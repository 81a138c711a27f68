package retention

import (
	"slices"

	"belay.dev/belay/internal/storage/backup"
)

// judgeUpgrades decides on the backups that were taken before upgrades, given newest first. One that no Module needs for a rollback ages
// out with the Schedule's own backups of the same source, and displaces none of them.
func (j evaluation) judgeUpgrades(backups, kept []backup.Backup) (decisions []Decision) {
	newest := map[string]bool{}
	for _, b := range backups {
		series := seriesOf(b)
		if !slices.ContainsFunc(kept, func(own backup.Backup) bool { return own.Host == b.Host && own.Source == b.Source }) {
			continue
		}
		var keepers []string
		switch {
		case j.Held[b.ID] != "":
			keepers = []string{"the way back of the Module " + j.Held[b.ID]}
		case b.Newer:
			keepers = []string{"a newer belay wrote it"}
		case !newest[series]: // a backup that a hook made has no Module to hold it
			keepers = []string{"newest before an upgrade"}
		case !slices.ContainsFunc(kept, func(own backup.Backup) bool {
			return seriesOf(own) == series && own.State == backup.Good && !own.Empty && backup.Compare(own, b) > 0
		}):
			keepers = []string{"no later run is good"}
		case b.State != backup.Incomplete && j.wouldStay(b, kept):
			keepers = []string{"the rules keep it"}
		}
		newest[series] = newest[series] || b.State == backup.Good
		decisions = append(decisions, decisionOn(b, keepers))
	}
	return decisions
}
