package pod

import (
	"context"
	"io"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/worker"
)

const (
	// retryPause is the pause between attempts to watch the pod, to read its log and to store its result.
	retryPause = 500 * time.Millisecond
	// requestTimeout limits each request that is not a stream.
	requestTimeout = 10 * time.Second
)

// follower keeps what is known of one worker, so that no reconcile has to ask the kubelet.
// All of it can be read again from the pod, so a restart loses nothing.
type follower struct {
	id      worker.ID
	session account.Session
	known   *record
	cancel  context.CancelFunc
	changed chan struct{}
	// concluded is closed when the worker's end can be observed, and done when there is nothing left to do.
	concluded, done chan struct{}

	mu sync.Mutex
	// pod is the pod as last seen. It keeps that value once the pod is gone.
	pod  *corev1.Pod
	gone bool
	// sawWaiting and sawStart say in which states the job's container has been seen.
	sawWaiting, sawStart bool
	// refusal is why the pod cannot be watched now.
	refusal    error
	transcript *protocol.Transcript
	stall      *stall
	// displaced is set once another pod waits for a PVC that the worker has.
	displaced *errs.Error
	// overSince is when the container was first seen to have ended.
	overSince time.Time
	stoppedAt time.Time
	killed    bool
	// result is set once the worker has ended.
	result *worker.Observation
}

func (r *Runner) following(id worker.ID) *follower {
	found, _ := r.followers.Load(id)
	f, _ := found.(*follower)
	return f
}

func (r *Runner) follow(id worker.ID, session account.Session, known *record) *follower {
	if f := r.following(id); f != nil {
		return f
	}
	ctx, cancel := context.WithCancel(r.Lifetime)
	f := &follower{
		id: id, session: session, known: known, cancel: cancel, changed: make(chan struct{}, 1), concluded: make(chan struct{}), done: make(chan struct{}),
		transcript: &protocol.Transcript{}, stoppedAt: known.StoppedAt,
	}
	r.followers.Store(id, f)
	go f.watchPod(ctx)
	go func() {
		defer close(f.done)
		defer cancel()
		if stored := f.run(ctx, func() { r.Announce(id.Owner) }); stored {
			r.followers.Delete(id)
		}
	}()
	return f
}

func (f *follower) update(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *follower) observation() (worker.Observation, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.result != nil {
		return *f.result, nil
	}
	state := f.transcript.State
	seen := worker.Observation{State: worker.Running, Progress: state.Progress, Overwriting: state.Overwriting, StoppedAt: f.stoppedAt}
	if f.stall != nil {
		seen.Waiting = f.stall.cause
	}
	return seen, f.id.Owner.ServiceAccount().Explain(f.refusal)
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}

func (f *follower) watchPod(ctx context.Context) {
	pods := f.session.Core.Pods(f.known.Namespace)
	only := metav1.SingleObject(f.known.objectMeta())
	see := func(pod *corev1.Pod, gone bool) {
		f.update(func() {
			ours := pod.UID == f.known.PodUID
			f.gone = gone || !ours
			f.refusal = nil
			if ours {
				f.pod = pod
				f.sawWaiting = f.sawWaiting || !begun(pod)
				f.sawStart = f.sawStart || mainStatus(pod).ContainerID != ""
			}
		})
	}
	for ; ctx.Err() == nil; pause(ctx) {
		list, err := pods.List(ctx, only)
		if apierrors.IsForbidden(err) {
			f.update(func() { f.refusal = err })
		}
		if err != nil {
			continue
		}
		see(&append(list.Items, corev1.Pod{})[0], false)
		since := only
		since.ResourceVersion = list.ResourceVersion
		changes, err := pods.Watch(ctx, since)
		if err != nil {
			continue
		}
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				see(pod, change.Type == watch.Deleted)
			}
		}
		changes.Stop()
	}
}

func readLog(ctx context.Context, s account.Session, known *record, follow bool, into io.Writer) error {
	stream, err := s.Core.Pods(known.Namespace).GetLogs(known.stored.Name, &corev1.PodLogOptions{Container: containerName, Follow: follow}).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(into, stream)
	return err
}

// streamLog reads the log until it has the agent's ending. It reads from the start each time, so a cut neither loses nor repeats a line.
func (f *follower) streamLog(ctx context.Context) {
	for ctx.Err() == nil {
		f.mu.Lock()
		over := terminationOf(f.pod) != nil
		whole := f.transcript.Ending != nil
		f.mu.Unlock()
		if whole {
			return
		}
		// A stream that is cut may end as cleanly as a whole one, so only the agent's ending proves that it is.
		_ = readLog(ctx, f.session, f.known, !over, &logReader{follower: f})
		pause(ctx)
	}
}

// logReader is one reading of the log. Its transcript replaces the follower's once it has caught up.
type logReader struct {
	follower   *follower
	transcript protocol.Transcript
}

func (r *logReader) Write(data []byte) (int, error) {
	f := r.follower
	f.update(func() {
		_, _ = r.transcript.Write(data)
		if f.transcript.Ending == nil && (r.transcript.Log.Size >= f.transcript.Log.Size || r.transcript.Ending != nil) {
			f.transcript = &r.transcript
		}
	})
	return len(data), nil
}

// run follows the worker until it has ended, and reports whether its record holds the result.
func (f *follower) run(ctx context.Context, announce func()) (stored bool) {
	streaming := false
	ticks := time.Tick(retryPause)
	var events []corev1.Event
	var askedAt time.Time
	checkedAt := time.Now()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-f.changed:
		case <-ticks:
		}
		f.mu.Lock()
		pod := f.pod
		f.mu.Unlock()
		if begun(pod) && !streaming {
			streaming = true
			go f.streamLog(ctx)
		}
		if pod != nil && !begun(pod) && time.Since(pod.CreationTimestamp.Time) > eventPoll && time.Since(askedAt) > eventPoll {
			events = f.warnings(ctx, pod)
			askedAt = time.Now()
		}
		if pod != nil && f.known.Yields && pod.Spec.NodeName != "" && time.Since(checkedAt) > eventPoll {
			displaced := f.displacer(ctx, pod)
			f.update(func() { f.displaced = displaced })
			checkedAt = time.Now()
		}
		f.mu.Lock()
		changed := f.setStall(stallOf(f.pod, events), time.Now())
		end := f.checkEnd(time.Now())
		f.mu.Unlock()
		if end != nil {
			return f.finish(ctx, end, announce)
		}
		if changed {
			announce()
		}
	}
}
