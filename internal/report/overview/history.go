package overview

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
)

// History summarizes the runs of one namespace. It grows with the number of sources, and not with the number of runs.
type History struct {
	// Count is the number of runs.
	Count   int                `json:"count"`
	Sources map[string]*Source `json:"sources,omitempty"`
	// Open are the runs that have not finished, or that still lock a half-written target.
	Open []Run `json:"open,omitempty"`
	// Failed holds, by action and source, the failed runs that a user started and that no later success has superseded.
	Failed map[string][]Run `json:"failed,omitempty"`
}

// Source is the state of one thing that is backed up.
type Source struct {
	// Own means that the source was backed up by itself, and not only as a member of its namespace.
	Own     bool                  `json:"own,omitempty"`
	Backup  *Backup               `json:"backup,omitempty"`
	Drill   *v1alpha1.DrillResult `json:"drill,omitempty"`
	Members []string              `json:"members,omitempty"`
	// Stores has one action for each Repository or Profile that the source was backed up to, and for each database server.
	Stores []Action `json:"stores,omitempty"`
	// OtherServers has the last backup of each database server other than that of Backup.
	OtherServers []*Backup `json:"otherServers,omitempty"`
	// FailedDrills has the last drill of each repository in which that drill failed. Drill is one of them, if there are any.
	FailedDrills []FailedDrill `json:"failedDrills,omitempty"`
}

// FailedDrill is a failed drill that no later drill in the same repository has superseded.
type FailedDrill struct {
	Action Action `json:"action"`
	// Schedule is the name of the Schedule that started the drill, if any.
	Schedule string `json:"schedule,omitempty"`
}

func (s *Source) addDrill(action Action, schedule string) {
	s.FailedDrills = slices.DeleteFunc(s.FailedDrills, func(failed FailedDrill) bool { return failed.Action.sameStore(action) })
	if !action.Drill.Passed {
		s.FailedDrills = append(s.FailedDrills, FailedDrill{Action: action, Schedule: schedule})
	}
	s.Drill = action.Drill
	if count := len(s.FailedDrills); count > 0 {
		s.Drill = s.FailedDrills[count-1].Action.Drill
	}
}

// Summarize gives the History of each namespace of the runs.
func Summarize(runs []Run) map[string]*History {
	return maps.Collect(summaries(runs, func(run Run) Run { return run }))
}

// SummarizeSets is like Summarize, but holds the runs of only one namespace in memory at a time.
func SummarizeSets(sets []*v1alpha1.ActionSet) iter.Seq2[string, *History] {
	return summaries(sets, RunOf)
}

func summaries[T Run | *v1alpha1.ActionSet](items []T, runOf func(T) Run) iter.Seq2[string, *History] {
	known := lookups{forgotten: map[string]time.Time{}, retentionRan: map[string]time.Time{}}
	namespaces := map[string][]int{}
	for i, item := range items {
		run := runOf(item)
		namespaces[run.Namespace] = append(namespaces[run.Namespace], i)
		run.addForgotten(known.forgotten)
		if action := run.Actions[0]; run.Managed && (action.Task == TaskForget || action.Task == TaskPrune) &&
			run.lastTime().After(known.retentionRan[action.Repository]) {
			known.retentionRan[action.Repository] = run.lastTime()
		}
	}
	return func(yield func(string, *History) bool) {
		var runs []Run
		for namespace, members := range namespaces {
			runs = runs[:0]
			known.sources = map[string]string{}
			known.servers = map[string]string{}
			for _, i := range members {
				runs = append(runs, runOf(items[i]))
			}
			slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(a.lastTime().Compare(b.lastTime()), cmp.Compare(a.Name, b.Name)) })
			history := &History{Count: len(runs)}
			for _, run := range runs {
				history.add(run, known)
			}
			if !yield(namespace, history) {
				return
			}
		}
	}
}

func (r Run) lastTime() time.Time { return cmp.Or(r.End, r.Created) }

// Forgotten maps the Key of each removed backup to when a run last removed it.
func Forgotten(runs []Run) map[string]time.Time {
	forgotten := map[string]time.Time{}
	for _, run := range runs {
		run.addForgotten(forgotten)
	}
	return forgotten
}

func (r Run) addForgotten(forgotten map[string]time.Time) {
	for _, action := range r.Actions {
		if action.Forgets != "" && r.Time().After(forgotten[action.Forgets]) {
			forgotten[action.Forgets] = r.Time()
		}
	}
}

