package retention

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/storage/backup"
)

// Rule is a policy, and the backups that it is for.
type Rule struct {
	Policy
	// Zone is where days begin.
	Zone string `json:"zone,omitempty"`
	// These three name the Schedule whose backups are meant. A rule with no Schedule only adopts.
	Installation string    `json:"installation,omitempty"`
	Namespace    string    `json:"namespace,omitempty"`
	Schedule     string    `json:"schedule,omitempty"`
	Adopt        *Adoption `json:"adopt,omitempty"`
	// Window is how far back every moment has to stay recoverable, if the Schedule protects its server continuously.
	Window time.Duration `json:"window,omitempty"`
	// Passive means that the rule forgets nothing now. What it keeps is safe from other rules all the same.
	Passive bool `json:"passive,omitempty"`
	// Waits keep the backups that have yet to be copied. IsCopy means that the rule is for such a copy.
	Waits  []Wait `json:"waits,omitempty"`
	IsCopy bool   `json:"isCopy,omitempty"`
	// Turns is set if a tenant writes the backups, and is the cron line of its Schedule.
	// Arrivals then has the time at which the store has received each snapshot, by its id.
	Turns    string               `json:"turns,omitempty"`
	Arrivals map[string]time.Time `json:"-"`
	// Held names, by backup id, the Module that keeps the backup for a rollback.
	Held map[string]string `json:"-"`
}

