package repository

import (
	"errors"
	"strings"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/worker"
)

// The functions that work on a repository as a whole. The controller adds what the installation knows of it.
var (
	forgetBackups = function.Function{
		Name: "ForgetBackups", Optional: []string{"backup", "force", "schedule"}, Weight: function.LightWeight, Maintains: protocol.ForgetExpired, Lock: function.ExclusiveLock,
		Kind: function.Job{
			FromArgs: func(raw function.Args, spec *worker.Spec) error {
				args, err := function.Decode[struct {
					Backup, Schedule string
					Force            bool
				}](raw)
				spec.Maintenance.Schedule, spec.Maintenance.Force = args.Schedule, args.Force
				if args.Backup != "" {
					spec.Operation, spec.From.ID = protocol.ForgetOne, args.Backup
				}
				if err == nil && args.Backup == "" && args.Schedule == "" {
					return errors.New("say what to forget, with the option backup or schedule")
				}
				return err
			},
		},
	}

	pruneRepository = function.Function{
		Name: "PruneRepository", Optional: []string{"host", "tags", "keepLast", "keepHourly", "keepDaily", "keepWeekly", "keepMonthly", "keepYearly"},
		Weight: function.HeavyWeight, Maintains: protocol.Prune, Lock: function.ExclusiveLock,
		Kind: function.Job{
			FromArgs: func(raw function.Args, spec *worker.Spec) error {
				args, err := function.Decode[struct {
					Host, Tags                                                           string
					KeepLast, KeepHourly, KeepDaily, KeepWeekly, KeepMonthly, KeepYearly int
				}](raw)
				policy := retention.Policy{
					Last: args.KeepLast, Hourly: args.KeepHourly, Daily: args.KeepDaily, Weekly: args.KeepWeekly, Monthly: args.KeepMonthly,
					Yearly: args.KeepYearly,
				}
				if err != nil || policy == (retention.Policy{}) {
					return err
				}
				if args.Host == "" {
					return errors.New("the keep options are for snapshots that another program wrote; name their host with the option host")
				}
				adopt := &retention.Adoption{Host: args.Host, Tags: function.Patterns([]string{strings.ReplaceAll(args.Tags, ",", "\n")})}
				spec.Maintenance.Rules = []retention.Rule{{Policy: policy, Adopt: adopt}}
				return nil
			},
		},
	}

	verifyRepository = function.Function{
		Name: "VerifyRepository", Optional: []string{"readData"}, Weight: function.HeavyWeight, Maintains: protocol.Check, Lock: function.PreemptibleLock,
		Kind: function.Job{
			FromArgs: func(raw function.Args, spec *worker.Spec) error {
				args, err := function.Decode[struct{ ReadData bool }](raw)
				spec.Maintenance.ReadAll = args.ReadData
				return err
			},
		},
	}

	readBackup = function.Function{
		Name: "ReadBackup", Weight: function.HeavyWeight,
		Kind: function.Job{
			FromArgs: func(_ function.Args, spec *worker.Spec) error {
				spec.Operation, spec.Drill = protocol.VerifyBackup, true
				return nil
			},
		},
	}
	identifyRepository = function.Function{
		Name: "IdentifyRepository", Required: []string{"round"}, Optional: []string{"mark"}, Weight: function.LightWeight, Maintains: protocol.Identify,
		Kind: function.Job{
			FromArgs: func(raw function.Args, spec *worker.Spec) error {
				args, err := function.Decode[struct{ Round, Mark string }](raw)
				spec.Maintenance.Round, spec.Maintenance.Mark = args.Round, args.Mark
				return err
			},
		},
	}
)
