package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/dbserver"
)

// Consent fails if the plan is certain to replace data, and the spec does not allow that.
func (p *Plan) Consent(spec *v1alpha1.RestoreSpec) error {
	if len(p.Certain) == 0 || spec.Overwrite {
		return nil
	}
	data := objects.Some(p.Certain, 10)
	if p.Namespace != "" {
		data += " in the namespace " + p.Namespace
	}
	elsewhere := "--to"
	if p.Objects() != nil {
		elsewhere = "--to namespace/NAME"
	}
	return errs.New(errs.NotEmpty, "the restore would replace the data of %s; allow that with --overwrite, or restore elsewhere with %s "+
		"(in a Restore, the fields overwrite and to)", data, elsewhere)
}

// findOverwrites adds the live data that a call would replace to the plan.
func (p *planner) findOverwrites(m member, call *v1alpha1.Action, chosen Blueprint) {
	add := func(what string, certain bool) {
		p.plan.Overwrites = append(p.plan.Overwrites, what)
		// A retry has consent for what an earlier attempt has written.
		if certain && !call.Restore.Overwrite {
			p.plan.Certain = append(p.plan.Certain, what)
		}
	}
	switch server := p.serverOf(call); {
	case server != "":
		p.plan.Servers = append(p.plan.Servers, server)
		if !p.yetToBeMade(call) || !dbserver.Parse(server).IsWorkload() {
			add("the server "+server, false)
		}
	case chosen.Name != v1alpha1.BlueprintVolumes && chosen.Name != blueprint.Recover: // Nothing tells what its commands do.
		add(cmp.Or(call.Restore.To, call.Source()), p.objects == nil || !p.yetToBeMade(call) || call.Object == nil)
	case p.Inventory == nil:
		add(cmp.Or(call.Restore.To, call.Source()), false)
	case !onlyLoads(call):
		for _, name := range p.destinationPVCs(m, call) {
			if what, certain := p.dataOn(name); what != "" {
				add(what, certain && len(call.Restore.Include) == 0) // Only a worker sees whether the chosen files exist.
			}
		}
	}
}

// yetToBeMade reports whether a call's workload does not exist, and will find no data when the restore has made it.
func (p *planner) yetToBeMade(call *v1alpha1.Action) bool {
	if p.Inventory == nil || slices.ContainsFunc(p.Inventory.PVCs, func(pvc corev1.PersistentVolumeClaim) bool { return p.holdsData(&pvc) }) {
		return false
	}
	return p.Inventory.Find(call.Object) == nil
}

// holdsData reports whether a PVC has a volume, and is older than the restore.
func (p *planner) holdsData(pvc *corev1.PersistentVolumeClaim) bool {
	return pvc != nil && pvc.Spec.VolumeName != "" &&
		!slices.ContainsFunc(p.Earlier, func(set v1alpha1.ActionSet) bool { return set.Series() == pvc.Annotations[v1alpha1.AnnotationCreator] })
}

func (p *planner) destinationPVCs(m member, call *v1alpha1.Action) []string {
	pvcs := m.pvcNames()
	to, named := v1alpha1.ParseReference(call.Restore.To)
	switch {
	case named:
		return []string{to.Name}
	case call.Object.KnownKind() == v1alpha1.KindPVC:
		return []string{call.Object.Name}
	case p.Inventory == nil:
		return pvcs
	}
	if w := p.Inventory.Find(call.Object); w != nil && (call.Source() != m.Source || len(pvcs) == 1 && !w.Uses(pvcs[0])) {
		return p.Inventory.PVCsOf(w)
	}
	return pvcs
}

// dataOn describes a PVC that may hold data. A worker can tell whether an unused one is empty, but in the restore of a namespace
// it would refuse only after other members have been written.
func (p *planner) dataOn(name string) (description string, certain bool) {
	if !p.holdsData(p.Inventory.PVC(name)) {
		return "", false
	}
	var users []string
	for _, w := range p.Inventory.Users(name) {
		users = append(users, w.String())
	}
	certain = p.several() || len(workload.Running(p.Inventory.PodsUsing(name))) > 0
	if len(users) == 0 || len(p.Spec.Include) > 0 && !p.several() {
		return "pvc/" + name, certain
	}
	return fmt.Sprintf("pvc/%s (stopping %s)", name, strings.Join(users, " and ")), certain
}

// describeSteps says where each action writes.
func (p *planner) describeSteps() {
	for _, call := range p.plan.Actions {
		step := v1alpha1.RestoreStep{Stage: call.Stage, Backup: call.Backup, Blueprint: call.Blueprint, Destination: call.Source()}
		i := slices.IndexFunc(p.data, func(m member) bool { return m.ID == call.Backup })
		switch server := p.serverOf(&call); {
		case server != "":
			step.Destination = "the server " + server
		case call.Blueprint == blueprint.Recover:
			step.Destination = call.Restore.To + ", as " + call.Options[protocol.OptionDirectory]
		case onlyLoads(&call):
			step.Destination = "the server of " + call.Source()
		case call.Blueprint == v1alpha1.BlueprintVolumes && i >= 0:
			if pvcs := p.destinationPVCs(p.data[i], &call); len(pvcs) > 0 {
				step.Destination = "pvc/" + strings.Join(pvcs, ", pvc/")
				p.plan.PVCs = append(p.plan.PVCs, pvcs...)
			}
		case call.Options[objects.OptionStage] != "":
			step.Destination += " (" + call.Options[objects.OptionStage] + ")"
		}
		p.plan.Steps = append(p.plan.Steps, step)
	}
}
