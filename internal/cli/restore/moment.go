package restore

import (
	"cmp"
	"context"
	"errors"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/wal"
)

// momentFlag is a moment as a Restore takes it. On the command line, a time without an offset is local.
type momentFlag string

// Type implements pflag.Value.
func (m *momentFlag) Type() string { return "time" }

func (m *momentFlag) String() string { return string(*m) }

// Set implements pflag.Value.
func (m *momentFlag) Set(text string) error {
	var given cmdline.Time
	var err error
	switch given.Time, err = wal.ParseMoment(text); {
	case text == wal.Latest:
		*m = wal.Latest
		return nil
	case text == "now":
		given.Time = time.Now()
	case err != nil && given.Set(text) != nil:
		return errors.New("write it like '2027-03-02 14:02:30 +01:00', '2027-03-02 14:02' in local time, or 10m for ten minutes ago; or give now or latest")
	}
	*m = momentFlag(wal.FormatMoment(given.Time))
	return nil
}

// previewMoment returns the moment that the plan would reach, or nothing if it recovers no base backup.
func (r *plannedRestore) previewMoment(ctx context.Context) (string, error) {
	repository := r.found.repository
	switch {
	case r.plan.At == "":
		return "", nil
	case r.e.InCluster() && repository.Direct == nil:
		return r.askForMoment(ctx)
	}
	moment, err := wal.Preview(ctx, cmp.Or(repository.Direct, repository.Restic), r.found.from, r.plan.At)
	return wal.FormatMoment(moment), err
}

// askForMoment has a worker look for the moment, and deletes its ActionSet afterwards.
func (r *plannedRestore) askForMoment(ctx context.Context) (string, error) {
	e := r.origin
	name, err := repo.Register(ctx, e, r.found.repository)
	if err != nil {
		return "", err
	}
	set := repostate.FindMoment.Set(name, nil)
	set.Namespace, set.GenerateName = e.Namespace, "dry-run-"
	set.Spec.Actions, set.Spec.ServiceAccountName = r.plan.FindMoment(name), v1alpha1.AccountName(r.found.repository.ServiceAccount)
	if err := e.API.Create(ctx, set); err != nil {
		return "", err
	}
	defer func() { _ = await.Delete(context.WithoutCancel(ctx), e, set.DeepCopy(), false) }() // one that is left does no harm
	err = await.Operator(ctx, e, set, func() bool { return set.Status.State != "" }, func() bool { return set.Status.State.Finished() })
	if err != nil {
		return "", err
	}
	if failure := set.Status.Error; failure != nil {
		return "", errs.New(errs.Reason(failure.Reason), "%s", failure.Message)
	}
	return set.Status.Actions[0].Phases[0].Output[protocol.OutputMoment], nil
}
