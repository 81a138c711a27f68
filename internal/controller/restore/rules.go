package restore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// rules is the controller's policy. The first rule whose condition holds is run.
func (c controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		loop.FinalizerRule(c.Env, func(f *facts) client.Object { return f.restore }),
		{Name: "RecordRun", When: func(f *facts) bool { return f.run().Unrecorded() }, Do: rules.Record(recordRun)},
		{Name: "Interrupt", When: (*facts).interruptedEarly, Do: rules.Record(interrupt)},
		rules.About("PassOperation", (*facts).setToAnnotate, c.passOperation),
		{Name: "ClearOperation", When: func(f *facts) bool { return f.operation() != "" }, Do: c.clearOperation},
		rules.About("DeleteRun", (*facts).setToDelete, c.deleteRun),
		{Name: "RecordEnd", When: (*facts).runEnded, Do: rules.Record(recordEnd)},
		{Name: "TakeBack", When: (*facts).needsTakingBack, Do: c.endAttempt},
		{Name: "Remove", When: (*facts).removable, Do: c.remove},
		{Name: "BeginAttempt", When: (*facts).needsAttempt, Do: rules.Record(beginAttempt)},
		{Name: "PlanAgain", When: (*facts).outdated, Do: rules.Record(adoptSpec)},
		{Name: "Refuse", When: (*facts).refused, Do: rules.Record(refuse)},
		{Name: "RequestListing", When: func(f *facts) bool { return f.planning.refresh != "" }, Do: c.requestListing},
		{Name: "AwaitInput", When: func(f *facts) bool { return f.planning.waiting != nil }, Do: awaitInput},
		{Name: "RecordPlan", When: (*facts).planUnrecorded, Do: rules.Record(recordPlan)},
		{Name: "CreateRun", When: func(f *facts) bool { return f.planning.plan != nil }, Do: c.createRun},
	}
}

func beginAttempt(f *facts) {
	last := f.status.Attempt
	*f.status = v1alpha1.RestoreStatus{CommonStatus: f.status.CommonStatus, Plan: f.status.Plan}
	f.status.Attempt = v1alpha1.RestoreAttempt{
		Number: last.Number + 1, Selection: last.Selection, StartTime: metatime.Micro(f.now), Retry: f.restore.Annotations[v1alpha1.AnnotationRetry],
	}
	if _, name, named := strings.Cut(f.status.Attempt.Retry, "/"); named && f.status.Attempt.Retry != last.Retry {
		f.status.Attempt.Name = name
	}
	adoptSpec(f)
}

// adoptSpec has the attempt follow the current spec. It keeps the backup that was chosen before, unless the spec asks for another.
func adoptSpec(f *facts) {
	spec, attempt := &f.restore.Spec, &f.status.Attempt
	before := cmp.Or(spec.Before, &metav1.Time{}).Unix()
	selection := fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, spec.Repository, spec.Source, spec.Backup, before, spec.At, spec.Blueprint)))
	if selection != attempt.Selection {
		f.status.Plan = nil
	}
	attempt.Selection, attempt.Generation, attempt.DryRun = selection, f.restore.Generation, spec.DryRun
	f.status.ActionSet = ""
}

func (f *facts) conclude(failure *v1alpha1.Failure) {
	f.status.Error = failure
	f.status.EndTime = metatime.Micro(f.now)
}

func interrupt(f *facts) {
	f.conclude(loop.Failure(errs.New(errs.Interrupted, "interrupted before it started")))
}

func (f *facts) refused() bool { return f.planning.refusal != nil }

func refuse(f *facts) {
	if plan := f.planning.plan; plan != nil {
		f.status.Plan = &plan.RestorePlan
	}
	f.status.ActionSet = ""
	f.conclude(loop.Failure(f.planning.refusal))
}

func (c controller) requestListing(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.annotate(ctx, f.planning.repository, v1alpha1.AnnotationRefresh, f.planning.refresh)
}

func (c controller) annotate(ctx context.Context, object client.Object, key, value string) error {
	before, _ := object.DeepCopyObject().(client.Object)
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[key] = value
	object.SetAnnotations(annotations)
	return c.Client.Patch(ctx, object, client.MergeFrom(before))
}

