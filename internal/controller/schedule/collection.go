package schedule

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/worker"
)

// collection is the facts about a Schedule's continuous protection. Its lane has one run at a time, which collects WAL or releases the server.
type collection struct {
	*lane
	// archive is the key of the archive of the server that has the slot.
	archive string
	// report is the newest that a collector has made. live means that it is of the collector which is running.
	report wal.Report
	live   bool
	// bases are the archive's base backups, in the Repository's last listing.
	bases []backup.Base
}

func (c controller) gatherCollection(ctx context.Context, f *facts) (_ *collection, err error) {
	k := &collection{lane: &lane{facts: f, task: v1alpha1.ActionCollect, Runs: &v1alpha1.Runs{}}}
	state := f.status.Continuous
	if state == nil {
		return k, nil
	}
	k.archive = c.archiveKey(f.schedule, state.Server())
	k.LastRun = state.LastRun
	if k.last, err = k.child().Find(ctx, c.Env, f.sets); err != nil {
		return nil, err
	}
	_ = json.Unmarshal([]byte(state.Report), &k.report) // the next report replaces one that is spoilt
	if k.LastFailed() && state.Action == v1alpha1.ActionCollect && k.LastRun.Error.Reason != reasonStopped {
		k.report.Problem = k.describeFailure() // It stays until the next collector reports.
	}
	if err := c.readReport(ctx, k); err != nil || f.repository == nil {
		return k, err
	}
	listed, err := catalogue.Read(ctx, c.As(f.account()), f.repository)
	k.bases = listed.BasesOf(k.archive)
	if errs.IsPermanent(err) {
		return k, nil // The condition Runnable says what is missing.
	}
	return k, err
}

func (c controller) archiveKey(schedule *v1alpha1.Schedule, server string) string {
	return wal.Key(c.Installation, schedule.Namespace, schedule.Name, server)
}

func (f *facts) account() account.Account {
	return account.Account{Namespace: f.schedule.Namespace, Name: f.schedule.Spec.ServiceAccountName.OrDefault()}
}

// readReport asks the collector's worker, since its ActionSet's status is written too seldom.
func (c controller) readReport(ctx context.Context, k *collection) error {
	if k.last == nil || len(k.last.Status.Actions) == 0 {
		return nil
	}
	step := k.last.Status.Actions[0].Steps()[0]
	if step.State != v1alpha1.StateRunning {
		return nil
	}
	seen, err := c.workers.Observe(ctx, worker.StepID(k.last, 0, step, step.Attempts))
	if err != nil && !errs.IsPermanent(err) {
		return err
	}
	var report wal.Report
	if k.live = json.Unmarshal([]byte(seen.Progress.Report), &report) == nil; !k.live {
		return nil
	}
	if report.Problem != "" {
		report.Problem = k.last.Name + " cannot collect WAL: " + report.Problem
	}
	if report.Safe.IsZero() {
		// A collector that has not caught up yet knows no more than the last one did.
		report.Safe = k.report.Safe
		if len(report.Chains) == 0 {
			report.Chains = k.report.Chains
		}
	}
	k.report = report
	return nil
}

func (k *collection) state() *v1alpha1.ContinuousStatus { return k.status.Continuous }

func (k *collection) wanted() bool {
	return k.schedule.Spec.Continuous != nil && !k.suspended() && !k.deleting()
}

func (k *collection) absent() bool { return k.state() == nil }

func (k *collection) needsBeginning() bool {
	return k.absent() && k.wanted() && k.invalid == nil && !k.dormant && k.repository != nil
}

func (k *collection) sameServer() bool { return k.state().Protects(&k.schedule.Spec.Action) }

// nextAction returns what the next run has to do.
func (k *collection) nextAction() string {
	if k.wanted() && k.sameServer() {
		return v1alpha1.ActionCollect
	}
	return v1alpha1.ActionRelease
}

// addressPatience is how long a collector in a cluster may fail to log in. It knows its server by the addresses of pods, which change.
const addressPatience = 10 * time.Second

func (k *collection) needsStop() bool {
	if k.last == nil || k.state().Action != v1alpha1.ActionCollect || k.last.Annotations[v1alpha1.AnnotationOperation] != "" {
		return false
	}
	since := metatime.Time(k.last.Status.StartTime)
	if k.report.Safe.After(since) {
		since = k.report.Safe
	}
	lost := k.live && k.report.Unreachable && k.state().Object != nil && k.now.Sub(since) > addressPatience
	return lost || k.nextAction() != v1alpha1.ActionCollect || k.state().Generation != k.schedule.Generation
}

// releaseAttempts is how often a release is tried while a deletion or another server waits for it.
const releaseAttempts = 6

