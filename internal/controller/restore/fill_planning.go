package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

// fillChoice is how far an attempt to fill a PVC can be planned now.
type fillChoice struct {
	planning
	// backup is the id of the chosen backup, or v1alpha1.FilledFromNothing.
	backup   string
	warnings []string
}

// gatherChoice chooses the backup for a PVC from a listing that is no older than the attempt, and plans its restore. It writes nothing.
func (c controller) gatherChoice(ctx context.Context, f *fillFacts, inventory *workload.Inventory) (fillChoice, error) {
	// The planner sees the attempt as that of a Restore with a UID of its own, so that each PVC asks for a listing of its own.
	single := &v1alpha1.Restore{ObjectMeta: f.restore.ObjectMeta, Spec: f.restore.Spec}
	single.UID = types.UID(fmt.Sprintf("%.4s%.4s", f.restore.UID, f.fill.UID))
	single.Status.Attempt = v1alpha1.RestoreAttempt{Number: f.fill.Attempt.Number, StartTime: f.fill.Attempt.StartTime}
	if f.fill.Backup != "" {
		single.Status.Plan = &v1alpha1.RestorePlan{Backup: f.fill.Backup}
	}
	p := &planner{controller: c, facts: &facts{now: f.now, restore: single, status: &single.Status}, api: f.target.API}
	choice := fillChoice{backup: v1alpha1.FilledFromNothing}
	err := p.planFill(ctx, f, inventory, &choice)
	choice.planning = p.planning
	switch {
	case errors.Is(err, errNotYet):
		return fillChoice{planning: p.planning}, nil
	case errs.IsPermanent(err):
		return fillChoice{planning: planning{refusal: err}}, nil
	}
	return choice, err
}

func (p *planner) planFill(ctx context.Context, f *fillFacts, inventory *workload.Inventory, choice *fillChoice) error {
	request, err := p.request(ctx)
	if err != nil {
		return err
	}
	fill := restore.Fill{Request: request, PVC: f.pvc}
	for _, user := range inventory.Users(f.pvc.Name) {
		fill.Users = append(fill.Users, user.String())
	}
	if err := fill.Check(); err != nil || fill.AlwaysEmpty() {
		return err
	}
	listed, err := p.listing(ctx, request)
	if errs.Is(err, errs.RepositoryMissing) && p.repository.Status.ID == "" {
		return fill.Unproven("there is no repository at " + p.repository.Spec.URL + " yet")
	}
	if err != nil {
		return err
	}
	from, warnings, err := fill.Choose(listed)
	if from == nil {
		return err
	}
	// The Blueprint volumes needs nothing of a record that the listing lacks.
	sources := restore.Sources{Blueprints: p.Client, Target: p.api, Record: func(b backup.Backup) (backup.Record, error) {
		record, _ := restore.ListedRecord(b)
		return record, nil
	}}
	gathered, err := restore.Gather(ctx, sources, fill.Into(volume.TemporaryName(f.fill.UID), *from), listed.Catalogue, *from)
	if err != nil {
		return err
	}
	if p.plan, err = restore.Make(gathered); err != nil {
		return err
	}
	choice.backup, choice.warnings = from.ID, slices.Concat(warnings, p.plan.Notes)
	return nil
}
