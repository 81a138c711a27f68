package release

import (
	"context"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/release/helm"
	"belay.dev/belay/internal/release/history"
)

func (t *task) install(ctx context.Context) error {
	t.beginStep(stepFetch)
	if flaws := Validate(t.spec, fieldpath.Path{}.Field("spec")); len(flaws) > 0 {
		return errs.New(errs.Invalid, "%v", flaws[0])
	}
	t.health.compileChecks()
	r, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	before, after := helmrelease.HookPreInstall, helmrelease.HookPostInstall
	if r.upgrade {
		before, after = helmrelease.HookPreUpgrade, helmrelease.HookPostUpgrade
	}
	if err := t.rollOut(ctx, r, before, after); err != nil {
		return err
	}
	return t.publish(ctx, r)
}

// prepare resumes the revision that this operation stored before a restart, or else renders a new one.
func (t *task) prepare(ctx context.Context) (*rollout, error) {
	r, resumed, err := t.readRevisions(ctx)
	if err != nil {
		return nil, err
	}
	in, given, err := t.awaitInputs(ctx, resumed)
	if resumed {
		r.takeLatest()
		t.updateReport(func(report *Report) { report.Inputs = r.revision.Labels[labelInputs] })
	} else if err == nil {
		err = t.render(ctx, r, in, given)
	}
	if err != nil {
		return nil, err
	}
	t.requesting("")
	r.upgrade = t.revisions.installed(r.earlier)
	r.checksChanged = storeChecks(r.revision, t.spec.ReadinessChecks)
	r.objects, err = t.parse(r.revision)
	return r, err
}

// awaitInputs waits for the inputs and merges the values. A revision that is rendered already needs them only to mask their secrets.
func (t *task) awaitInputs(ctx context.Context, rendered bool) (in *inputs, given values.Tree, err error) {
	err = t.retryUntilDeadline(ctx, func() error {
		read, err := t.readInputs(ctx)
		if err != nil {
			return err
		}
		in = read
		if rendered {
			return nil
		}
		return in.missing
	})
	if in != nil {
		t.updateReport(func(r *Report) { r.Inputs = in.digest() })
	}
	if err == nil {
		given, err = in.mergeValues()
	}
	if rendered && errs.Is(err, errs.Invalid) {
		err = nil
	}
	return in, given, err
}

func (t *task) render(ctx context.Context, r *rollout, in *inputs, given values.Tree) error {
	var downloaded []byte
	err := t.retryUntilDeadline(ctx, func() (err error) {
		downloaded, err = in.download(ctx)
		return err
	})
	if err != nil {
		return err
	}
	r.revision = t.revisions.newRevision(r.earlier, in)
	if t.spec.Helm == nil {
		t.beginStep(stepRender)
		err = in.renderManifests(r.revision, downloaded, given)
		r.revision.Labels[labelContent] = Digest(r.revision.Manifest)
	} else {
		r.revision.Config = given
		r.revision.Labels[labelContent] = Digest([]string{Digest(downloaded), Digest(given)})
		r.revision.Chart, err = helm.Load(downloaded, given)
	}
	latest := r.earlier.Latest()
	same := t.revisions.wrote(latest) && latest.Info.Status == common.StatusDeployed && latest.Labels[labelContent] == r.revision.Labels[labelContent]
	if err == nil && !same {
		err = t.requireBackup(r.earlier)
	}
	if err == nil && t.spec.Helm != nil {
		err = t.applier.installCRDs(ctx, r.revision)
	}
	if err != nil {
		return err
	}
	// The same content is applied again as it was rendered: with no new revision, no hook, and no new random password.
	if same {
		t.beginStep(stepRender)
		r.takeLatest()
		return nil
	}
	if t.spec.Helm == nil {
		return nil
	}
	return t.step(ctx, stepRender, func() error { return t.renderChart(ctx, r.revision, downloaded, t.revisions.installed(r.earlier)) })
}

// publish creates the default resource and reads the exports.
func (t *task) publish(ctx context.Context, r *rollout) (err error) {
	if t.spec.Resource == nil {
		t.updateReport(func(report *Report) { report.Resource = nil })
	} else if err = t.step(ctx, stepResource, func() error { return t.createResource(ctx) }); err != nil {
		return err
	}
	var exports []v1alpha1.ExportedValue
	if len(t.spec.Exports) > 0 {
		err = t.step(ctx, stepExports, func() (err error) {
			exports, err = t.readExports(ctx)
			return err
		})
	}
	if err == nil {
		t.updateReport(func(report *Report) { report.Exports, report.Version = exports, r.revision.Chart.Metadata.Version })
	}
	return err
}

// UnprotectedError ends an upgrade that has to wait for a backup, before it has changed anything.
type UnprotectedError struct {
	// Base is the deployed revision, if status does not know that.
	Base int32
}

func (UnprotectedError) Error() string { return "the upgrade needs a backup first" }

func (t *task) requireBackup(earlier history.History) error {
	if t.spec.Protect == nil || t.operation().Backup != "" || !t.revisions.installed(earlier) {
		return nil
	}
	var unprotected UnprotectedError
	if deployed := earlier.Standing()[0]; deployed.Info.Status == common.StatusDeployed && (t.Module.Status.Revision == 0 || !t.revisions.wrote(deployed)) {
		unprotected.Base = int32(deployed.Version)
	}
	if latest := earlier.Latest(); t.revisions.wrote(latest) {
		t.updateReport(func(r *Report) { r.Revision = int32(latest.Version) })
	}
	return unprotected
}
