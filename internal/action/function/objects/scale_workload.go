package objects

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
)

// The function whose one output is a number, and that output.
const (
	ScaleWorkload = "ScaleWorkload"
	OriginalCount = "originalReplicaCount"
)

var scaleWorkload = function.Function{
	Name: ScaleWorkload, Required: []string{"replicas"}, Optional: []string{"namespace", "name", "kind", "waitForReady"},
	Weight: function.LightWeight, Mode: function.Cluster, ReportsFirstWrite: true,
	Kind: function.Driver{Reconcile: function.Reconciles(reconcileScale)},
}

type scaleArgs struct{ Replicas, Namespace, Name, Kind, WaitForReady string }

func reconcileScale(ctx context.Context, call function.Call, args scaleArgs) (rules.Move, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(args.Replicas), 10, 32)
	if err != nil || count < 0 {
		return rules.Move{}, errs.New(errs.Invalid, "replicas is %q; give a number, such as 0", args.Replicas)
	}
	await, err := function.ParseSwitch("waitForReady", args.WaitForReady, true)
	if err != nil {
		return rules.Move{}, err
	}
	target := cmp.Or(call.Action.Object, &v1alpha1.ObjectReference{})
	ref := &v1alpha1.ObjectReference{Kind: cmp.Or(args.Kind, target.KnownKind()), Name: cmp.Or(args.Name, target.Name)}
	if !workload.Scales(ref.KnownKind()) || ref.Name == "" || strings.ContainsAny(ref.Name+args.Namespace, "/%") {
		return rules.Move{}, errs.New(errs.Invalid,
			"ScaleWorkload needs a StatefulSet, a Deployment or a DeploymentConfig; give one as the target, or as kind and name")
	}
	w, err := workload.Get(ctx, call.API, ref.KnownKind(), client.ObjectKey{Namespace: cmp.Or(args.Namespace, call.Namespace()), Name: ref.Name})
	if err != nil {
		return rules.Move{}, err
	}
	replicas := int32(count)
	if _, noted := call.Phase.Output[OriginalCount]; !noted {
		// Stored first, since after a crash the count would already be the new one.
		return rules.Move{Note: func() { call.Phase.Output = map[string]string{OriginalCount: strconv.Itoa(int(w.Replicas))} }}, w.CheckScale(replicas)
	}
	if w.Replicas != replicas {
		return rules.Move{Do: func(ctx context.Context) error { return w.Apply(ctx, call.API, workload.Change{Replicas: &replicas}) }}, nil
	}
	if !await {
		return rules.Move{Done: true}, nil
	}
	// Pods that are on their way out still write.
	pods, err := w.Pods(ctx, call.API)
	if surplus := len(pods) - int(replicas); surplus > 0 || !w.Observed {
		return rules.Move{Waiting: fmt.Sprintf("waiting for %s to have %d pods, of now %d", w, replicas, len(pods))}, err
	}
	if w.Ready < replicas {
		return rules.Move{
			Waiting: fmt.Sprintf("waiting for %s to be ready (%d of %d)", w, w.Ready, replicas), Fraction: float64(w.Ready) / float64(replicas),
		}, err
	}
	return rules.Move{Done: true}, err
}