type lookups struct {
	forgotten map[string]time.Time
	// retentionRan is when retention last ran, by the name of the Repository. Its run does not say which backups it removed.
	retentionRan map[string]time.Time
	// sources maps the id of each backup of the namespace to its source, since a drill may give the source another name.
	sources map[string]string
	// servers has the database server of each of those backups.
	servers map[string]string
}

func (k lookups) gone(action Action) bool {
	return action.Backup != nil && k.forgotten[action.Backup.Key()].After(action.Backup.Time)
}

func (h *History) source(name string) *Source {
	if h.Sources == nil {
		h.Sources = map[string]*Source{}
	}
	if h.Sources[name] == nil {
		h.Sources[name] = &Source{}
	}
	return h.Sources[name]
}

func (h *History) add(run Run, known lookups) {
	if run.Collects {
		return // It always runs, and its Schedule says whether it keeps up.
	}
	if !run.State.Finished() || run.Holds {
		h.Open = append(h.Open, run)
	}
	for _, action := range run.Actions {
		for _, member := range action.Members {
			if !known.gone(action) {
				h.addBackup(member, known)
			}
		}
		h.addBackup(action, known)
		if action.Backup != nil {
			h.source(action.Source).Own = true
		}
		if action.Drill != nil {
			action.Server = known.servers[action.Drill.Backup]
			h.source(cmp.Or(known.sources[action.Drill.Backup], action.Source)).addDrill(action, run.Schedule)
		}
		switch {
		case action.State == v1alpha1.StateComplete:
			h.dropFailures(action)
		case run.State == v1alpha1.StateFailed && !run.Managed && !run.Holds && action.Drill == nil:
			h.dropFailures(action)
			h.addFailure(run, action)
		}
	}
}

func failureKey(action Action) string { return action.Name + " " + action.Source }

func (h *History) addFailure(run Run, action Action) {
	if h.Failed == nil {
		h.Failed = map[string][]Run{}
	}
	run.Actions = []Action{action.withoutResult()}
	h.Failed[failureKey(action)] = append(h.Failed[failureKey(action)], run)
}

// dropFailures removes the failures that a later action supersedes. A backup does not supersede one that failed to reach another
// repository, and no action supersedes one on another database server.
func (h *History) dropFailures(later Action) {
	key := failureKey(later)
	left := slices.DeleteFunc(h.Failed[key], func(failed Run) bool {
		return later.sameStore(failed.Actions[0]) || later.Task != TaskBackup && sameServer(later.Server, failed.Actions[0].Server)
	})
	if len(left) == 0 {
		delete(h.Failed, key)
		return
	}
	h.Failed[key] = left
}

func (h *History) addBackup(action Action, known lookups) {
	if action.Backup == nil {
		return
	}
	source := h.source(action.Source)
	if !slices.ContainsFunc(source.Stores, action.sameStore) {
		source.Stores = append(source.Stores, action.withoutResult())
	}
	if action.Backup.ID != "" {
		known.sources[action.Backup.ID], known.servers[action.Backup.ID] = action.Source, action.Server
	}
	if source.Backup != nil && source.Backup.Time.After(action.Backup.Time) {
		return
	}
	if known.gone(action) || slices.ContainsFunc(action.Members, known.gone) {
		if known.retentionRan[action.Repository].After(action.Backup.Time) && source.Backup != nil && sameServer(source.Backup.Server, action.Server) {
			source.Backup = nil // retention may have removed the earlier backup while this one existed
		}
		return
	}
	source.OtherServers = slices.DeleteFunc(append(source.OtherServers, source.Backup), func(earlier *Backup) bool {
		return earlier == nil || sameServer(earlier.Server, action.Backup.Server)
	})
	source.Backup, source.Members = action.Backup, nil
	for _, member := range action.Members {
		source.Members = append(source.Members, member.Source)
	}
}

// refresh replaces the open runs with their newer states.
func (h *History) refresh(runs []Run) {
	known := lookups{sources: map[string]string{}, servers: map[string]string{}}
	for name, source := range h.Sources {
		if source.Backup != nil && source.Backup.ID != "" {
			known.sources[source.Backup.ID], known.servers[source.Backup.ID] = name, source.Backup.Server
		}
	}
	h.Open = nil
	for _, run := range runs {
		h.add(run, known)
	}
}
