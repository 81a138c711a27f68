package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// display shows the progress of an ActionSet.
type display interface {
	update(*v1alpha1.ActionSet)
	// printLine prints a line that later updates do not overwrite.
	printLine(string)
	close()
}

// printedWarnings remembers the warnings of a run's phases, so that each is printed once.
type printedWarnings map[string]bool

func (printed printedWarnings) update(set *v1alpha1.ActionSet, view display) {
	for _, action := range set.Status.Actions {
		for _, step := range action.Steps() {
			for _, warning := range step.Warnings {
				if line := "Warning: phase " + step.Name + ": " + warning; !printed[line] {
					printed[line] = true
					view.printLine(line)
				}
			}
		}
	}
}

// followActionSet shows an ActionSet's progress until it ends, prints its results, and returns its failure.
func (a *app) followActionSet(ctx context.Context, set *v1alpha1.ActionSet, format formatFlag) error {
	var view display = &lineDisplay{env: a, last: map[int]string{}}
	if a.canDrawBars() {
		view = &barDisplay{out: a.rawErrOut}
	}
	silence := a.warnIfNoOperator()
	defer silence.Stop()
	warnings := printedWarnings{}
	err := a.watch(ctx, set, func() bool {
		if set.Status.State != "" || !a.inCluster() {
			silence.Stop()
		}
		warnings.update(set, view)
		view.update(set)
		return set.Status.State.Finished()
	})
	view.close()
	if ctx.Err() != nil {
		return fmt.Errorf("%w, but %s goes on; follow it with `%s`, or stop it with `%s`",
			stoppedWaiting(ctx), set.Name, a.suggestion("wait "+set.Name), a.suggestion("interrupt "+set.Name))
	}
	if err != nil {
		return err
	}
	a.awaitFindings(ctx, set)
	damaged := a.reportRepositories(ctx, set)
	if format.structured() {
		err = printAs(a, format, set)
	} else {
		a.printResults(set, damaged)
	}
	return errors.Join(err, a.failureOf(ctx, set))
}

// errWaitTimeout is the cause of a context that `belay wait --timeout` has ended.
var errWaitTimeout = errors.New("the wait timed out")

// stoppedWaiting returns the error for a wait whose context has ended, by a timeout or by a signal.
func stoppedWaiting(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errWaitTimeout) {
		return errWaitTimeout
	}
	return errors.New("stopped following")
}

// selfExplaining are the failures whose message already has what their log would add.
var selfExplaining = []errs.Reason{
	errs.Incomplete, errs.SourceMissing, errs.NoMatch, errs.Ambiguous, errs.NotEmpty, errs.DiskFull,
	errs.Damaged, errs.Locked, errs.WrongPassword, errs.Unreachable, errs.RepositoryMissing,
	errs.WrongOwner, errs.Disturbed, errs.Suspect, errs.Protected,
}

// failureOf returns every failure of a run as one error. Its reason is Incomplete only if nothing worse happened.
func (a *app) failureOf(ctx context.Context, set *v1alpha1.ActionSet) error {
	first := set.Status.Error
	if set.Status.State != v1alpha1.StateFailed || first == nil {
		return nil
	}
	reason := errs.Reason(first.Reason)
	messages := []string{first.Message}
	if reason == errs.WrongPassword {
		a.deleteAfterWrongPassword(ctx, set)
	}
	if len(first.LastLines) > 0 && !slices.Contains(selfExplaining, reason) {
		a.infof("The last lines of the phase %s (`%s` has more):", first.Phase, a.suggestion("logs "+set.Name))
		for _, line := range first.LastLines {
			a.infof("  | %s", line)
		}
	}
	for _, action := range set.Status.Actions {
		failures := []*v1alpha1.Failure{action.Error}
		if cleanup := action.DeferPhase; cleanup != nil && cleanup.Error != nil && action.Error != nil && action.Error.Phase != cleanup.Name {
			failures = append(failures, &v1alpha1.Failure{Reason: cleanup.Error.Reason, Message: "phase " + cleanup.Name + " failed too: " + cleanup.Error.Message})
		}
		for _, failure := range failures {
			if failure == nil || slices.Contains(messages, failure.Message) {
				continue
			}
			messages = append(messages, failure.Message)
			if failure.Reason != string(errs.Incomplete) {
				reason = errs.Reason(failure.Reason)
			}
		}
		if action.HalfWritten() && len(set.Status.Gates) > 0 && !a.inCluster() { // In a cluster the status says this already.
			messages = append(messages, fmt.Sprintf("the target may be half written, and stays held until `%s` succeeds or you run `%s`",
				a.suggestion("retry "+set.Name), a.suggestion("release "+set.Name)))
		}
	}
	return errs.New(reason, "%s", strings.Join(messages, "\n"))
}