func (k *collection) released() bool {
	return k.nextAction() == v1alpha1.ActionRelease &&
		(k.LastRun == nil || k.state().Action == v1alpha1.ActionRelease && k.LastRun.State == v1alpha1.StateComplete)
}

// releaseHopeless reports whether the server has gone, or has not answered for as long as anything should wait.
func (k *collection) releaseHopeless() bool {
	if k.state().Action != v1alpha1.ActionRelease || k.nextAction() != v1alpha1.ActionRelease || !k.LastFailed() {
		return false
	}
	gone := slices.Contains([]errs.Reason{errs.NotFound, errs.Invalid, errs.NotEnabled}, errs.Reason(k.LastRun.Error.Reason))
	return gone || k.LastRun.Attempt >= releaseAttempts && (k.deleting() || k.wanted())
}

const (
	firstRestart   = 2 * time.Second
	longestRestart = 30 * time.Second
	// settledAfter is how long a collector has to run for its failure to count as the first.
	settledAfter = time.Minute
)

// nextAttempt counts the runs of the next action that have failed in a row, plus one.
func (k *collection) nextAttempt() int32 {
	run := k.LastRun
	if !k.LastFailed() || k.state().Action != k.nextAction() || k.state().Generation != k.schedule.Generation ||
		k.nextAction() == v1alpha1.ActionCollect && metatime.Time(run.EndTime).Sub(run.ScheduledTime.Time) > settledAfter {
		return 1
	}
	return run.Attempt + 1
}

// restartTime returns when the next run is due. Two runs are never named in the same second.
func (k *collection) restartTime() time.Time {
	switch attempt := k.nextAttempt(); {
	case k.LastRun == nil:
		return k.now
	case attempt == 1:
		return k.LastRun.ScheduledTime.Add(time.Second)
	case k.nextAction() == v1alpha1.ActionRelease:
		return metatime.Time(k.LastRun.EndTime).Add(loop.Backoff(firstRestart, int(attempt)-2, longestRetry))
	default:
		return metatime.Time(k.LastRun.EndTime).Add(loop.Backoff(firstRestart, int(attempt)-2, longestRestart))
	}
}

// resting reports whether no collector may start. A release runs all the same.
func (k *collection) resting() bool {
	return k.nextAction() == v1alpha1.ActionCollect && (k.dormant || k.invalid != nil)
}

func (k *collection) restartDue() bool { return k.reached(k.restartTime()) }

// currentChain returns the chain that the collector adds to. Its ID is empty if there is none.
func (k *collection) currentChain() wal.Chain {
	if len(k.report.Chains) == 0 {
		return wal.Chain{}
	}
	return k.report.Chains[len(k.report.Chains)-1]
}

func (k *collection) hasBase() bool { return slices.ContainsFunc(k.bases, k.currentChain().Follows) }

// lostWALSince reports whether the store has lost the WAL between the current chain and a base backup that has ended after a time.
func (k *collection) lostWALSince(after time.Time) bool {
	chain := k.currentChain()
	return slices.ContainsFunc(k.bases, func(base backup.Base) bool {
		return !base.Time.Before(after) && !base.Time.Before(chain.Since) && wal.Position(base.End) < chain.From
	})
}

// lacksBase reports whether this is the lane of the backups, and a running collector has a chain that none of them can use.
func (l *lane) lacksBase() bool {
	k := l.collection
	return l.task == "" && k != nil && k.live && k.report.Problem == "" && k.currentChain().ID != "" && !k.hasBase()
}

const (
	// listingPause lets the listing show a base backup that has just ended.
	listingPause   = 5 * time.Second
	firstBaseRetry = 30 * time.Second
)

// baseDue reports whether a base backup has to start now. The collection's own timer wakes the controller.
func (l *lane) baseDue() bool {
	if !l.lacksBase() || l.LastRun == nil {
		return l.lacksBase()
	}
	pause := longestRetry
	// The time of a run is rounded up to a second.
	if began := l.LastRun.ScheduledTime.Time; began.Before(l.collection.currentChain().Since) || l.collection.lostWALSince(began.Add(-time.Second)) {
		pause = listingPause
	} else if l.LastFailed() {
		pause = loop.Backoff(firstBaseRetry, int(l.LastRun.Attempt)-1, longestRetry)
	}
	return l.reached(metatime.Time(l.LastRun.EndTime).Add(pause))
}

func nameBaseBackup(l *lane) {
	attempt := int32(1)
	if l.LastFailed() {
		attempt = l.LastRun.Attempt + 1
	}
	// The time is rounded up, so that it is not before the chain's start.
	l.LastRun = l.attempt(l.now.Add(time.Second), attempt)
}
