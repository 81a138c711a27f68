package pod

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/catalogue"
)

const (
	// deathPatience is how long a node has to confirm that a pod is dead.
	deathPatience = 6 * time.Second
	// logPatience is how long to try for the log of a container that has ended, and resultPatience if the result is only there.
	logPatience    = 3 * time.Second
	resultPatience = 2 * time.Minute
	// storePatience is how long the run waits for a worker's end to be stored.
	storePatience = 4 * time.Second
)

func mainStatus(pod *corev1.Pod) corev1.ContainerStatus {
	if pod != nil {
		if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == containerName }); i >= 0 {
			return pod.Status.ContainerStatuses[i]
		}
	}
	return corev1.ContainerStatus{}
}

func terminationOf(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return mainStatus(pod).State.Terminated
}

func begun(pod *corev1.Pod) bool {
	return mainStatus(pod).State.Running != nil || terminationOf(pod) != nil
}

// over reports whether the job's container has ended, or never will begin.
func (f *follower) over() bool {
	return f.gone || terminationOf(f.pod) != nil || f.pod != nil && f.pod.Status.Phase == corev1.PodFailed
}

func (f *follower) deleted() bool { return f.gone || f.pod != nil && f.pod.DeletionTimestamp != nil }

// ending returns the agent's last frame, from the log or else from the pod's status.
func (f *follower) ending() *protocol.Ending {
	if ended := terminationOf(f.pod); f.transcript.Ending == nil && ended != nil {
		var brief protocol.Transcript
		_, _ = brief.Write([]byte(ended.Message))
		return brief.Ending
	}
	return f.transcript.Ending
}

// workerEnd says that a worker has ended, or has to.
type workerEnd struct {
	// cause is set if the pod has to be ended first, for that reason.
	cause *errs.Error
}

// checkEnd returns how the worker ends, or nil while there is something to wait for.
func (f *follower) checkEnd(now time.Time) *workerEnd {
	if ending := f.transcript.Ending; ending != nil && ending.Result.Error == nil {
		// The agent wrote that after its processes had ended. Only of a failure does the pod's status tell more.
		return &workerEnd{}
	}
	if f.over() {
		f.overSince = cmp.Or(f.overSince, now)
		patience := logPatience
		if ended := terminationOf(f.pod); ended != nil && ended.ExitCode == 0 && f.ending() == nil && !f.gone {
			patience = resultPatience
		}
		if f.transcript.Ending != nil || !begun(f.pod) || f.killed || now.Sub(f.overSince) > patience {
			return &workerEnd{}
		}
		return nil
	}
	switch {
	case f.pod != nil && f.pod.DeletionTimestamp != nil && now.Sub(f.pod.DeletionTimestamp.Time) > deathPatience:
		return &workerEnd{} // the grace period is over, and the node does not answer
	case f.killed:
		return &workerEnd{cause: errs.New(errs.WorkerLost, "its worker was killed")}
	case f.pod != nil && !begun(f.pod) && !f.stoppedAt.IsZero():
		return &workerEnd{cause: errs.New(errs.Interrupted, "interrupted before its pod had started")}
	case f.stall != nil && f.stall.permanent && now.Sub(f.stall.since) >= f.stall.patience():
		return &workerEnd{cause: f.stall.cause}
	case f.stall != nil && !begun(f.pod) && f.givesUp(now):
		return &workerEnd{cause: f.stall.cause}
	case f.displaced != nil:
		return &workerEnd{cause: f.displaced}
	}
	return nil
}

// givesUp reports whether a stalled worker that has a StartBy has waited long enough.
func (f *follower) givesUp(now time.Time) bool {
	return !f.known.StartBy.IsZero() && (now.After(f.known.StartBy) || f.stall.storage && now.Sub(f.stall.since) >= stallPatience)
}

// conclude returns the worker's ending, and whether the operator made it up for lack of the agent's.
func (f *follower) conclude(cause *errs.Error) (_ *protocol.Ending, lost bool) {
	reported := f.ending()
	if reported != nil && reported.Result.Error == nil {
		return reported, false
	}
	ending := protocol.Ending{Result: protocol.Result{EndTime: time.Now(), Progress: f.transcript.State.Progress}}
	lost = reported == nil || cause != nil
	if reported != nil {
		ending = *reported
	} else {
		// Nothing says how far it got. The kubelet reports a container that never began as ended too.
		ran := f.sawStart || !f.sawWaiting || f.mayHaveStartedUnseen()
		ending.Result.Killed, ending.Overwriting = ran, ran
	}
	// The agent cannot tell why it, or its command, got a signal.
	if cause = cmp.Or(cause, f.podFailure(ending.Result.Error)); cause != nil {
		ending.Result.Killed = ending.Result.Killed || cause.Reason == errs.OOMKilled
		ending.Result.Error = cause
	}
	if ending.Result.LastLines == nil {
		ending.Result.LastLines = f.transcript.Log.LastLines()
	}
	return &ending, lost
}

// mayHaveStartedUnseen reports whether the pod's node has fallen silent. Such a node may have started the container and never said so,
// unless the pod was known to be blocked.
func (f *follower) mayHaveStartedUnseen() bool {
	blocked := f.stall != nil && (f.stall.permanent || f.stall.storage)
	return !f.over() && f.pod != nil && f.pod.Spec.NodeName != "" && !blocked
}

