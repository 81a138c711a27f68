package kanister

import (
	"context"
	"fmt"
	"strconv"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

var deleteData = dataFunction{
	Function: function.Function{
		Name:              "DeleteData",
		Required:          []string{"namespace", "backupArtifactPrefix"},
		Optional:          []string{commands.ImageArg, "backupID", "backupTag", "reclaimSpace"},
		ReportsFirstWrite: true,
	},
	repositories: dataCall.repositoryByIDOrTag, next: nextDelete, buildJob: deleteJob,
}.function()

var deleteDataAll = dataFunction{
	Function: function.Function{
		Name:              "DeleteDataAll",
		Required:          []string{"namespace", "backupArtifactPrefix", "backupInfo"},
		Optional:          []string{commands.ImageArg, "reclaimSpace"},
		ReportsFirstWrite: true,
	},
	repositories: func(c dataCall) ([]dataRepository, error) { return c.repositoriesInInfo(nil) },
	next:         nextDelete, buildJob: deleteJob,
}.function()

func nextDelete(c dataCall) (rules.Move, error) {
	if c.repositories[0].snapshot == restic.Latest {
		return rules.Move{}, errs.New(errs.Invalid, "a repeat would delete another snapshot than %q means now; give the backup's id", restic.Latest)
	}
	if subJob := c.mainJob(); !c.SubJobDone(mainSubJob) {
		subJob.Exclusive = true
		return c.StartSubJob(subJob), nil
	}
	var freed int64
	for i := range c.repositories {
		own, _ := strconv.ParseInt(c.outputs(mainSubJob, i)["freed"], 10, 64) // there is none without a prune
		freed += own
	}
	return c.Finish(map[string]string{"spaceFreed": fmt.Sprintf("%d B", freed)}), nil
}

func deleteJob(_ context.Context, c dataCall, spec *worker.Spec) (err error) {
	spec.Operation = protocol.DeleteData
	spec.Data.Prune, err = function.ParseSwitch("reclaimSpace", c.ReclaimSpace, false)
	return err
}