// Adoption picks external snapshots: those of the host that have any of the paths and any of the tags.
type Adoption struct {
	Host  string   `json:"host"`
	Paths []string `json:"paths,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

// Decision is the decision to keep or forget one whole run, or one adopted snapshot.
type Decision struct {
	ID     string       `json:"id"`
	Time   time.Time    `json:"time"`
	Source string       `json:"source"`
	State  backup.State `json:"state"`
	Keep   bool         `json:"keep"`
	// Reasons say why it stays, or goes.
	Reasons []string `json:"reasons"`
}

func decisionOn(b backup.Backup, keepers []string) Decision {
	decision := Decision{ID: b.ID, Time: b.StartTime, Source: b.Source, State: b.State, Keep: len(keepers) > 0, Reasons: keepers}
	if !decision.Keep {
		decision.Reasons = []string{"no rule keeps it"}
	}
	return decision
}

// Owns reports whether the rule's Schedule has made a backup.
func (r Rule) Owns(b backup.Backup) bool {
	return r.Schedule != "" && b.Schedule == r.Schedule && b.Namespace == r.Namespace &&
		b.Installation == r.Installation && b.Purpose == backup.PurposeScheduled
}

func (r Rule) adopts(b backup.Backup) bool {
	a := r.Adopt
	return a != nil && b.State == backup.External && b.Host == a.Host && (len(a.Paths) == 0 || slices.Contains(a.Paths, b.Source)) &&
		(len(a.Tags) == 0 || slices.ContainsFunc(a.Tags, func(tag string) bool { return slices.Contains(b.Tags, tag) }))
}

// evaluation is one rule that is being applied to one catalogue.
type evaluation struct {
	Rule
	zone    *time.Location
	now     time.Time
	members map[string][]backup.Backup
}

// Judge decides for each backup that the rule covers whether it stays, oldest first.
func (r Rule) Judge(catalogue backup.Catalogue, now time.Time) ([]Decision, error) {
	return r.judge(catalogue, FindLosses(catalogue), now)
}

func (r Rule) judge(catalogue backup.Catalogue, losses Losses, now time.Time) ([]Decision, error) {
	zone, err := cron.Zone(r.Zone)
	if err != nil {
		return nil, err
	}
	j := evaluation{Rule: r, zone: zone, now: now, members: map[string][]backup.Backup{}}
	restorable := map[string][]backup.Backup{}
	adopted := map[string][]backup.Backup{}
	var leftovers, upgrades []backup.Backup
	pointsByBase := map[string]string{}
	for _, b := range slices.Backward(catalogue.Backups) {
		if point := b.Point(); point != nil && b.State == backup.Good {
			pointsByBase[point.Base] = b.ID
		}
		switch {
		case r.adopts(b):
			adopted[b.Source] = append(adopted[b.Source], b)
		case b.Purpose == backup.PurposePreUpgrade && b.Group == "" && b.Namespace == r.Namespace && b.Installation == r.Installation:
			upgrades = append(upgrades, b)
		case !r.Owns(b):
		case b.Group != "":
			j.members[b.Group] = append(j.members[b.Group], b)
		case b.State == backup.Incomplete:
			leftovers = append(leftovers, b)
		default:
			restorable[seriesOf(b)] = append(restorable[seriesOf(b)], b)
		}
	}
	decisions := []Decision{}
	var kept []backup.Backup
	for _, series := range restorable {
		for i, decision := range j.judgeSeries(series) {
			decisions = append(decisions, decision)
			if decision.Keep {
				kept = append(kept, series[i])
			}
		}
	}
	for _, leftover := range leftovers {
		decisions = append(decisions, j.judgeIncomplete(leftover, kept))
	}
	decisions = append(decisions, j.judgeUpgrades(upgrades, kept)...)
	for _, series := range adopted {
		decisions = append(decisions, j.judgeAdopted(series, kept)...)
	}
	for i := range decisions {
		losses.protect(&decisions[i])
		if point := pointsByBase[decisions[i].ID]; point != "" && !decisions[i].Keep {
			decisions[i].Keep, decisions[i].Reasons = true, []string{"the base of the restore point " + point}
		}
		if r.Policy == (Policy{}) {
			decisions[i].Keep = true
			decisions[i].Reasons = []string{"no policy"}
		}
	}
	j.keepUncopied(catalogue, decisions)
	if err := j.keepTurns(catalogue, decisions); err != nil {
		return nil, err
	}
	slices.SortFunc(decisions, func(a, b Decision) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return decisions, nil
}

// seriesOf returns a key that is equal for backups that replace one another. Backups of a Schedule's earlier target are not replaced.
func seriesOf(b backup.Backup) string {
	options := maps.Clone(b.Options)
	maps.DeleteFunc(options, func(key, _ string) bool { return !b.Identifies(key) })
	return fmt.Sprintf("%q %q %q %q %q", b.Host, b.Source, b.ServerAddress(), b.Blueprint, options)
}

func (j evaluation) reasonsFor(series []backup.Backup) [][]string {
	times := make([]time.Time, len(series))
	for i, b := range series {
		times[i] = b.StartTime.In(j.zone)
	}
	return j.reasons(times, j.now)
}

func (j evaluation) judgeSeries(series []backup.Backup) []Decision {
	reasons := j.reasonsFor(series)
	protect := func(why []string, is func(backup.Backup) bool) {
		if i := slices.IndexFunc(series, is); i >= 0 && len(reasons[i]) == 0 {
			reasons[i] = why
		}
	}
	// A repair may have emptied the files of a copied backup, so those push out no good one.
	if good := slices.DeleteFunc(slices.Clone(series), func(b backup.Backup) bool { return b.State != backup.Good }); len(good) < len(series) {
		for i, why := range j.reasonsFor(good) {
			protect(why, func(b backup.Backup) bool { return b.ID == good[i].ID })
		}
	}
	protect([]string{"newest good"}, func(b backup.Backup) bool { return b.State == backup.Good && b.StartTime.Before(j.now) })
	j.keepWindow(series, reasons)
	decisions := make([]Decision, len(series))
	for i, b := range series {
		decisions[i] = decisionOn(b, reasons[i])
	}
	return decisions
}

// keepWindow keeps the base backups in the window, and the last good one before it. The series is sorted newest first.
// The window is counted from the newest base backup, since the WAL may end with that.
func (j evaluation) keepWindow(series []backup.Backup, reasons [][]string) {
	var opens time.Time
	for i, b := range series {
		base := b.Base()
		if base == nil || j.Window == 0 {
			continue
		}
		if opens.IsZero() {
			opens = base.Time.Add(-j.Window)
		}
		reasons[i] = append(reasons[i], "needed for the window")
		if b.State == backup.Good && !base.Time.After(opens) {
			return
		}
	}
}

func (j evaluation) partsOf(run backup.Backup) (parts []backup.Part) {
	for _, b := range j.withMembers(run) {
		parts = append(parts, b.Parts...)
	}
	return parts
}

func (j evaluation) hasFiles(run backup.Backup, path string) bool {
	return slices.ContainsFunc(j.partsOf(run), func(part backup.Part) bool { return part.Path == path && part.Files > 0 })
}

// wouldStay reports whether the policy would keep a run, were it good.
func (j evaluation) wouldStay(run backup.Backup, kept []backup.Backup) bool {
	series := slices.DeleteFunc(slices.Clone(kept), func(b backup.Backup) bool {
		return b.Source != run.Source || !b.ServerAddress().Matches(run.ServerAddress())
	})
	series = append(series, run)
	slices.SortFunc(series, func(a, b backup.Backup) int { return backup.Compare(b, a) })
	return len(j.reasonsFor(series)[slices.IndexFunc(series, func(b backup.Backup) bool { return b.ID == run.ID })]) > 0
}

// withMembers returns the backups that hold a run's data: the run itself and its members.
func (j evaluation) withMembers(run backup.Backup) []backup.Backup {
	return append([]backup.Backup{run}, j.members[run.ID]...)
}

// judgeIncomplete decides whether an incomplete run stays.
func (j evaluation) judgeIncomplete(run backup.Backup, kept []backup.Backup) Decision {
	replaced := func(old backup.Backup) bool {
		return slices.ContainsFunc(kept, func(later backup.Backup) bool {
			return backup.Compare(later, run) > 0 && slices.ContainsFunc(j.withMembers(later), func(b backup.Backup) bool {
				return b.SameSource(old) && (!b.Empty || old.Files == 0)
			})
		})
	}
	olderStays := slices.ContainsFunc(kept, func(b backup.Backup) bool { return b.Source == run.Source && backup.Compare(b, run) < 0 })
	timely := j.wouldStay(run, kept)
	for _, b := range j.withMembers(run) {
		switch {
		case b.Newer:
			return decisionOn(run, []string{"a newer belay wrote it"})
		case b.ID == run.ID && !replaced(b):
			return decisionOn(run, []string{"no later run is good"})
		case b.State == backup.Incomplete && b.Record != "" && timely:
			return decisionOn(run, []string{"it was good until a snapshot was altered or removed"})
		case b.State != backup.Incomplete && (olderStays || timely) && !replaced(b):
			return decisionOn(run, []string{"newest good of " + b.Source})
		}
	}
	decision := decisionOn(run, nil)
	decision.Reasons = []string{"a later run is good"}
	return decision
}

// judgeAdopted applies the policy to adopted snapshots. It counts the Schedule's own backups of the same path too, so that the snapshots
// age out.
func (j evaluation) judgeAdopted(snapshots, kept []backup.Backup) []Decision {
	path := snapshots[0].Source
	series := slices.Clone(snapshots)
	for _, run := range kept {
		if run.State == backup.Good && run.Host == j.Adopt.Host && j.hasFiles(run, path) {
			series = append(series, run)
		}
	}
	// Another program's snapshots have only their times to go by.
	slices.SortStableFunc(series, func(a, b backup.Backup) int { return b.StartTime.Compare(a.StartTime) })
	var decisions []Decision
	for i, reasons := range j.reasonsFor(series) {
		if series[i].State == backup.External {
			decisions = append(decisions, decisionOn(series[i], reasons))
		}
	}
	return decisions
}

// Expired returns the backups that an active rule would forget and that no rule keeps.
func Expired(catalogue backup.Catalogue, rules []Rule, now time.Time) ([]backup.Backup, error) {
	expired := map[string]bool{}
	kept := map[string]bool{}
	losses := FindLosses(catalogue)
	for _, rule := range rules {
		decisions, err := rule.judge(catalogue, losses, now)
		if err != nil {
			return nil, err
		}
		for _, decision := range decisions {
			kept[decision.ID] = kept[decision.ID] || decision.Keep
			expired[decision.ID] = expired[decision.ID] || !decision.Keep && !rule.Passive
		}
	}
	return slices.DeleteFunc(slices.Clone(catalogue.Backups), func(b backup.Backup) bool { return !expired[b.ID] || kept[b.ID] }), nil
}
