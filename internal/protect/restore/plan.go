package restore

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/storage/backup"
)

// Plan is what a restore does.
type Plan struct {
	v1alpha1.RestorePlan
	// Actions are in order. A dry run has at most one, which has the API server check the objects, or looks for the moment in the WAL.
	Actions []v1alpha1.Action
	// Servers are the database servers that receive data.
	Servers []string
	// PVCs are those that receive data.
	PVCs []string
	// Certain is the part of Overwrites that needs consent before anything starts. A worker refuses the rest if it holds data.
	Certain []string
	// Deletions is a sentence on the files that a restore in a cluster deletes, if it deletes any.
	Deletions string
	// Notes are sentences for the user.
	Notes []string
}

// Objects returns the first action that restores objects, or nil.
func (p *Plan) Objects() *v1alpha1.Action {
	if i := slices.IndexFunc(p.Actions, restoresObjects); i >= 0 {
		return &p.Actions[i]
	}
	return nil
}

// SetSpec returns the spec of the ActionSet that carries the plan out.
func (p *Plan) SetSpec(spec *v1alpha1.RestoreSpec) v1alpha1.ActionSetSpec {
	set := v1alpha1.ActionSetSpec{
		Actions: p.Actions, Timeout: spec.Timeout, CleanupTimeout: spec.CleanupTimeout, PickupTimeout: spec.PickupTimeout,
		ServiceAccountName: spec.ServiceAccountName, Local: spec.Local,
	}
	if slices.ContainsFunc(p.Actions, func(call v1alpha1.Action) bool { return call.Stage > 0 }) {
		set.Execution = v1alpha1.ExecutionStaged
	}
	return set
}

// planner is the state of Make.
type planner struct {
	*Facts
	to   destination
	plan Plan
	selection
	// unused has the user's options that no call has taken yet.
	unused map[string]string
}

func (p *planner) note(sentence string) {
	if sentence != "" && !slices.Contains(p.plan.Notes, sentence) {
		p.plan.Notes = append(p.plan.Notes, sentence)
	}
}

// several reports whether the restore is of a namespace, and so may call several Blueprints.
func (p *planner) several() bool { return p.From.Members != nil }

// Make plans a restore. It refuses what cannot work, and any choice that would have no effect. Consent is a separate question.
func Make(facts *Facts) (*Plan, error) {
	p := &planner{Facts: facts, unused: maps.Clone(facts.Spec.Options)}
	p.plan.RestorePlan = v1alpha1.RestorePlan{Backup: p.From.ID, Source: p.From.Source, Time: metav1.NewTime(p.From.StartTime.Truncate(time.Second))}
	if err := p.checkMoment(); err != nil {
		return nil, err
	}
	if facts.Standalone {
		return p.makeStandalone()
	}
	to, err := facts.destination()
	if err != nil {
		return nil, err
	}
	p.to, p.plan.Namespace = to, to.namespace
	if p.From.Host != to.namespace {
		p.note("The backup is from " + p.From.Host + ", and goes to the namespace " + to.namespace + ".")
	}
	if p.selection, err = p.selectMembers(); err != nil {
		return nil, err
	}
	if err := p.checkChoices(); err != nil {
		return nil, err
	}
	data, servers, err := p.dataCalls()
	if err != nil {
		return nil, err
	}
	p.plan.Actions = data
	held := p.workloadsToHold(data, servers)
	if p.objects != nil {
		saved, err := p.objectsCall()
		if err != nil {
			return nil, err
		}
		p.plan.Actions = surround(saved, data, servers, held)
	} else if len(held) > 0 && len(servers) > 0 {
		p.note(Warning + "without the objects, " + objects.Some(held, 5) + " will start before the dumps are loaded; scale them to zero first.")
	}
	if len(p.unused) > 0 {
		return nil, p.unusedOption()
	}
	if err := p.checkSize(); err != nil {
		return nil, err
	}
	p.describeSteps()
	p.plan.Deletions = p.describeDeletions()
	if p.Spec.DryRun {
		p.plan.Actions = append(rehearsal(p.plan.Objects()), p.plan.FindMoment(p.Spec.Repository)...)
	}
	return &p.plan, nil
}

func (p *planner) unusedOption() error {
	return errs.New(errs.Invalid, "no Blueprint of this backup has the option %q; check its spelling", slices.Sorted(maps.Keys(p.unused))[0])
}

// mostActions is how many actions the API takes in one ActionSet.
const mostActions = 256

