package kanister

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

var backupData = dataFunction{
	Function: function.Function{
		Name:              "BackupData",
		Required:          []string{"namespace", "pod", "container", "includePath", "backupArtifactPrefix"},
		Weight:            function.HeavyWeight,
		ReportsFirstWrite: true,
	},
	creates: true, buildJob: backupInPodsJob,
	next: runThenFinish(func(c dataCall) map[string]string { return c.outputs(mainSubJob, 0) }),
}.function()

var backupDataAll = dataFunction{
	Function: function.Function{
		Name: "BackupDataAll", Required: []string{"namespace", "container", "includePath", "backupArtifactPrefix"}, Optional: []string{"pods"},
		Weight: function.HeavyWeight, ReportsFirstWrite: true, ReadsWorkload: true,
	},
	creates: true, buildJob: backupInPodsJob,
	repositories: func(c dataCall) ([]dataRepository, error) {
		pods, err := c.pods()
		repositories := make([]dataRepository, len(pods))
		for i, pod := range pods {
			repositories[i].pod = pod
		}
		return repositories, err
	},
	next: runThenFinish(func(c dataCall) map[string]string {
		info := map[string]podBackup{}
		for i, at := range c.repositories {
			made := c.outputs(mainSubJob, i)
			info[at.pod] = podBackup{PodName: at.pod, BackupID: made["backupID"], BackupTag: made["backupTag"]}
		}
		text, _ := json.Marshal(info)
		return map[string]string{"BackupAllInfo": string(text)}
	}),
}.function()

var copyVolumeData = dataFunction{
	Function: function.Function{
		Name: "CopyVolumeData", Required: []string{"namespace", "volume", "dataArtifactPrefix"}, Optional: []string{commands.ImageArg, "mountPath"},
		Weight: function.HeavyWeight, ReportsFirstWrite: true,
	},
	creates: true,
	buildJob: func(ctx context.Context, c dataCall, spec *worker.Spec) error {
		spec.Operation = protocol.BackupData
		spec.Data.Path = c.mountPath()
		spec.Data.Repositories[0].Host = c.Volume
		spec.Data.Repositories[0].Tag = c.tag()
		return c.mount(ctx, volume.Mounting{Paths: map[string]string{c.Volume: c.mountPath()}, ReadOnly: true}, spec)
	},
	next: runThenFinish(func(c dataCall) map[string]string {
		return function.Overlay(c.outputs(mainSubJob, 0), map[string]string{"backupRoot": c.mountPath(), "backupArtifactLocation": c.path(0)})
	}),
}.function()

// runThenFinish returns the next move of a function that runs one sub-job, and then finishes with outputs.
func runThenFinish(outputs func(dataCall) map[string]string) func(dataCall) (rules.Move, error) {
	return func(c dataCall) (rules.Move, error) {
		if !c.SubJobDone(mainSubJob) {
			return c.StartSubJob(c.mainJob()), nil
		}
		return c.Finish(function.Overlay(outputs(c), map[string]string{"version": dataVersion})), nil
	}
}

func (c dataCall) mountPath() string { return cmp.Or(c.MountPath, "/mnt/vol_data/"+c.Volume) }

// tag returns the snapshot's tag. It differs by attempt, since a failed attempt may have left an incomplete snapshot.
func (c dataCall) tag() string { return fmt.Sprintf("%s%d", c.ID, c.Phase.Attempts) }

// mount gives the worker PVCs. The worker runs as root, as Kanister's do, so that it reads any file and keeps any owner.
func (c dataCall) mount(ctx context.Context, wanted volume.Mounting, spec *worker.Spec) error {
	spec.Pod.Identity = &worker.Identity{}
	return volume.Target{API: c.API, Namespace: c.namespace()}.Mount(ctx, wanted, &spec.Pod)
}

func backupInPodsJob(ctx context.Context, c dataCall, spec *worker.Spec) error {
	if strings.TrimSpace(c.IncludePath) == "" {
		return errs.New(errs.Invalid, "includePath is empty; give the directory to back up")
	}
	spec.Operation = protocol.BackupData
	spec.Data.Path = c.IncludePath
	spec.Exec = &protocol.Exec{}
	for _, at := range c.repositories {
		spec.Exec.Targets = append(spec.Exec.Targets, protocol.ExecTarget{Namespace: c.namespace(), Pod: cmp.Or(at.pod, c.Pod), Container: c.Container})
	}
	err := commands.ResolveExecTargets(ctx, c.Call, spec)
	for i, target := range spec.Exec.Targets {
		spec.Data.Repositories[i].In = &target
		spec.Data.Repositories[i].Host = target.Pod
		spec.Data.Repositories[i].Tag = c.tag()
	}
	return err
}
