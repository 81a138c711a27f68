package amazon

import (
	"cmp"
	"context"
	"maps"
	"path"
	"reflect"
	"strconv"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

const postgresToolsImage = "ghcr.io/kanisterio/postgres-kanister-tools:0.116.0"

// The names of the sub-jobs.
const (
	dumpSubJob = "dump"
	loadSubJob = "load"
)

// The stored state that tells the worker where to log in.
const (
	loginHost function.Text = "host"
	loginPort function.Text = "port"
	loginUser function.Text = "user"
)

func (f rdsFacts) startSubJob(subJob string, from, to int32) (rules.Move, error) {
	moves := []rules.Move{loginHost.Set(f.Call, f.Database.Host), loginPort.Set(f.Call, strconv.Itoa(int(f.Database.Settings.Port)))}
	if f.args.Username == "" {
		moves = append(moves, loginUser.Set(f.Call, f.Database.User))
	}
	f.aws.Settle()
	f.aws.Shown = rules.Move{}
	return rules.Together(append(moves, f.StartSubJob(v1alpha1.SubJob{Name: subJob, From: from, To: to}))...), nil
}

// dumpName has the form of Kanister's.
func dumpName(call function.Call) string { return "backup-" + call.ID + ".tar.gz" }

// dumpJob builds the job that dumps a database, or loads a dump.
var dumpJob = function.Job{FromArgs: function.Prepares(prepareDump), FromCall: completeDump}

func prepareDump(args rdsArgs, spec *worker.Spec) error {
	spec.Operation = protocol.RunCommand
	spec.Pod.Image = cmp.Or(args.Image, postgresToolsImage)
	spec.Pod.Namespace = args.Namespace
	return nil
}

func completeDump(_ context.Context, call function.Call, spec *worker.Spec) error {
	args, err := parseRDSArgs(call.Args)
	if err != nil {
		return err
	}
	subJob, name := loadSubJob, args.BackupID
	if call.Phase.CurrentSubJob().Name == dumpSubJob {
		subJob = dumpSubJob
		name = dumpName(call)
	}
	spec.Command = []string{"kando", "rds", subJob}
	maps.Copy(spec.Env, map[string]string{
		"PGHOST": loginHost.Get(call), "PGPORT": loginPort.Get(call), "PGUSER": cmp.Or(args.Username, loginUser.Get(call)),
		protocol.ProfileVariable: call.Profile.JSON(), "DUMP_PATH": path.Join(args.BackupArtifactPrefix, name),
		"DUMP_DATABASES": strings.Join(args.Databases, "\n"), "OPTIONS": "{}",
	})
	if args.Password != "" {
		spec.Env["PGPASSWORD"] = args.Password
		spec.Secrets = append(spec.Secrets, args.Password)
	}
	if reflect.ValueOf(spec.Tracker).IsZero() {
		spec.Tracker.Pattern = `^\[(?P<percent>\d+)%\] `
	}
	return nil
}
