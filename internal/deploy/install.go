package deploy

import (
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/deploy/helm"
	"belay.dev/belay/internal/deploy/history"
	"belay.dev/belay/internal/deploy/manifests"
	"belay.dev/belay/internal/deploy/values"
	"belay.dev/belay/internal/fieldpath"
	"belay.dev/belay/internal/problem"
)

// rollout is the revision that an operation applies.
type rollout struct {
	revision history.Revision
	earlier  history.History
	// stored means that the revision exists, and fresh that it has not been deployed yet.
	stored, fresh bool
	objects       []manifests.Object
	// upgrade means that the release has been installed before.
	upgrade bool
	// rechecked means that its readiness checks are not those that it was stored with.
	rechecked bool
}

func (t *task) install(ctx context.Context) error {
	t.begin(StepFetch)
	if flaws := Validate(t.spec, fieldpath.Path{}.Field("spec")); len(flaws) > 0 {
		return problem.New(problem.Invalid, "%v", flaws[0])
	}
	t.compileChecks()
	r, err := t.prepare(ctx)
	if err != nil {
		return err
	}
	before, after := release.HookPreInstall, release.HookPostInstall
	if r.upgrade {
		before, after = release.HookPreUpgrade, release.HookPostUpgrade
	}
	hooks := func(event release.HookEvent) func() error {
		return func() error {
			if !r.fresh {
				return nil
			}
			return t.runHooks(ctx, r.revision, event, r.earlier)
		}
	}
	if err := t.rollOut(ctx, r, hooks(before), hooks(after)); err != nil {
		return err
	}
	return t.publish(ctx, r)
}

