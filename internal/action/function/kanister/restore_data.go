package kanister

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

const (
	verifySubJob = "verify"
	// verifiedAt is the percentage at which all of several snapshots have been read back.
	verifiedAt = 40
)

var restoreData = dataFunction{
	Function: function.Function{
		Name: "RestoreData", Required: []string{"namespace", "backupArtifactPrefix"},
		Optional: []string{commands.ImageArg, "pod", "volumes", "backupIdentifier", "backupTag", "restorePath", "backupPath"},
		Weight:   function.HeavyWeight, ReadsWorkload: true,
	},
	repositories: func(c dataCall) ([]dataRepository, error) {
		if (c.Pod == "") == (len(c.Volumes) == 0) {
			return nil, errs.New(errs.Invalid, "give either pod, whose PVCs are restored, or volumes")
		}
		return c.repositoryByIDOrTag()
	},
	next: nextRestore, buildJob: restoreJob,
}.function()

var restoreDataAll = dataFunction{
	Function: function.Function{
		Name: "RestoreDataAll", Required: []string{"namespace", "backupArtifactPrefix", "backupInfo"},
		Optional: []string{commands.ImageArg, "pods", "restorePath"}, Weight: function.HeavyWeight, ReadsWorkload: true,
	},
	repositories: func(c dataCall) ([]dataRepository, error) {
		pods, err := c.pods()
		if err != nil {
			return nil, err
		}
		return c.repositoriesInInfo(pods)
	},
	next: nextRestore, buildJob: restoreJob,
}.function()

func restoreSubJob(index int) string { return fmt.Sprint("restore-", index) }

// nextRestore reads every snapshot back before it writes any. Each pod's PVCs take a worker, as they may be on different nodes.
func nextRestore(c dataCall) (rules.Move, error) {
	for i := range c.repositories {
		if _, err := c.mounting(i); err != nil {
			return rules.Move{}, err
		}
	}
	from, count := openShare, len(c.repositories)
	if count > 1 {
		from = verifiedAt
		if !c.SubJobDone(verifySubJob) {
			return c.StartSubJob(v1alpha1.SubJob{Name: verifySubJob, From: openShare, To: verifiedAt, Repositories: c.mainJob().Repositories}), nil
		}
	}
	for i := range c.repositories {
		if !c.SubJobDone(restoreSubJob(i)) {
			return c.StartSubJob(v1alpha1.SubJob{
				Name: restoreSubJob(i), From: int32(from + (100-from)*i/count), To: int32(from + (100-from)*(i+1)/count), Repositories: []string{c.id(i)},
			}), nil
		}
		stray := c.outputs(restoreSubJob(i), 0)["stray"]
		if move, due := c.Warn(fmt.Sprintf("files that are on no volume, such as %s, were not restored", stray)); due && stray != "" {
			return move, nil
		}
	}
	return c.Finish(nil), nil
}

func (c dataCall) mounting(index int) (volume.Mounting, error) {
	if len(c.Volumes) > 0 {
		return volume.Mounting{Paths: c.Volumes}, nil
	}
	pod := cmp.Or(c.repositories[index].pod, c.Pod)
	if len(c.PVCMounts[pod]) == 0 {
		return volume.Mounting{}, errs.New(errs.NoMatch,
			"when the action began, its target had no running pod %s with a PVC; start that first, or give RestoreData the PVCs as volumes", pod)
	}
	return volume.Mounting{Paths: c.PVCMounts[pod], AsInPod: true}, nil
}

func restoreJob(ctx context.Context, c dataCall, spec *worker.Spec) error {
	name := c.Phase.CurrentSubJob().Name
	if name == verifySubJob {
		spec.Operation = protocol.VerifyData
		return nil
	}
	subJobs := make([]string, len(c.repositories))
	for i := range subJobs {
		subJobs[i] = restoreSubJob(i)
	}
	i := slices.Index(subJobs, name)
	wanted, err := c.mounting(i)
	if err != nil {
		return err
	}
	spec.Operation = protocol.RestoreData
	spec.Data = protocol.Data{
		Repositories: spec.Data.Repositories[i : i+1], Path: path.Join("/", c.BackupPath), Target: path.Join("/", c.RestorePath),
		Verified: c.SubJobDone(verifySubJob),
	}
	err = c.mount(ctx, wanted, spec)
	for _, mount := range spec.Pod.Mounts {
		spec.Data.Volumes = append(spec.Data.Volumes, mount.Path)
	}
	return err
}
