package commands

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// A worker holds the exec stream, so it outlasts the operator like any other phase.
var kubeExec = function.Function{
	Name: "KubeExec", Required: []string{"pod", "command"}, Optional: function.WithPodArgs("namespace", "container"),
	Weight: function.LightWeight, Mode: function.Cluster, Kind: execJob,
}

var kubeExecAll = function.Function{
	Name: "KubeExecAll", Required: []string{"pods", "containers", "command"}, Optional: function.WithPodArgs("namespace"),
	Weight: function.LightWeight, Mode: function.Cluster, Kind: execJob,
}

// ExecCommand is the command of a worker that runs its job's Exec.
var ExecCommand = []string{"kando", "exec"}

type execArgs struct {
	Namespace, Pod, Container string
	Pods, Containers, Command []string
}

var execJob = function.Job{FromArgs: function.Prepares(prepareExec), FromCall: ResolveExecTargets}

func prepareExec(args execArgs, spec *worker.Spec) error {
	if len(args.Command) == 0 || args.Command[0] == "" {
		return ErrEmptyCommand
	}
	containers := function.SplitNames(append(args.Containers, args.Container))
	if len(containers) == 0 {
		containers = []string{""}
	}
	spec.Operation = protocol.RunCommand
	spec.Command = ExecCommand
	spec.Exec = &protocol.Exec{Command: args.Command, Lend: wantsOurKando(args.Command)}
	for _, pod := range function.SplitNames(append(args.Pods, args.Pod)) {
		for _, container := range containers {
			spec.Exec.Targets = append(spec.Exec.Targets, protocol.ExecTarget{Namespace: args.Namespace, Pod: pod, Container: container})
		}
	}
	if len(spec.Exec.Targets) == 0 {
		return errors.New("no pod is named; is the workload running?")
	}
	if spec.Record == nil {
		spec.Restic = nil // it has no use for the repository's keys
	}
	return nil
}

// ResolveExecTargets finds the containers, and the secrets that a command in them could print.
func ResolveExecTargets(ctx context.Context, call function.Call, spec *worker.Spec) error {
	for i := range spec.Exec.Targets {
		target := &spec.Exec.Targets[i]
		target.Namespace = cmp.Or(target.Namespace, call.Namespace())
		pod, err := GetPod(ctx, call, client.ObjectKey{Namespace: target.Namespace, Name: target.Pod})
		if err != nil {
			return err
		}
		target.Container = cmp.Or(target.Container, workload.DefaultContainer(pod))
		container, err := workload.Container(pod, target.Container)
		if err != nil {
			return err
		}
		secrets, err := (&workload.Surroundings{Reader: call.API, Pod: pod, Container: container}).Secrets(ctx)
		if err != nil {
			return err
		}
		spec.Secrets = append(spec.Secrets, secrets...)
		target.Scratch = scratchOf(pod, container)
		spec.Pod.Like = &corev1.PodSpec{Tolerations: pod.Spec.Tolerations}
	}
	spec.Pod.Token = true
	return nil
}

var (
	callsKando       = regexp.MustCompile(`(?:^|[^\w/-])kando\s`)
	callsTheirsAlone = regexp.MustCompile(`kando\s+(chronicle|stream|process)\b`)
)

func wantsOurKando(command []string) bool {
	text := strings.Join(command, " ")
	return callsKando.MatchString(text) && !callsTheirsAlone.MatchString(text)
}

// scratchOf lists a container's emptyDirs that have no limit, which a lent program might have it evicted for.
func scratchOf(pod *corev1.Pod, container *corev1.Container) []string {
	var directories []string
	for _, mount := range container.VolumeMounts {
		if !mount.ReadOnly && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.EmptyDir != nil && v.EmptyDir.SizeLimit == nil
		}) {
			directories = append(directories, mount.MountPath)
		}
	}
	return directories
}

// GetPod reads a pod that a phase names.
func GetPod(ctx context.Context, call function.Call, key client.ObjectKey) (*corev1.Pod, error) {
	if !workload.Addressable(key) {
		return nil, errs.New(errs.Invalid, "%q cannot name a pod; check the arguments", key)
	}
	w, err := workload.Get(ctx, call.API, v1alpha1.KindPod, key)
	if err != nil {
		return nil, err
	}
	pod, _ := w.Object.(*corev1.Pod)
	return pod, nil
}
