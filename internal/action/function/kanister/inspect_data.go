package kanister

import (
	"cmp"
	"context"
	"strconv"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

var backupDataStats = dataFunction{
	Function: function.Function{
		Name:              "BackupDataStats",
		Required:          []string{"namespace", "backupArtifactPrefix", "backupID"},
		Optional:          []string{commands.ImageArg, "statsMode"},
		ReportsFirstWrite: true,
	},
	repositories: dataCall.repositoryByIDOrTag,
	buildJob: func(_ context.Context, c dataCall, spec *worker.Spec) error {
		spec.Operation = protocol.MeasureData
		spec.Data.Mode = c.statsMode()
		return nil
	},
	next: runThenFinish(func(c dataCall) map[string]string {
		return function.Overlay(c.outputs(mainSubJob, 0), map[string]string{"mode": c.statsMode()})
	}),
}.function()

func (c dataCall) statsMode() string { return cmp.Or(c.StatsMode, "restore-size") }

var checkRepository = dataFunction{
	Function: function.Function{Name: "CheckRepository", Required: []string{"backupArtifactPrefix"}, Optional: []string{commands.ImageArg}, ReportsFirstWrite: true},
	probes:   true,
	next: func(c dataCall) (rules.Move, error) {
		wrong := c.outputs(c.opening(), 0)["reason"] == string(errs.WrongPassword)
		return c.Finish(map[string]string{
			"passwordIncorrect": strconv.FormatBool(wrong), "repoUnavailable": strconv.FormatBool(c.id(0) == "" && !wrong), "version": dataVersion,
		}), nil
	},
}.function()
