package overview

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
)

// History is what the runs of one namespace come to. It grows with the number of sources, and not with that of runs.
type History struct {
	// Count is that of the runs.
	Count   int                `json:"count"`
	Sources map[string]*Source `json:"sources,omitempty"`
	// Open are those that have not ended, or that hold a target.
	Open []Run `json:"open,omitempty"`
	// Failed has, by action and source, each run of a person's that no success has followed.
	Failed map[string]Run `json:"failed,omitempty"`
}

// Source is where one thing that is backed up stands.
type Source struct {
	// Own means that it was backed up by itself, and not only as a member of its namespace.
	Own     bool                  `json:"own,omitempty"`
	Backup  *Backup               `json:"backup,omitempty"`
	Drill   *v1alpha1.DrillResult `json:"drill,omitempty"`
	Members []string              `json:"members,omitempty"`
	// Schedule is the one that started the drill, if any did.
	Schedule string `json:"schedule,omitempty"`
}

// Summarize gives the History of each namespace of the runs.
func Summarize(runs []Run) map[string]*History {
	return maps.Collect(summaries(runs, func(run Run) Run { return run }))
}

// SummarizeSets does the same with the runs of only one namespace in memory.
func SummarizeSets(sets []*v1alpha1.ActionSet) iter.Seq2[string, *History] {
	return summaries(sets, RunOf)
}

func summaries[T Run | *v1alpha1.ActionSet](items []T, runOf func(T) Run) iter.Seq2[string, *History] {
	known, namespaces := lookups{forgotten: map[string]time.Time{}, swept: map[string]time.Time{}}, map[string][]int{}
	for i, item := range items {
		run := runOf(item)
		namespaces[run.Namespace] = append(namespaces[run.Namespace], i)
		run.noteForgotten(known.forgotten)
		if action := run.Actions[0]; run.Managed && (action.Task == TaskForget || action.Task == TaskPrune) && run.lastTime().After(known.swept[action.Repository]) {
			known.swept[action.Repository] = run.lastTime()
		}
	}
	return func(yield func(string, *History) bool) {
		var runs []Run
		for namespace, members := range namespaces {
			runs, known.sources = runs[:0], map[string]string{}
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

// Forgotten gives, by a backup's Key, when a run last removed that.
func Forgotten(runs []Run) map[string]time.Time {
	forgotten := map[string]time.Time{}
	for _, run := range runs {
		run.noteForgotten(forgotten)
	}
	return forgotten
}

func (r Run) noteForgotten(forgotten map[string]time.Time) {
	for _, action := range r.Actions {
		if action.Forgets != "" && r.Time().After(forgotten[action.Forgets]) {
			forgotten[action.Forgets] = r.Time()
		}
	}
}

type lookups struct {
	forgotten map[string]time.Time
	// swept is when retention last ran in a repository of a name. It does not say what it has removed.
	swept map[string]time.Time
	// sources has that of each backup of the namespace, since a drill may name it otherwise.
	sources map[string]string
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
	if !run.State.Finished() || run.Holds {
		h.Open = append(h.Open, run)
	}
	for _, action := range run.Actions {
		for _, member := range action.Members {
			if !known.gone(action) {
				h.addBackup(member, known)
			}
		}
		if h.addBackup(action, known); action.Backup != nil {
			h.source(action.Source).Own = true
		}
		if action.Drill != nil {
			source := h.source(cmp.Or(known.sources[action.Drill.Backup], action.Source))
			source.Drill, source.Schedule = action.Drill, run.Schedule
		}
		switch key := action.Name + " " + action.Source; {
		case action.State == v1alpha1.StateComplete:
			delete(h.Failed, key)
		case run.State == v1alpha1.StateFailed && !run.Managed && !run.Holds && action.Drill == nil:
			if h.Failed == nil {
				h.Failed = map[string]Run{}
			}
			brief := run
			brief.Actions = []Action{{Name: action.Name, Task: action.Task, Source: action.Source}}
			h.Failed[key] = brief
		}
	}
}

func (h *History) addBackup(action Action, known lookups) {
	if action.Backup == nil {
		return
	}
	source := h.source(action.Source)
	if action.Backup.ID != "" {
		known.sources[action.Backup.ID] = action.Source
	}
	if source.Backup != nil && source.Backup.Time.After(action.Backup.Time) {
		return
	}
	if known.gone(action) || slices.ContainsFunc(action.Members, known.gone) {
		if known.swept[action.Repository].After(action.Backup.Time) {
			source.Backup = nil // while this one was there, retention may have let the earlier go
		}
		return
	}
	source.Backup, source.Members = action.Backup, nil
	for _, member := range action.Members {
		source.Members = append(source.Members, member.Source)
	}
}

// refresh puts newer states of its open runs in their place.
func (h *History) refresh(runs []Run) {
	known := lookups{sources: map[string]string{}}
	for name, source := range h.Sources {
		if source.Backup != nil && source.Backup.ID != "" {
			known.sources[source.Backup.ID] = name
		}
	}
	h.Open = nil
	for _, run := range runs {
		h.add(run, known)
	}
}
