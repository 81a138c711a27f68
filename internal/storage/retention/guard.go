package retention

import (
	"maps"
	"slices"
	"time"

	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/storage/backup"
)

// Whoever can write to a repository can give a snapshot any time and any tags. So a rule for a tenant's backups is applied a second time,
// to facts that the tenant cannot choose. A turn lasts from one due time of the Schedule to the next, and each snapshot belongs to the turn
// in which the store has received it. The policy is applied to the turns, and all that arrived in a turn that it keeps stays.
// However many backups are forged, they add at most one turn for each due time, as real ones would.

// keepTurns keeps the backups that have a snapshot in a turn which the policy keeps.
func (j evaluation) keepTurns(catalogue backup.Catalogue, decisions []Decision) error {
	if j.Turns == "" {
		return nil
	}
	timetable, err := cron.Parse(cron.Spec{Schedule: j.Turns, TimeZone: j.Zone})
	if err != nil {
		return err
	}
	turnOf := func(snapshot string) int64 { return timetable.Last(j.Arrivals[snapshot]).Unix() }
	turns := map[int64]bool{}
	byID := map[string]backup.Backup{}
	for _, b := range catalogue.Backups {
		byID[b.ID] = b
		records, _ := b.StoredAs()
		for _, record := range records {
			if !j.Arrivals[record].IsZero() {
				turns[turnOf(record)] = true
			}
		}
	}
	var times []time.Time
	for _, turn := range slices.Backward(slices.Sorted(maps.Keys(turns))) {
		times = append(times, time.Unix(turn, 0).In(j.zone))
	}
	for i, reasons := range j.Keeps(times, j.now) {
		turns[times[i].Unix()] = len(reasons) > 0
	}
	stays := func(snapshot string) bool { return j.Arrivals[snapshot].IsZero() || turns[turnOf(snapshot)] }
	for i, decision := range decisions {
		if !decision.Keep && slices.ContainsFunc(slices.Concat(byID[decision.ID].StoredAs()), stays) {
			decisions[i].Keep, decisions[i].Reasons = true, []string{"the store received it in a period that the policy keeps"}
		}
	}
	return nil
}

// Wait keeps the backups that a copy lacks.
type Wait struct {
	// Repository names the copy, which has all that was stored before Since.
	Repository string    `json:"repository"`
	Since      time.Time `json:"since,omitzero"`
	// Limit is the age from which a backup no longer waits.
	Limit time.Duration `json:"limit"`
}

func (j evaluation) keepUncopied(catalogue backup.Catalogue, decisions []Decision) {
	awaited := map[string]string{}
	for _, b := range catalogue.Backups {
		for _, wait := range j.Waits {
			if j.Owns(b) && b.State.Restorable() && !b.EndTime.Before(wait.Since) && j.now.Sub(b.EndTime) < wait.Limit {
				awaited[b.ID] = wait.Repository
			}
		}
	}
	for i, decision := range decisions {
		if repository := awaited[decision.ID]; repository != "" && !decision.Keep {
			decisions[i].Keep, decisions[i].Reasons = true, []string{"not yet copied to " + repository}
		}
	}
}
