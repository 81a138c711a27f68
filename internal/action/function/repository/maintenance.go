// Package repository is the family of functions that work on a repository as a whole.
package repository

import (
	"context"
	"errors"
	"strings"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/worker"
)

// Functions lists the family.
var Functions = []function.Function{
	maintains(protocol.ForgetExpired, prepareForget, function.Function{
		Name: "ForgetBackups", Optional: []string{"backup", "force", "schedule"}, Weight: function.LightWeight, Lock: function.ExclusiveLock,
	}),
	maintains(protocol.Prune, preparePrune, function.Function{
		Name: "PruneRepository", Optional: []string{"host", "tags", "keepLast", "keepHourly", "keepDaily", "keepWeekly", "keepMonthly", "keepYearly"},
		Weight: function.HeavyWeight, Lock: function.ExclusiveLock,
	}),
	maintains(protocol.Check, prepareCheck, function.Function{
		Name: "VerifyRepository", Optional: []string{"readData"}, Weight: function.HeavyWeight, Lock: function.PreemptibleLock,
	}),
	maintains(protocol.Identify, prepareIdentify, function.Function{
		Name: "IdentifyRepository", Required: []string{"round"}, Optional: []string{"mark"}, Weight: function.LightWeight,
	}),
	maintains(protocol.CopyBackups, prepareCopy, function.Function{Name: "CopyBackups", Optional: []string{"schedule"}, Weight: function.HeavyWeight}),
	maintains(protocol.AddPassword, prepareNothing, function.Function{Name: "AddPassword", Weight: function.LightWeight}),
	maintains(protocol.RemovePassword, prepareNothing, function.Function{Name: "RemovePassword", Weight: function.LightWeight, Lock: function.ExclusiveLock}),
	{Name: "ReadBackup", Weight: function.HeavyWeight, Kind: function.Job{FromArgs: prepareRead}},
	{Name: "FindMoment", Required: []string{"at"}, Weight: function.LightWeight, Kind: function.Job{FromArgs: function.Prepares(prepareMoment)}},
	{Name: "LookInside", Weight: function.LightWeight, Mode: function.Cluster, Kind: function.Job{FromArgs: prepareLook}},
}

// maintains completes a function whose job gets what the installation knows of the repository. prepare may choose another operation.
func maintains[T any](operation protocol.Operation, prepare func(T, *worker.Spec) error, f function.Function) function.Function {
	f.Maintains = operation
	f.Kind = function.Job{
		FromArgs: function.Prepares(func(args T, spec *worker.Spec) error {
			spec.Operation = operation
			return prepare(args, spec)
		}),
		FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
			return call.Repositories.CompleteJob(ctx, call.Set.Namespace, call.Status, &spec.Job)
		},
	}
	return f
}

type forgetArgs struct {
	Backup, Schedule string
	Force            bool
}

func prepareForget(args forgetArgs, spec *worker.Spec) error {
	if args.Backup == "" && args.Schedule == "" {
		return errors.New("say what to forget, with the option backup or schedule")
	}
	spec.Maintenance.Schedule, spec.Maintenance.Force = args.Schedule, args.Force
	if args.Backup != "" {
		spec.Operation, spec.From.ID = protocol.ForgetOne, args.Backup
	}
	return nil
}

type pruneArgs struct {
	Host, Tags                                                           string
	KeepLast, KeepHourly, KeepDaily, KeepWeekly, KeepMonthly, KeepYearly int
}

func preparePrune(args pruneArgs, spec *worker.Spec) error {
	policy := retention.Policy{
		Last: args.KeepLast, Hourly: args.KeepHourly, Daily: args.KeepDaily, Weekly: args.KeepWeekly, Monthly: args.KeepMonthly, Yearly: args.KeepYearly,
	}
	if policy == (retention.Policy{}) {
		return nil
	}
	if args.Host == "" {
		return errors.New("the keep options are for snapshots that another program wrote; name their host with the option host")
	}
	adopt := &retention.Adoption{Host: args.Host, Tags: function.Patterns([]string{strings.ReplaceAll(args.Tags, ",", "\n")})}
	spec.Maintenance.Rules = []retention.Rule{{Policy: policy, Adopt: adopt}}
	return nil
}

func prepareCheck(args struct{ ReadData bool }, spec *worker.Spec) error {
	spec.Maintenance.ReadAll = args.ReadData
	return nil
}

func prepareIdentify(args struct{ Round, Mark string }, spec *worker.Spec) error {
	spec.Maintenance.Round, spec.Maintenance.Mark = args.Round, args.Mark
	return nil
}

func prepareCopy(args struct{ Schedule string }, spec *worker.Spec) error {
	spec.Maintenance.Schedule = args.Schedule
	return nil
}

func prepareNothing(struct{}, *worker.Spec) error { return nil }

func prepareRead(_ function.Args, spec *worker.Spec) error {
	spec.Operation, spec.Drill = protocol.VerifyBackup, true
	return nil
}

func prepareLook(_ function.Args, spec *worker.Spec) error {
	spec.Operation = protocol.Look
	return nil
}

func prepareMoment(args struct{ At string }, spec *worker.Spec) error {
	spec.Operation, spec.At = protocol.FindMoment, args.At
	return nil
}
