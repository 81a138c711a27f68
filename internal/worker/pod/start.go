package pod

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/worker"
)

// Start implements worker.Runner.
func (r *Runner) Start(ctx context.Context, id worker.ID, spec worker.Spec) error {
	return r.as(id.Owner, func(s account.Session) error {
		if err := r.start(ctx, s, id, spec); !r.delayStart(id, err) {
			return err
		}
		return nil
	})
}

func (r *Runner) start(ctx context.Context, s account.Session, id worker.ID, spec worker.Spec) error {
	known, err := readRecord(ctx, s, id)
	if err != nil {
		return err
	}
	if known != nil {
		if waiting, err := awaitsJob(ctx, s, known); err != nil || !waiting {
			return err
		}
	}
	pod, err := r.createPod(ctx, s, id, &spec, nil)
	if err != nil {
		return err
	}
	if known == nil {
		known = &record{Namespace: pod.Namespace, PodUID: pod.UID, Repository: spec.Pod.Repository, Yields: spec.Pod.Yields, StartBy: spec.Pod.StartBy}
		known.stored = &corev1.ConfigMap{ObjectMeta: metaOf(id, id.Owner.Namespace, spec.Pod.Unowned)}
		err = known.write(ctx, s)
	}
	if err == nil {
		err = createJobSecret(ctx, s, pod, spec.Job)
	}
	if refused(err) {
		// The pod would wait for ever. It has not begun, so its record may go too.
		return errors.Join(err, account.Delete(ctx, s, pod, known.stored))
	}
	if err == nil {
		r.follow(id, s, known)
	}
	return err
}

// createPod applies the adjustments that earlier refusals have asked for, and tries again after each refusal that has a remedy.
func (r *Runner) createPod(ctx context.Context, s account.Session, id worker.ID, spec *worker.Spec, made adjustments) (*corev1.Pod, error) {
	spec.Env = maps.Clone(spec.Env)
	if spec.Env == nil {
		spec.Env = map[string]string{}
	}
	pod, err := r.build(id, spec)
	if err == nil {
		err = protectSecrets(ctx, s, pod, spec)
	}
	if err != nil {
		return nil, err
	}
	// Kubernetes adds the ServiceAccount's pull secrets only to a pod that has none.
	var as corev1.ServiceAccount
	accountKey := client.ObjectKey{Namespace: pod.Namespace, Name: cmp.Or(pod.Spec.ServiceAccountName, "default")}
	if len(pod.Spec.ImagePullSecrets) > 0 && s.Get(ctx, accountKey, &as) == nil {
		pod.Spec.ImagePullSecrets = union(pod.Spec.ImagePullSecrets, as.ImagePullSecrets)
	}
	var room corev1.ResourceList
	if spec.Restic != nil && made[refusedWithRoom] == nil {
		room = resticLimits
	}
	raised := fitToLimitRanges(ctx, s, pod, room)
	for _, adjust := range made {
		adjust(pod)
	}
	err = s.Create(ctx, pod)
	switch {
	case apierrors.IsAlreadyExists(err):
		if err := s.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || pod.DeletionTimestamp == nil {
			return pod, err
		}
		return nil, apierrors.NewInternalError(errors.New("that of an earlier try has not gone yet"))
	case apierrors.IsForbidden(err):
		if remedied, again := remedy(ctx, s, pod.Namespace, err.Error(), spec, raised, made); again {
			return r.createPod(ctx, s, id, spec, remedied)
		}
		return pod, err
	case apierrors.IsNotFound(err):
		return nil, errs.New(errs.NotFound, "cannot create the worker pod (%v); check the phase's namespace", err)
	default:
		return pod, err
	}
}

func createJobSecret(ctx context.Context, s account.Session, pod *corev1.Pod, spec protocol.Job) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name,
			Labels:          map[string]string{v1alpha1.LabelWorker: pod.Labels[v1alpha1.LabelWorker], v1alpha1.LabelSkipVelero: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Immutable: new(true), Data: map[string][]byte{path.Base(protocol.PodJob): data},
	}))
}

// awaitsJob reports whether a start was cut off before the pod got its Secret.
func awaitsJob(ctx context.Context, s account.Session, known *record) (bool, error) {
	pod, secret := known.pod(), known.secret()
	if known.Ending != nil || !known.StoppedAt.IsZero() {
		return false, nil
	}
	if err := s.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return false, err
	}
	err := s.Get(ctx, client.ObjectKeyFromObject(pod), pod)
	return err == nil && pod.UID == known.PodUID && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending, client.IgnoreNotFound(err)
}

const startDelay = 2 * time.Second

// delayStart reports whether a worker's start was refused for a temporary cause, and if so has it tried again later. Until then the
// worker counts as running, so that status shows the cause.
func (r *Runner) delayStart(id worker.ID, refusal error) bool {
	var cause *errs.Error
	switch {
	case apierrors.IsForbidden(refusal) && strings.Contains(refusal.Error(), "exceeded quota"):
		cause = errs.New(errs.Unschedulable, "its pod waits for the namespace's quota (%v); free some, or raise it", refusal)
	case apierrors.IsInternalError(refusal):
		cause = errs.New(errs.PodNotStarted, "its pod cannot be created now (%v)", refusal)
	default:
		return false
	}
	r.delayed.Store(id, cause)
	time.AfterFunc(startDelay, func() {
		r.delayed.Delete(id)
		r.Announce(id.Owner)
	})
	return true
}

func (r *Runner) delayCause(id worker.ID) *errs.Error {
	found, _ := r.delayed.Load(id)
	cause, _ := found.(*errs.Error)
	return cause
}