// podFailure explains an end that Kubernetes brought about. It returns nil if the agent's own error stands.
func (f *follower) podFailure(reported *errs.Error) *errs.Error {
	const again = "run it again with `belay retry`, or give the phase retries"
	pod := cmp.Or(f.pod, &corev1.Pod{})
	ended := cmp.Or(terminationOf(pod), &corev1.ContainerStateTerminated{})
	for _, status := range pod.Status.InitContainerStatuses {
		if failed := status.State.Terminated; failed != nil && failed.ExitCode != 0 && !begun(pod) {
			ended = failed
		}
	}
	disrupted := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	switch {
	case ended.Reason == "OOMKilled":
		return errs.New(errs.OOMKilled, "its pod was OOMKilled, as it ran out of memory; "+
			"start a new run with a higher memory limit in --pod-override, or in the podOverride of its Blueprint or Schedule")
	case reported != nil && (reported.Reason != errs.Interrupted || !f.stoppedAt.IsZero()):
		return nil
	case pod.Status.Reason == "Evicted":
		return errs.New(errs.Evicted, "its pod was evicted (%s); %s", strings.TrimSpace(pod.Status.Message), again)
	case disrupted >= 0:
		return errs.New(errs.Evicted, "its pod was evicted (%s); %s", pod.Status.Conditions[disrupted].Message, again)
	case f.deleted() && !f.stoppedAt.IsZero():
		return errs.New(errs.Interrupted, "interrupted, and its pod was deleted before it had a result")
	case f.deleted():
		return errs.New(errs.WorkerLost, "its pod was deleted or evicted before it had a result; %s", again)
	case reported != nil:
		return nil //nolint:nilerr // Nothing in the pod's status explains the signal.
	case ended.Reason == "StartError" || ended.Reason == "ContainerCannotRun":
		return errs.New(errs.PodNotStarted, "its container could not start (%s); check the image and podOverride", ended.Message)
	case ended.ContainerID == "":
		return errs.New(errs.WorkerLost, "its pod failed (%s: %s); %s", pod.Status.Reason, pod.Status.Message, again)
	}
	return errs.New(errs.WorkerLost, "its container ended with status %d and no result that could be read; %s", ended.ExitCode, again)
}

// learnOfStop asks the record why the pod was deleted, since another operator may have stopped the worker.
func (f *follower) learnOfStop(ctx context.Context) {
	f.mu.Lock()
	unexplained := f.deleted() && f.stoppedAt.IsZero()
	f.mu.Unlock()
	if !unexplained {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	// With no answer the worker counts as lost, which is a failure too.
	if known, _ := readRecord(ctx, f.session, f.id); known != nil {
		f.update(func() { f.stoppedAt = cmp.Or(f.stoppedAt, known.StoppedAt) })
	}
}

// finish stores the worker's result and removes its pod. If that is refused or takes long, the run goes on from memory.
func (f *follower) finish(ctx context.Context, end *workerEnd, announce func()) (stored bool) {
	if end.cause != nil {
		f.destroy(ctx)
	} else {
		f.learnOfStop(ctx)
	}
	f.mu.Lock()
	ending, lost := f.conclude(end.cause)
	final := record{Ending: new(*ending), Lost: lost, Log: f.transcript.Log, StoppedAt: f.stoppedAt}
	f.mu.Unlock()
	listed := ending.Result.Catalogue
	final.Ending.Result.Catalogue = nil
	var once sync.Once
	publish := func(end *record) {
		once.Do(func() {
			f.update(func() { f.result = new(end.observation()) })
			close(f.concluded)
			announce()
		})
	}
	defer time.AfterFunc(storePatience, func() { publish(&final) }).Stop()
	if listed != nil && f.known.Repository != nil {
		// A catalogue that cannot be stored is seen to be out of date, and that is all.
		_ = retry.OnError(retry.DefaultRetry, func(err error) bool { return !refused(err) }, func() error {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return catalogue.Store(ctx, f.session, f.known.Repository, *listed)
		})
	}
	for ; ctx.Err() == nil; pause(ctx) {
		kept, err := f.store(ctx, final)
		if err == nil || refused(err) {
			publish(cmp.Or(kept, &final))
			return kept != nil && err == nil
		}
	}
	return false
}

// store writes the result, deletes the pod, and returns the record that counts, if there is one. An earlier operator may have written a
// result first, and deleted the pod for that reason.
func (f *follower) store(ctx context.Context, final record) (kept *record, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	kept, err = updateRecord(ctx, f.session, f.id, func(known *record) { known.Ending, known.Lost, known.Log = final.Ending, final.Lost, final.Log })
	if refused(err) {
		kept = nil
	} else if err != nil {
		return nil, err
	}
	return kept, account.Delete(ctx, f.session, f.known.secret(), f.known.pod())
}

// destroy deletes the pod, and waits until its node has confirmed its death or has had its time.
func (f *follower) destroy(ctx context.Context) {
	// The log goes with the pod, and the stream may be behind.
	reading, stop := context.WithTimeout(ctx, time.Second)
	_ = readLog(reading, f.session, f.known, false, &logReader{follower: f})
	stop()
	ctx, cancel := context.WithTimeout(ctx, deathPatience)
	defer cancel()
	for deleted := false; ctx.Err() == nil; {
		deleted = deleted || client.IgnoreNotFound(f.session.Delete(ctx, f.known.pod(), client.GracePeriodSeconds(1))) == nil
		f.mu.Lock()
		over := f.over()
		f.mu.Unlock()
		if over {
			return
		}
		select {
		case <-f.changed:
		case <-ctx.Done():
		case <-time.After(retryPause):
		}
	}
}
