package retention

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// These keep the reports within the size of a phase's output.
const (
	mostReports = 200
	mostListed  = 10
)

// Report tells a Schedule that its source has lost data.
type Report struct {
	Namespace string `json:"namespace"`
	Schedule  string `json:"schedule"`
	// External means that the report is about another program's snapshots, which concern the Schedule only if it adopts them.
	External bool `json:"external,omitempty"`
	// Backups are the ids of the backups that are kept because of the loss, oldest first.
	Backups []string `json:"backups"`
	// Unlisted counts the older ones for which Backups has no room.
	Unlisted int `json:"unlisted,omitempty"`
	// Message describes the newest of the losses.
	Message string `json:"message"`
}

// Reports returns a Report for each Schedule of an installation whose source has lost data.
func (l Losses) Reports(installation string) []Report {
	type schedule struct {
		namespace, name string
		external        bool
	}
	affected := map[string][]schedule{}
	for _, h := range l.histories {
		var schedules []schedule
		for _, e := range h {
			if s := (schedule{namespace: e.Namespace, name: e.Schedule}); e.Installation == installation && s.name != "" && !slices.Contains(schedules, s) {
				schedules = append(schedules, s)
			}
		}
		for _, e := range h {
			if _, lost := l.lost[e.ID]; lost && !e.compareOnly {
				affected[e.ID] = append(affected[e.ID], schedules...)
			}
		}
	}
	reports := map[schedule]Report{}
	for _, b := range l.catalogue.Backups {
		for _, s := range affected[b.ID] {
			s.external = b.State == backup.External
			if earlier := reports[s].Backups; !slices.Contains(earlier, b.ID) {
				reports[s] = Report{
					Namespace: s.namespace, Schedule: s.name, External: s.external,
					Backups: append(earlier, b.ID), Message: l.lost[b.ID].describe(),
				}
			}
		}
	}
	sorted := slices.SortedFunc(maps.Values(reports), func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Schedule, b.Schedule), slices.Compare(a.Backups, b.Backups))
	})
	for i, report := range sorted {
		unlisted := max(len(report.Backups)-mostListed, 0)
		sorted[i].Backups, sorted[i].Unlisted = report.Backups[unlisted:], unlisted
	}
	return sorted[:min(len(sorted), mostReports)]
}

// Objection returns the reason why a backup may be forgotten only by force, or nil if there is none.
func (l Losses) Objection(b backup.Backup) error {
	if held, lost := l.lost[b.ID]; lost {
		return errs.New(errs.Protected, "the backup %s is the last from before %s lost %s", b.ID, b.Source, held.summary())
	}
	return l.catalogue.Objection(b)
}

func (l loss) describe() string {
	return fmt.Sprintf("%.200s has lost %s, so the backup %s of %s is kept", l.Source, l.summary(), l.ID, l.StartTime.UTC().Format(time.RFC3339))
}

func (l loss) summary() string {
	const mostNamed = 3
	if more := len(l.what) - mostNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(l.what[:mostNamed], ", "), more)
	}
	return strings.Join(l.what, " and ")
}

// describe names the mounts and parts that are gone. Only if there are none does it name what has shrunk.
func (f finding) describe(newest entry) []string {
	slices.SortFunc(f.measures, func(a, b measure) int {
		return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.member, b.member), cmp.Compare(a.name, b.name))
	})
	var gone, whole, parts []string
	for _, m := range f.measures {
		_, present := newest.sizes[m]
		units := map[unit]string{unitBytes: "bytes", unitFiles: "files"}[m.unit]
		switch name := f.nameOf(m.subject); {
		case m.unit == unitMount:
			gone = append(gone, fmt.Sprintf("the mount %.100s", m.name))
		case m.subject == subject{}:
			whole = append(whole, fmt.Sprintf("over half of its %d %s", f.sizes[m], units))
		case present:
			parts = append(parts, fmt.Sprintf("over half of the %d %s of %s", f.sizes[m], units, name))
		case !slices.Contains(gone, name):
			gone = append(gone, name)
		}
	}
	if len(gone) > 0 {
		return gone
	}
	if len(whole) > 0 {
		return whole
	}
	return parts
}

func (f finding) nameOf(s subject) string {
	name := fmt.Sprintf("%.100s", s.name)
	if pvc := backup.PVCName(name); pvc != "" && s.kind == backup.Directory && !path.IsAbs(f.Source) {
		return "the PVC " + pvc
	}
	if s.member != "" && s.member != f.Source {
		return name + " of " + s.member
	}
	return name
}

func mountPath(part backup.Part, mount string) string { return path.Join(part.Name, mount) }
