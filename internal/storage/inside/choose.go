package inside

import (
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// choice is a backup that a request means.
type choice struct {
	backup.Backup
	// members hold its data. Only the backup of a namespace has others than itself.
	members []backup.Backup
	query   backup.Query
}

// choose selects the request's backups. Beside an id, latest means the same source unless the request names one.
func (r Request) choose(catalogue backup.Catalogue) ([]choice, error) {
	if wanted := map[bool]int{false: 1, true: 2}[r.Verb == Diff]; len(r.Backups) != wanted {
		return nil, errs.New(errs.Invalid, "%s takes %d backups, not %d", r.Verb, wanted, len(r.Backups))
	}
	var chosen []choice
	for i, query := range r.Backups {
		if other := r.Backups[len(r.Backups)-1-i]; query.ID == backup.Latest && query.Source == "" && other.ID != backup.Latest {
			named, err := catalogue.Select(other)
			if err != nil {
				return nil, err
			}
			query.Source, query.Host = named.Source, named.Host
		}
		selected, err := catalogue.Select(query)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, choice{Backup: selected, members: membersOf(catalogue, selected, query.Source), query: query})
	}
	return chosen, nil
}

// membersOf returns the backups that hold the data. If the source is one PVC of a workload, the other parts are left out.
func membersOf(catalogue backup.Catalogue, b backup.Backup, source string) []backup.Backup {
	if b.Members != nil {
		return slices.DeleteFunc(slices.Clone(catalogue.Backups), func(other backup.Backup) bool { return !slices.Contains(b.Members, other.ID) })
	}
	if source != "" && source != b.Source {
		b.Parts = slices.DeleteFunc(slices.Clone(b.Parts), func(part backup.Part) bool { return "pvc/"+backup.PVCName(part.Source()) != source })
	}
	return []backup.Backup{b}
}