// inputPoll is how often an attempt looks for its Repository and its listing.
const inputPoll = 250 * time.Millisecond

func awaitInput(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Wait(f.planning.waiting.Reason, f.planning.waiting.Message, f.now.Add(inputPoll))
}

func (f *facts) planUnrecorded() bool { return f.planning.plan != nil && f.status.ActionSet == "" }

// recordPlan stores the chosen backup and the name of the ActionSet before that is created.
func recordPlan(f *facts) {
	plan := f.planning.plan
	f.status.Plan = &plan.RestorePlan
	f.status.Warnings = nil
	for _, note := range plan.Notes {
		f.status.Warnings = append(f.status.Warnings, strings.TrimPrefix(note, restore.Warning))
	}
	if len(plan.Actions) == 0 {
		f.conclude(nil)
		return
	}
	f.status.ActionSet = f.nameOfRun()
}

func (f *facts) nameOfRun() string {
	attempt := f.status.Attempt
	switch {
	case attempt.Name != "":
		return attempt.Name
	case attempt.DryRun:
		return fmt.Sprintf("%.50s-preview-%d", f.restore.Name, attempt.Number)
	case len(f.earlier()) == 0:
		return f.restore.Name
	}
	return fmt.Sprintf("%.58s-%d", f.restore.Name, attempt.Number)
}

func (c controller) createRun(ctx context.Context, f *facts) (rules.Outcome, error) {
	set := &v1alpha1.ActionSet{Spec: f.planning.plan.SetSpec(&f.restore.Spec), ObjectMeta: metav1.ObjectMeta{
		Namespace: f.restore.Namespace, Name: f.status.ActionSet, Finalizers: []string{v1alpha1.Finalizer},
		Labels: map[string]string{v1alpha1.LabelRestore: f.restore.Name},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindRestore, Name: f.restore.Name, UID: f.restore.UID, Controller: new(true),
		}},
	}}
	if earlier := f.earlier(); len(earlier) > 0 {
		set.Annotations = map[string]string{v1alpha1.AnnotationRetryOf: earlier[0].Series()}
	}
	err := childrun.Create(ctx, c.Client, set)
	if apierrors.IsAlreadyExists(err) {
		err = errs.New(errs.NotOurs, "an ActionSet %s exists already; delete it and retry, or give the Restore another name", set.Name)
	}
	if errs.IsPermanent(err) {
		f.planning.refusal = err
		refuse(f)
		return rules.Acted()
	}
	return rules.Outcome{Acted: true}, err
}

func recordRun(f *facts) { f.status.Attempt.Created = true }

func (f *facts) runEnded() bool { return f.underWay() && (f.run().Finished() || f.run().Deleted()) }

func recordEnd(f *facts) {
	set := f.run().Set
	if set == nil {
		f.conclude(loop.Failure(errs.New(errs.Interrupted, "the ActionSet %s %s", f.status.ActionSet, childrun.DeletedMessage)))
		return
	}
	f.conclude(set.Status.Error)
	f.status.Progress = set.Status.Progress
	for _, action := range set.Status.Actions {
		for _, step := range action.Steps() {
			for _, warning := range step.Warnings {
				if !slices.Contains(f.status.Warnings, warning) && len(f.status.Warnings) < mostWarnings {
					f.status.Warnings = append(f.status.Warnings, warning)
				}
			}
			// Each stage tries the objects of the earlier ones again.
			if left, reported := step.Output[objects.OutputLeft]; reported && action.Blueprint == blueprint.Objects {
				f.status.Left = slices.DeleteFunc(strings.Split(left, ", "), func(name string) bool { return name == "" })
			}
		}
	}
}

const mostWarnings = 50

func (c controller) passOperation(ctx context.Context, f *facts, set *v1alpha1.ActionSet) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.annotate(ctx, set, v1alpha1.AnnotationOperation, f.operation())
}

// clearOperation removes an annotation that has been passed on, so that it does not hit a later attempt.
func (c controller) clearOperation(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.ClearAnnotation(ctx, f.restore, v1alpha1.AnnotationOperation)
}

func (c controller) deleteRun(ctx context.Context, _ *facts, set *v1alpha1.ActionSet) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, client.IgnoreNotFound(c.Client.Delete(ctx, set))
}
