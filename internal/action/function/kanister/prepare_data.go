package kanister

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

var prepareData = function.Function{
	Name: "PrepareData", Required: []string{"namespace", commands.ImageArg, "command"}, Optional: function.WithPodArgs("volumes", "serviceaccount", "failOnError"),
	Weight: function.LightWeight, Mode: function.Cluster, ReadsWorkload: true,
	Kind: function.Job{FromArgs: commands.PrepareTask, FromCall: mountPrepareData},
}

func mountPrepareData(ctx context.Context, call function.Call, spec *worker.Spec) error {
	args, err := function.Decode[struct {
		Namespace, ServiceAccount, FailOnError string
		Volumes                                map[string]string
	}](call.Args)
	if err != nil {
		return err
	}
	// Kanister's default is to ignore a failure, which would call a restore good that did not happen.
	strict, err := function.ParseSwitch("failOnError", args.FailOnError, true)
	if err != nil {
		return err
	}
	spec.IgnoreExit = !strict
	if args.ServiceAccount != "" {
		patch, _ := json.Marshal(map[string]string{"serviceAccountName": args.ServiceAccount})
		spec.Pod.Overrides = slices.Insert(spec.Pod.Overrides, 0, json.RawMessage(patch))
	}
	if len(args.Volumes) == 0 {
		args.Volumes = map[string]string{}
		for _, pvcs := range call.PVCMounts {
			for pvc := range pvcs {
				args.Volumes[pvc] = "/mnt/prepare_data/" + pvc
			}
		}
	}
	if len(args.Volumes) == 0 {
		return errs.New(errs.NoMatch, "when the action began, its target had no running pod with a PVC; name the PVCs in volumes")
	}
	return volume.Target{API: call.API, Namespace: cmp.Or(args.Namespace, call.Namespace())}.Mount(ctx, volume.Mounting{Paths: args.Volumes}, &spec.Pod)
}