func (p *planner) checkSize() error {
	steps := 0
	for _, call := range p.plan.Actions {
		const verifyAndDefer = 2
		steps += len(p.Blueprints[call.Blueprint].Actions[call.Name].Phases) + verifyAndDefer
	}
	if steps <= plan.MaxSteps && len(p.plan.Actions) <= mostActions {
		return nil
	}
	return errs.New(errs.Invalid, "the %d members of the backup %s are too many for one restore; leave some out with exclude (--exclude 'pvc/a*'), "+
		"and then restore those with include", len(p.data), p.From.ID)
}

// rehearsal returns the actions of a dry run.
func rehearsal(saved *v1alpha1.Action) []v1alpha1.Action {
	if saved == nil {
		return nil
	}
	call := *saved
	call.Options = merged(call.Options, map[string]string{objects.OptionStage: "", objects.OptionDryRun: "true"})
	return []v1alpha1.Action{call}
}

// checkChoices refuses what would restore more than the user has asked for, or would be ignored.
func (p *planner) checkChoices() error {
	spec := p.Spec
	narrows := slices.ContainsFunc([]string{"database", "host", "port", "pod"}, func(key string) bool { return spec.Options[key] != "" })
	pvcs := whole(p.From).pvcNames()
	switch source := p.Source().Source; {
	case p.several() && (p.to.object != nil || spec.Blueprint != "" || narrows || len(GivenServers(p.ServerSettings())) > 0):
		return errs.New(errs.Invalid, "the backup %s is of a whole namespace; "+
			"to choose a destination, a Blueprint, a server or a database, name one workload or PVC of it with --source", p.From.ID)
	case strings.HasPrefix(source, "pvc/") && p.to.object != nil && p.to.object.Kind != v1alpha1.KindPVC && len(pvcs) > 1:
		return errs.New(errs.Invalid, "%s is one of %d PVCs in the backup %s; name the PVC that receives it with --to pvc/NAME", source, len(pvcs), p.From.ID)
	case p.objects != nil && len(p.data) == 0 && (spec.Delete || spec.Sparse || p.to.object != nil && p.to.object.Kind != v1alpha1.KindPVC):
		return errs.New(errs.Invalid, "the restore has only objects, to which --to, --delete and --sparse do not apply; leave them out")
	case p.objects == nil && p.several() && len(spec.Patches) > 0:
		return errs.New(errs.Invalid, "the restore has no objects to patch; leave the patches out")
	case p.objects != nil:
		return nil
	}
	for _, class := range slices.Sorted(maps.Keys(spec.StorageClasses)) {
		hasClass := func(part backup.Part) bool { return part.PVC != nil && part.PVC.StorageClass == class }
		if !slices.ContainsFunc(p.data, func(m member) bool { return slices.ContainsFunc(m.pvcs(), hasClass) }) {
			return errs.New(errs.NoMatch, "no PVC in the backup %s has the storage class %q; correct the name, or leave it out", p.From.ID, class)
		}
	}
	return nil
}

// dataCalls returns the calls for the data that no earlier attempt has restored, and the workloads through which they load dumps.
func (p *planner) dataCalls() (calls []v1alpha1.Action, servers []string, _ error) {
	for _, each := range p.data {
		call, chosen, err := p.dataCall(each)
		if err != nil {
			return nil, nil, err
		}
		parts := []v1alpha1.Action{call}
		dump := backup.DumpIn(each.Parts)
		if p.several() && dump != nil {
			parts = SplitLoad(call)
		}
		for _, part := range Remaining(parts, p.Earlier) {
			calls = append(calls, part)
			p.findOverwrites(each, &part, chosen)
			switch {
			case onlyLoads(&part) && dump != nil:
				servers = append(servers, dump.Workload)
			case part.Blueprint != v1alpha1.BlueprintVolumes:
				servers = append(servers, each.Source)
			}
		}
	}
	if len(p.plan.Overwrites) == 0 && p.Inventory != nil {
		skipReadBacks(calls)
	}
	if p.several() {
		calls = Arrange(calls)
	}
	return calls, servers, nil
}

// skipReadBacks is for a restore with no live data to protect. restic checks all that it reads for the restore itself.
func skipReadBacks(calls []v1alpha1.Action) {
	for _, call := range calls {
		if call.Blueprint == v1alpha1.BlueprintVolumes {
			call.Restore.SkipVerify = true
		}
	}
}
