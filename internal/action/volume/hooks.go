package volume

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// Belay's annotations for hooks. The two hooks are lines for sh.
const (
	annotationPreHook       = "belay.dev/pre-hook"
	annotationPostHook      = "belay.dev/post-hook"
	annotationHookContainer = "belay.dev/hook-container"
	annotationHookTimeout   = "belay.dev/hook-timeout"
	annotationHoldTimeout   = "belay.dev/hold-timeout"
)

// The prefixes of Velero's annotations. The one without pre is the older spelling of the pre hook.
const (
	veleroPre    = "pre.hook.backup.velero.io/"
	veleroOldPre = "hook.backup.velero.io/"
	veleroPost   = "post.hook.backup.velero.io/"
)

// The defaults for how long a hook may run, and for how long the application is held for a snapshot and for a live copy.
const (
	hookTimeout   = 30 * time.Second
	cutHoldLimit  = 30 * time.Second
	copyHoldLimit = 10 * time.Minute
)

func hasHooks(pod corev1.Pod) bool {
	return slices.ContainsFunc([]string{annotationPreHook, annotationPostHook, veleroPre + "command", veleroOldPre + "command", veleroPost + "command"},
		func(key string) bool { return pod.Annotations[key] != "" })
}

// hookedPods lists the running pods with hooks that write to some of the PVCs.
func (t Target) hookedPods(inventory *workload.Inventory, pvcs []string) (pods []corev1.Pod) {
	for _, pvc := range pvcs {
		for _, pod := range workload.Running(writersOf(inventory, pvc)) {
			if !t.SkipHooks && hasHooks(pod) && !slices.ContainsFunc(pods, func(known corev1.Pod) bool { return known.Name == pod.Name }) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// addHooks gives a job the hooks of the pods that write to the PVCs, if there are any. The longest hold that an annotation asks for replaces limit.
func (t Target) addHooks(ctx context.Context, inventory *workload.Inventory, pvcs []string, limit time.Duration, spec *worker.Spec) error {
	var quiesce protocol.Quiesce
	for _, pod := range t.hookedPods(inventory, pvcs) {
		hooks, err := hooksOf(&pod)
		asked, invalid := durationIn(&pod, annotationHoldTimeout, 0)
		if err := cmp.Or(err, invalid); err != nil {
			return err
		}
		quiesce.Pods, quiesce.Limit = append(quiesce.Pods, hooks), max(quiesce.Limit, asked)
		for i := range pod.Spec.Containers { // a hook may print them
			secrets, err := (&workload.Surroundings{Reader: t.API, Pod: &pod, Container: &pod.Spec.Containers[i]}).Secrets(ctx)
			if err != nil {
				return err
			}
			spec.Secrets = append(spec.Secrets, secrets...)
		}
	}
	if quiesce.Pods != nil {
		quiesce.Limit = cmp.Or(quiesce.Limit, limit)
		spec.Quiesce, spec.Pod.Token = &quiesce, true
	}
	return nil
}

// hooksOf reads a pod's annotations. If it has one of Belay's hooks, Velero's are ignored.
func hooksOf(pod *corev1.Pod) (hooks protocol.PodHooks, _ error) {
	pre, post := annotationPreHook, annotationPostHook
	read := ownHook
	if pod.Annotations[pre]+pod.Annotations[post] == "" {
		pre, post, read = veleroPre, veleroPost, veleroHook
		if pod.Annotations[veleroPre+"command"] == "" {
			pre = veleroOldPre
		}
	}
	first, err := read(pod, pre)
	if first != nil {
		hooks.Pre = []protocol.Hook{*first}
	}
	if err == nil {
		hooks.Post, err = read(pod, post)
	}
	return hooks, err
}

func ownHook(pod *corev1.Pod, key string) (*protocol.Hook, error) {
	if pod.Annotations[key] == "" {
		return nil, nil
	}
	container := cmp.Or(pod.Annotations[annotationHookContainer], workload.DefaultContainer(pod))
	return newHook(pod, container, annotationHookTimeout, []string{"sh", "-ec", pod.Annotations[key]})
}

// veleroHook takes the command as a JSON list of words, or else as the name of a program.
func veleroHook(pod *corev1.Pod, prefix string) (*protocol.Hook, error) {
	text := strings.TrimSpace(pod.Annotations[prefix+"command"])
	words := []string{text}
	switch {
	case text == "":
		return nil, nil
	case text[0] == '[' && (json.Unmarshal([]byte(text), &words) != nil || len(words) == 0):
		return nil, errs.New(errs.Invalid, `the annotation %scommand of the pod %s is not a JSON list; write it as ["sh", "-c", "…"]`, prefix, pod.Name)
	}
	hook, err := newHook(pod, cmp.Or(pod.Annotations[prefix+"container"], pod.Spec.Containers[0].Name), prefix+"timeout", words)
	if err == nil {
		hook.Optional = strings.EqualFold(pod.Annotations[prefix+"on-error"], "Continue")
	}
	return hook, err
}

func newHook(pod *corev1.Pod, container, timeoutKey string, command []string) (*protocol.Hook, error) {
	_, missing := workload.Container(pod, container)
	timeout, invalid := durationIn(pod, timeoutKey, hookTimeout)
	target := protocol.ExecTarget{Namespace: pod.Namespace, Pod: pod.Name, Container: container}
	return &protocol.Hook{Target: target, Command: command, Timeout: timeout}, cmp.Or(missing, invalid)
}

func durationIn(pod *corev1.Pod, key string, fallback time.Duration) (time.Duration, error) {
	text := strings.TrimSpace(pod.Annotations[key])
	if text == "" {
		return fallback, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errs.New(errs.Invalid, "the annotation %s of the pod %s is %q; give a duration such as 45s or 5m", key, pod.Name, text)
	}
	return duration, nil
}

// BuildReleaseJob has a worker run the post hooks for some PVCs, after the worker that was to do that has died.
func (t Target) BuildReleaseJob(ctx context.Context, pvcs []string, spec *worker.Spec) error {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return err
	}
	spec.Operation, spec.Quiesce, spec.Pod.Token = protocol.RunPostHooks, &protocol.Quiesce{}, true
	spec.Pod.Namespace = t.Namespace
	withoutRepository(spec)
	if like := modelPod(inventory, pvcs[0]); like != nil {
		spec.Pod.Like = &corev1.PodSpec{Tolerations: like.Spec.Tolerations}
	}
	return t.addHooks(ctx, inventory, pvcs, cutHoldLimit, spec)
}

func withoutRepository(spec *worker.Spec) { spec.Restic, spec.Pod.Repository = nil, nil }
