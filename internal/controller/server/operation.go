package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

func (c *controller) removeFinalizer(ctx context.Context, f *facts) (rules.Outcome, error) {
	if f.spec.DeletionPolicy != v1alpha1.DeletionOrphan {
		if err := c.deleteSecrets(ctx, f.objectFacts); err != nil {
			return rules.Outcome{}, err
		}
	}
	return c.RemoveFinalizer(ctx, f.object)
}

func interrupt(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.fail(errs.New(errs.Interrupted, "interrupted on request in step %s; `belay retry` goes on from there", f.stepName()))
}

func (c *controller) clearInterrupt(ctx context.Context, f *facts) (rules.Outcome, error) {
	err := c.ClearAnnotation(ctx, f.object, v1alpha1.AnnotationOperation)
	f.op = f.status.Operation // the API server's reply has replaced the object's status
	return rules.Outcome{Acted: true}, err
}

func expire(_ context.Context, f *facts) (rules.Outcome, error) {
	limit := budget.Format(f.op.Deadline.Sub(f.op.StartTime.Time))
	return f.fail(errs.New(errs.DeadlineExceeded, "the budget of %s ran out in step %s: %s", limit, f.stepName(), f.activity()))
}

// outdated reports whether a person has changed something since the last operation started: the spec, the retry annotation, the
// deletion timestamp or, after a failure, the credentials.
func (f *facts) outdated() bool {
	return f.op == nil || f.op.Delete != f.deleting() || f.op.Request != f.specDigest ||
		f.op.Retry != f.object.Annotations[v1alpha1.AnnotationRetry] ||
		f.failed() && f.credentialsErr == nil && f.op.Credentials != f.credentialsVersion && f.op.Error.Reason != string(errs.Interrupted)
}

// recreating reports whether a server that is gone should be created again now, which is after its floating IP has been released.
func (f *facts) recreating() bool {
	return f.spec.Recreate && !f.op.StartTime.After(f.status.GoneTime.Time) &&
		f.connected() && !f.needsAddresses() && f.toRelease() == nil && f.toDetach() == nil
}

// needsOperation reports whether a new operation should start.
func (f *facts) needsOperation() bool {
	switch {
	case f.suspended():
		return false
	case f.deleting() || f.op == nil:
		return f.outdated()
	case f.gone() && !f.running():
		return f.recreating() || f.spec.Recreate && f.op.StartTime.After(f.status.GoneTime.Time) && f.outdated()
	}
	return f.outdated() && !f.removing() || f.addressLost()
}

// pickUp starts an operation, and with it the time budget.
func pickUp(f *facts) {
	text, limit := f.spec.Timeout, budget.DefaultServer
	if f.deleting() {
		text, limit = f.spec.DeleteTimeout, budget.DefaultCleanup
	}
	if given, err := budget.Parse(string(text)); err == nil {
		limit = given
	}
	f.op = &v1alpha1.ServerOperation{
		Delete: f.deleting(), Request: f.specDigest, Retry: f.object.Annotations[v1alpha1.AnnotationRetry], State: v1alpha1.StateRunning,
		StartTime: metav1.NewMicroTime(f.now), Deadline: metav1.NewMicroTime(budget.Start(f.now, limit).Deadline),
	}
	f.status.Operation = f.op
	f.status.Progress = v1alpha1.Progress{}
}

func (f *facts) writing() bool { return f.create.Loading() || f.change.Loading() }

func awaitReply(_ context.Context, f *facts) (rules.Outcome, error) { return f.wait(never) }

func awaitCredentials(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.refuse(f.credentialsErr)
}

func (f *facts) otherProject() error {
	return errs.New(errs.Invalid, "its server is in the project %s, and the credentials are for %s; give it those of the first",
		f.status.Project, f.login.Data.Project)
}

func refuseOtherProject(_ context.Context, f *facts) (rules.Outcome, error) {
	return f.refuse(f.otherProject())
}

func finishRemoval(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.op.Delete {
		return f.end(v1alpha1.StateComplete)
	}
	f.op.Error.Message += ". It has been removed; `belay retry` makes another"
	return f.end(v1alpha1.StateFailed)
}

func finish(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.volumes.Loading() || f.password.Loading() || f.console.Loading() {
		return f.wait(never)
	}
	return f.end(v1alpha1.StateComplete)
}
