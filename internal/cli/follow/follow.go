// Package follow shows the progress of an ActionSet or a Server, and prints its results.
package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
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

// ActionSet shows an ActionSet's progress until it ends, prints its results, and returns its failure.
func ActionSet(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet, format cmdline.Format) error {
	var view display = &lineDisplay{env: e, last: map[int]string{}}
	if canDrawBars(e) {
		view = &barDisplay{out: e.RawErrOut}
	}
	warnings := printedWarnings{}
	reacted := func() bool { return set.Status.State != "" }
	err := await.Operator(ctx, e, set, reacted, func() bool {
		warnings.update(set, view)
		view.update(set)
		return set.Status.State.Finished()
	})
	view.close()
	if ctx.Err() != nil {
		return fmt.Errorf("%w, but %s goes on; follow it with `%s`, or stop it with `%s`",
			await.StoppedWaiting(ctx), set.Name, e.Suggestion("wait "+set.Name), e.Suggestion("interrupt "+set.Name))
	}
	if err != nil {
		return err
	}
	repo.AwaitFindings(ctx, e, set)
	damaged := reportRepositories(ctx, e, set)
	if format.Structured() {
		err = env.PrintAs(e, format, set)
	} else {
		printResults(e, set, damaged)
	}
	return errors.Join(err, failureOf(ctx, e, set))
}

// selfExplaining are the failures whose message already has what their log would add.
var selfExplaining = []errs.Reason{
	errs.Incomplete, errs.SourceMissing, errs.NoMatch, errs.Ambiguous, errs.NotEmpty, errs.DiskFull,
	errs.Damaged, errs.Locked, errs.WrongPassword, errs.Unreachable, errs.RepositoryMissing,
	errs.WrongOwner, errs.Disturbed, errs.Suspect, errs.Protected,
}

// failureOf returns every failure of a run as one error. Its reason is Incomplete only if nothing worse happened.
func failureOf(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) error {
	first := set.Status.Error
	if set.Status.State != v1alpha1.StateFailed || first == nil {
		return nil
	}
	reason := errs.Reason(first.Reason)
	messages := []string{first.Message}
	if reason == errs.WrongPassword {
		repo.DeleteAfterWrongPassword(ctx, e, set)
	}
	if len(first.LastLines) > 0 && !slices.Contains(selfExplaining, reason) {
		e.Infof("The last lines of the phase %s (`%s` has more):", first.Phase, e.Suggestion("logs "+set.Name))
		for _, line := range first.LastLines {
			e.Infof("  | %s", line)
		}
	}
	for _, action := range set.Status.Actions {
		failures := []*v1alpha1.Failure{action.Error}
		if cleanup := action.DeferPhase; cleanup != nil && cleanup.Error != nil && action.Error != nil && action.Error.Phase != cleanup.Name {
			failures = append(failures,
				&v1alpha1.Failure{Reason: cleanup.Error.Reason, Message: "phase " + cleanup.Name + " failed too: " + cleanup.Error.Message})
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
		if action.HalfWritten() && len(set.Status.Gates) > 0 && !e.InCluster() { // In a cluster the status says this already.
			messages = append(messages, fmt.Sprintf("the target may be half written, and stays held until `%s` succeeds or you run `%s`",
				e.Suggestion("retry "+set.Name), e.Suggestion("release "+set.Name)))
		}
	}
	return errs.New(reason, "%s", strings.Join(messages, "\n"))
}
