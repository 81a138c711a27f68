package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// member is a backup that a restore reads, or one PVC of it.
type member struct {
	backup.Backup
	// source is what is restored: the backup's own source, or pvc/NAME.
	source string
}

// pvcs returns the parts that are the member's PVCs.
func (m member) pvcs() []backup.Part {
	only, narrowed := strings.CutPrefix(m.source, "pvc/")
	return slices.DeleteFunc(slices.Clone(m.Parts), func(part backup.Part) bool {
		name := backup.PVCName(part.Name)
		return name == "" || part.Kind == backup.Stream || narrowed && name != only
	})
}

func (m member) pvcNames() (names []string) {
	for _, part := range m.pvcs() {
		names = append(names, backup.PVCName(part.Name))
	}
	return slices.Compact(names)
}

func whole(b backup.Backup) member { return member{Backup: b, source: b.Source} }

// selection is the members that a restore reads.
type selection struct {
	// objects is the backup of the namespace's objects, or nil.
	objects *backup.Backup
	data    []member
	// withData and withoutData are for the options of the same names, and pvcs are patterns for the PVCs of the data.
	withData, withoutData, pvcs []string
}

// selectMembers chooses among the members of the backup.
func (p *planner) selectMembers() (selection, error) {
	switch source := p.Source().Source; {
	case p.From.Blueprint == blueprint.Objects && !p.Spec.SkipObjects:
		return selection{objects: &p.From}, nil
	case p.From.Members != nil:
		return p.selectOfNamespace()
	case p.Spec.SkipObjects:
		return selection{}, errs.New(errs.Invalid, "skipObjects (--skip-objects) is for the backup of a namespace, and %s is of %s; leave it out",
			p.From.ID, p.From.Source)
	case strings.HasPrefix(source, "pvc/"):
		return selection{data: []member{{Backup: p.From, source: source}}}, nil
	}
	only := whole(p.From)
	if pvcs := only.pvcNames(); strings.HasPrefix(only.source, "/") && len(pvcs) == 1 {
		only.source = "pvc/" + pvcs[0]
	}
	return selection{data: []member{only}}, nil
}

func (p *planner) selectOfNamespace() (chosen selection, _ error) {
	include, badInclude := objects.ParsePatterns(p.Spec.Include)
	exclude, badExclude := objects.ParsePatterns(p.Spec.Exclude)
	if err := cmp.Or(badInclude, badExclude); err != nil {
		return chosen, err
	}
	var seen []objects.Identity
	for _, b := range p.Members {
		switch {
		case b.State == backup.Incomplete && b.Blueprint != blueprint.Objects, b.Blueprint == v1alpha1.BlueprintVolumes && len(whole(b).pvcs()) == 0:
			p.note(fmt.Sprintf(Warning+"the backup %s of %s is left out: %s.", b.ID, b.Source,
				cmp.Or(b.Problem, "it holds only a command's output, which --to pvc/NAME gets out")))
		case b.Blueprint != blueprint.Objects:
			seen = append(seen, chosen.add(b, include, exclude)...)
		case !p.Spec.SkipObjects && len(b.Parts) > 0:
			chosen.objects = &b
		}
	}
	if chosen.objects != nil {
		return chosen, nil // Its worker refuses a pattern that matches nothing.
	}
	for i, pattern := range slices.Concat(include, exclude) {
		if !slices.ContainsFunc(seen, pattern.Matches) {
			return chosen, errs.New(errs.NoMatch, "no workload or PVC in the backup %s matches %q; `belay backups` lists its members",
				p.From.ID, slices.Concat(p.Spec.Include, p.Spec.Exclude)[i])
		}
	}
	if len(chosen.data) == 0 {
		return chosen, errs.New(errs.NoMatch, "nothing of the backup %s can be restored in place; `belay backups` lists its members", p.From.ID)
	}
	return chosen, nil
}

// add adds as much of a backup as the patterns choose. It returns what they were matched against.
func (s *selection) add(b backup.Backup, include, exclude objects.Patterns) []objects.Identity {
	owner := identityOf(b.Source)
	seen := []objects.Identity{owner}
	all := whole(b)
	isPVC := owner.Kind.Kind == v1alpha1.KindPVC
	ownerIncluded := len(include) == 0 || !isPVC && include.ByName().Match(owner)
	if !isPVC && exclude.ByName().Match(owner) {
		return seen
	}
	var picked []member
	for _, part := range all.pvcs() {
		pvc := identityOf("pvc/" + backup.PVCName(part.Name))
		if part.PVC != nil {
			pvc.Labels = part.PVC.Labels
		}
		seen = append(seen, pvc)
		if (ownerIncluded || include.Match(pvc)) && !exclude.Match(pvc) {
			picked = append(picked, member{Backup: b, source: "pvc/" + pvc.Name})
			s.pvcs = append(s.pvcs, v1alpha1.KindPVC+"/"+pvc.Name)
		}
	}
	if len(picked) == len(all.pvcs()) && (ownerIncluded || len(picked) > 0) {
		picked = []member{all}
	}
	s.data = append(s.data, picked...)
	switch {
	case isPVC:
	case len(picked) > 0:
		s.withData = append(s.withData, b.Source)
	case !ownerIncluded:
		s.withoutData = append(s.withoutData, b.Source)
	}
	return seen
}

// identityOf returns the kind and the name of a backup's source.
func identityOf(source string) objects.Identity {
	ref, _ := v1alpha1.ParseReference(source)
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	if slices.Contains([]string{v1alpha1.KindStatefulSet, v1alpha1.KindDeployment, v1alpha1.KindDaemonSet}, ref.Kind) {
		kind.Group = appsv1.GroupName
	}
	return objects.Identity{Kind: kind, Name: ref.Name}
}
