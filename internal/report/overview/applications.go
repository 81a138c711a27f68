package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
)

// Application is a Module, or anything else that has been backed up or scheduled.
type Application struct {
	Namespace string `json:"namespace"`
	// Name is module/NAME, or a source.
	Name          string                 `json:"name"`
	Version       string                 `json:"version,omitempty"`
	ManifestState v1alpha1.ManifestState `json:"manifestState,omitempty"`
	ModuleState   string                 `json:"moduleState,omitempty"`
	// Sources are those of a Module that are backed up or scheduled.
	Sources []string `json:"sources,omitempty"`
	// LastBackup is the newest good one. With several sources, it is one that is suspect, or else the oldest.
	LastBackup *Backup `json:"lastBackup,omitempty"`
	// LastDrill is, with several sources, one that failed or else the oldest.
	LastDrill *v1alpha1.DrillResult `json:"lastDrill,omitempty"`
	NextRun   time.Time             `json:"nextRun,omitzero"`
	Schedules []string              `json:"schedules,omitempty"`
	// Suspended means that all of those are.
	Suspended bool `json:"suspended,omitempty"`
	// Severity is that of its worst problem.
	Severity string `json:"severity,omitempty"`

	// source is set if the application is one of several database servers of a source.
	source string
}

// Module is the name of the one that it is, or nothing.
func (a Application) Module() string {
	if a.ManifestState == "" {
		return ""
	}
	return strings.TrimPrefix(a.Name, "module/")
}

// standing is a Source with the Schedules that name it.
type standing struct {
	Source
	schedules []*v1alpha1.Schedule
	// taken means that a Module shows it.
	taken bool
	// candidates are its last good backups, one for each repository and database server.
	candidates []candidate
	// lost are the last backups that runs made, where their repositories no longer have them whole.
	lost []*Backup
}

type standings map[string]*standing

func (s standings) of(name string) *standing {
	s[name] = cmp.Or(s[name], &standing{})
	return s[name]
}

func (o *Overview) addApplications(in Inputs) {
	all := map[string]standings{}
	within := func(namespace string) standings {
		if all[namespace] == nil {
			all[namespace] = standings{}
		}
		return all[namespace]
	}
	for namespace, history := range in.Histories {
		for name, source := range history.Sources {
			within(namespace).of(name).Source = *source
		}
	}
	freshest := Freshest(in.Repositories.Items)
	for key, repository := range freshest {
		if key.Name == repository.Name {
			within(key.Namespace).addListing(repository)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(all)) {
		all[namespace].judgeBackups(namespace, freshest, o.Time)
		o.noteLosses(namespace, all[namespace])
	}
	for i := range in.Schedules.Items {
		schedule := &in.Schedules.Items[i]
		within(schedule.Namespace).addSchedule(schedule, freshest[client.ObjectKey{Namespace: schedule.Namespace, Name: schedule.Spec.Action.Repository}], o.Time)
	}
	for i := range in.Modules.Items {
		m, view := &in.Modules.Items[i], o.Modules[i]
		app := Application{Namespace: m.Namespace, Name: "module/" + m.Name, Version: view.Version, ManifestState: view.ManifestState, ModuleState: view.ModuleState}
		app.Sources = within(m.Namespace).takeFor(m)
		o.Applications = append(o.Applications, all[m.Namespace].fill(app, app.Sources))
	}
	for namespace, sources := range all {
		for name, s := range sources {
			if s.Own && !s.taken {
				o.Applications = append(o.Applications, s.byServer(sources.fill(Application{Namespace: namespace, Name: name}, []string{name}))...)
			}
		}
	}
	slices.SortFunc(o.Applications, func(a, b Application) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (s standings) addSchedule(schedule *v1alpha1.Schedule, repository *v1alpha1.Repository, now time.Time) {
	call, status := &schedule.Spec.Action, &schedule.Status
	name := SourceOf(call, schedule.Namespace)
	own := s.of(name)
	// Its runs may have been deleted, and its repository not listed since. An edit may have changed the source.
	if !own.Own && own.Backup == nil && status.LastSuccess != nil && TaskOf(call) == TaskBackup && call.Repository != "" && status.ObservedGeneration == 1 {
		saved := &Backup{Time: status.LastSuccess.Time, Repository: call.Repository}
		if saved.setState(JudgeLast(repository, name, saved, now)); saved.State.Restorable() || saved.Suspect {
			own.Backup = saved
		}
	}
	own.Own, own.schedules = true, append(own.schedules, schedule)
	for _, name := range own.Members {
		s.of(name).schedules = append(s.of(name).schedules, schedule)
	}
	if result := worstDrill(status.Drill.Results); result != nil && len(own.FailedDrills) == 0 && (own.Drill == nil || own.Drill.Time.Before(&result.Time)) {
		own.Drill = result
	}
}

// takeFor finds the sources that are a Module, its objects, or what it protects.
func (s standings) takeFor(m *v1alpha1.Module) []string {
	names := map[string]bool{"module/" + m.Name: true}
	for _, item := range m.Status.Inventory {
		call := &v1alpha1.Action{Object: &v1alpha1.ObjectReference{APIVersion: item.APIVersion, Kind: item.Kind, Name: item.Name, Namespace: item.Namespace}}
		names[SourceOf(call, m.Namespace)] = item.Kind != v1alpha1.KindNamespace
	}
	if protect := m.Spec.Protect; protect != nil {
		names[SourceOf(new(protect.Action.Call("backup")), m.Namespace)] = true
	}
	var taken []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		object, _, _ := strings.Cut(name, ",")
		if source := s[name]; (names[name] || names[object]) && (source.Own || source.Backup != nil) {
			source.taken, taken = !strings.HasPrefix(name, "namespace/"), append(taken, name)
		}
	}
	return taken
}

func (s standings) fill(app Application, sources []string) Application {
	var drills []v1alpha1.DrillResult
	lacking, active := false, false
	for _, name := range sources {
		source := s[name]
		if lacking = lacking || source.Backup == nil; source.Backup != nil && source.Backup.worseThan(app.LastBackup) {
			app.LastBackup = source.Backup
		}
		drills = append(drills, s.drillsOf(source)...)
		for _, schedule := range source.schedules {
			app.Schedules, active = append(app.Schedules, schedule.Name), active || !schedule.Spec.Suspend
			if next := metatime.Time(schedule.Status.NextRun); !next.IsZero() && (app.NextRun.IsZero() || next.Before(app.NextRun)) {
				app.NextRun = next
			}
		}
	}
	if lacking {
		app.LastBackup = nil
	}
	slices.Sort(app.Schedules)
	app.Schedules, app.LastDrill, app.Suspended = slices.Compact(app.Schedules), worstDrill(drills), len(app.Schedules) > 0 && !active
	return app
}

// drillsOf a namespace are those of its members, if they have any.
func (s standings) drillsOf(source *standing) (drills []v1alpha1.DrillResult) {
	for _, name := range source.Members {
		if member := s[name]; member != nil && member.Drill != nil {
			drills = append(drills, *member.Drill)
		}
	}
	if drills == nil && source.Drill != nil {
		drills = append(drills, *source.Drill)
	}
	return drills
}

func worstDrill(results []v1alpha1.DrillResult) (worst *v1alpha1.DrillResult) {
	for _, result := range results {
		if worst == nil || worst.Passed && (!result.Passed || result.Time.Before(&worst.Time)) {
			worst = &result
		}
	}
	return worst
}

func (b *Backup) worseThan(other *Backup) bool {
	return other == nil || b.Suspect && !other.Suspect || b.Suspect == other.Suspect && b.Time.Before(other.Time)
}
