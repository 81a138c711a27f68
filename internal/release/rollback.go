package release

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/release/history"
)

// labelRollbackTo holds, on a rollback's revision, the number of the one that it repeats.
const labelRollbackTo = "belay.dev/rollback-to"

// annotationChecks stores a revision's readiness checks with it, since the checks of a later spec may not fit its objects.
const annotationChecks = "belay.dev/readiness-checks"

// storeChecks puts readiness checks into a revision, and reports whether they differ from those that it had.
func storeChecks(revision history.Revision, checks []v1alpha1.ReadinessCheck) (changed bool) {
	var text []byte
	if len(checks) > 0 {
		text, _ = json.Marshal(checks) // it came from JSON
	}
	changed = revision.Chart.Metadata.Annotations[annotationChecks] != string(text)
	annotateChart(revision, annotationChecks, string(text))
	return changed
}

// rollbackTarget finds the revision that a recovery returns to. From then on the task uses that revision's readiness checks.
func (t *task) rollbackTarget(revisions history.History) (history.Revision, error) {
	to := revisions.Find(int(t.recovery().To))
	if to == nil || to.Chart == nil || to.Chart.Metadata == nil {
		return nil, errs.New(errs.NotFound, "the %s has no revision %d; choose one from `belay history`", t.revisions.releaseName(), t.recovery().To)
	}
	t.spec.ReadinessChecks = nil
	_ = json.Unmarshal([]byte(to.Chart.Metadata.Annotations[annotationChecks]), &t.spec.ReadinessChecks) // most have none
	t.health.compileChecks()
	t.updateReport(func(r *Report) { r.Checks = t.spec.ReadinessChecks })
	return to, nil
}

// rollBack applies an earlier revision as a new one, as it was rendered. It needs neither its chart nor its values.
func (t *task) rollBack(ctx context.Context) error {
	t.beginStep(stepFetch)
	t.spec.ClaimPolicy = "" // a rollback deletes no PVC
	r, err := t.prepareRollback(ctx)
	if err != nil {
		return err
	}
	if err := t.rollOut(ctx, r, helmrelease.HookPreRollback, helmrelease.HookPostRollback); err != nil {
		return err
	}
	t.updateReport(func(report *Report) { report.Version = r.revision.Chart.Metadata.Version })
	return nil
}

func (t *task) prepareRollback(ctx context.Context) (*rollout, error) {
	r, resumed, err := t.readRevisions(ctx)
	if err != nil {
		return nil, err
	}
	in, _, err := t.awaitInputs(ctx, true)
	if err != nil {
		return nil, err
	}
	// The digest of the inputs stays that of the failed upgrade, so that a change since then is not lost.
	t.updateReport(func(report *Report) { report.Inputs = cmp.Or(t.operation().Inputs, report.Inputs) })
	revisions := r.earlier
	if resumed {
		r.takeLatest()
		// The target revision may have been trimmed from the history since, but the resumed revision has the same content.
		same := *r.revision
		same.Version = int(t.recovery().To)
		revisions = history.History{&same}
	}
	to, err := t.rollbackTarget(revisions)
	if err != nil {
		return nil, err
	}
	if !resumed {
		r.revision = t.revisions.newRevision(r.earlier, in)
		r.revision.Chart, r.revision.Config, r.revision.Manifest = to.Chart, to.Config, to.Manifest
		r.revision.Info.Notes = to.Info.Notes
		for _, hook := range to.Hooks {
			again := *hook
			again.LastRun = helmrelease.HookExecution{}
			r.revision.Hooks = append(r.revision.Hooks, &again)
		}
		r.revision.Labels[labelRollbackTo] = strconv.Itoa(to.Version)
		if t.revisions.wrote(to) {
			r.revision.Labels[labelContent] = to.Labels[labelContent]
		}
	}
	r.upgrade = true
	r.objects, err = t.parse(r.revision)
	return r, err
}