// rollOut stores a revision, applies it between its hooks, and marks it as deployed once it is ready.
func (t *task) rollOut(ctx context.Context, r *rollout, before, after func() error) error {
	t.mending = t.recovery() != nil || r.fresh && r.earlier.Latest() != nil && r.earlier.Latest().Info.Status == common.StatusFailed
	last := []func() error{func() error { return t.awaitReadiness(ctx) }, after}
	if t.spec.Helm != nil && t.spec.Helm.Hooks == v1alpha1.HooksEarly {
		slices.Reverse(last)
	}
	for _, do := range []func() error{
		func() error { return t.record(ctx, r) },
		before,
		func() error { return t.applyAll(ctx, r) },
		func() error { return t.prune(ctx, r) },
		func() error { return t.startWriters(ctx, r) },
		last[0], last[1],
		func() error { return t.persist(ctx, func() error { return t.conclude(ctx, r) }) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

// readRevisions reports whether the last is one that this operation stored before a restart.
func (t *task) readRevisions(ctx context.Context) (r *rollout, resumed bool, err error) {
	r = &rollout{fresh: true}
	err = t.persist(ctx, func() (err error) {
		t.asking(t.releaseName())
		if r.earlier, err = t.store.List(ctx); err != nil {
			return err
		}
		if resumed = t.storedNow(r.earlier.Latest()); resumed {
			return nil
		}
		if err := t.settle(ctx, r.earlier, "Replaced by a later operation"); err != nil {
			return err
		}
		return t.claim(ctx, r.earlier)
	})
	return r, resumed, err
}

// prepare takes up the revision that this operation stored before a restart, or else renders one.
func (t *task) prepare(ctx context.Context) (*rollout, error) {
	r, resumed, err := t.readRevisions(ctx)
	if err != nil {
		return nil, err
	}
	in, given, err := t.gather(ctx, resumed)
	if resumed {
		r.takeLatest()
		t.note(func(report *Report) { report.Inputs = r.revision.Labels[labelInputs] })
	} else if err == nil {
		err = t.render(ctx, r, in, given)
	}
	if err != nil {
		return nil, err
	}
	t.asking("")
	r.upgrade = t.installed(r.earlier)
	r.rechecked = t.noteChecks(r.revision)
	r.objects, err = t.parse(r.revision)
	return r, err
}

func (t *task) parse(revision history.Revision) ([]manifests.Object, error) {
	objects, err := manifests.Parse("the rendered manifest", []byte(revision.Manifest))
	t.hideSecretsOf(objects)
	manifests.Sort(objects)
	return objects, err
}

func (r *rollout) takeLatest() {
	r.revision, r.earlier = r.earlier.Latest(), r.earlier[:len(r.earlier)-1]
	r.stored, r.fresh = true, r.revision.Info.Status != common.StatusDeployed
}

// gather reads the inputs. A revision that is rendered already needs them only to mask their secrets.
func (t *task) gather(ctx context.Context, rendered bool) (in *inputs, given values.Tree, err error) {
	err = t.persist(ctx, func() error {
		read, err := t.readInputs(ctx)
		if err != nil {
			return err
		}
		if in = read; rendered {
			return nil
		}
		return in.missing
	})
	if in != nil {
		t.note(func(r *Report) { r.Inputs = in.digest() })
	}
	if err == nil {
		given, err = t.mergeValues(in)
	}
	if rendered && problem.Is(err, problem.Invalid) {
		err = nil
	}
	return in, given, err
}

func (t *task) render(ctx context.Context, r *rollout, in *inputs, given values.Tree) error {
	var downloaded []byte
	err := t.persist(ctx, func() (err error) {
		downloaded, err = t.download(ctx, in)
		return err
	})
	if err != nil {
		return err
	}
	r.revision = t.draft(r.earlier, in)
	if t.spec.Helm == nil {
		t.begin(StepRender)
		err = t.renderManifests(r.revision, in, downloaded, given)
		r.revision.Labels[labelContent] = Digest(r.revision.Manifest)
	} else {
		r.revision.Config, r.revision.Labels[labelContent] = given, Digest([]string{Digest(downloaded), Digest(given)})
		r.revision.Chart, err = helm.Load(downloaded, given)
	}
	latest := r.earlier.Latest()
	same := t.wrote(latest) && latest.Info.Status == common.StatusDeployed && latest.Labels[labelContent] == r.revision.Labels[labelContent]
	if err == nil && !same {
		err = t.requireBackup(r.earlier)
	}
	if err == nil && t.spec.Helm != nil {
		err = t.installDefinitions(ctx, r.revision)
	}
	if err != nil {
		return err
	}
	// The same content is applied again as it was rendered: with no new revision, no hook, and no new random password.
	if same {
		t.begin(StepRender)
		r.takeLatest()
		return nil
	}
	if t.spec.Helm == nil {
		return nil
	}
	return t.step(ctx, StepRender, func() error { return t.renderChart(ctx, r.revision, downloaded, t.installed(r.earlier)) })
}

// record looks at every object before anything is changed, and stores the revision before anything of it is applied.
func (t *task) record(ctx context.Context, r *rollout) error {
	if err := t.checkSelectors(r); err != nil {
		return err
	}
	err := t.persist(ctx, func() error { return t.preflight(ctx, r.objects) })
	if err != nil {
		return err
	}
	if r.fresh && !r.revision.Info.Status.IsPending() {
		if r.revision.SetStatus(common.StatusPendingInstall, "Initial install underway"); t.recovery() != nil {
			r.revision.SetStatus(common.StatusPendingRollback, "Rollback underway")
		} else if r.upgrade {
			r.revision.SetStatus(common.StatusPendingUpgrade, "Upgrade underway")
		}
		err = t.persist(ctx, func() error { return t.save(ctx, r) })
	}
	if err == nil {
		t.note(func(report *Report) { report.Revision = int32(r.revision.Version) })
	}
	return err
}

func (t *task) save(ctx context.Context, r *rollout) error {
	t.asking(t.releaseName())
	if r.stored {
		return t.store.Update(ctx, r.revision)
	}
	err := t.store.Create(ctx, r.revision)
	if errors.Is(err, history.ErrExists) { // the answer to an earlier try may have been lost
		if revisions, _ := t.store.List(ctx); t.storedNow(revisions.Latest()) {
			return nil
		}
	}
	return err
}

func (t *task) publish(ctx context.Context, r *rollout) (err error) {
	if t.spec.Resource == nil {
		t.note(func(report *Report) { report.Resource = nil })
	} else if err = t.step(ctx, StepResource, func() error { return t.createResource(ctx) }); err != nil {
		return err
	}
	var exports []v1alpha1.ExportedValue
	if len(t.spec.Exports) > 0 {
		err = t.step(ctx, StepExports, func() (err error) {
			exports, err = t.readExports(ctx)
			return err
		})
	}
	if err == nil {
		t.note(func(report *Report) { report.Exports, report.Version = exports, r.revision.Chart.Metadata.Version })
	}
	return err
}
