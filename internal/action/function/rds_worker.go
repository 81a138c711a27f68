package function

import (
	"cmp"
	"context"
	"maps"
	"path"
	"reflect"
	"strconv"
	"strings"

	"belay.dev/belay/api/v1alpha1"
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

// The keys of the stored state that tells the worker where to log in.
const (
	hostKey = "host"
	portKey = "port"
	userKey = "user"
)

func (f rdsFacts) startSubJob(subJob string, from, to int32) (rules.Move, error) {
	login := map[string]string{hostKey: f.Database.Host, portKey: strconv.Itoa(int(f.Database.Settings.Port))}
	if f.args.Username == "" {
		login[userKey] = f.Database.User
	}
	f.aws.Settle()
	f.aws.Shown = rules.Move{}
	store := f.Store(login)
	start := f.StartSubJob(v1alpha1.Turn{Name: subJob, From: from, To: to})
	return rules.Move{Note: func() {
		store.Note()
		start.Note()
	}}, nil
}

// dumpName has the form of Kanister's.
func dumpName(call Call) string { return "backup-" + call.ID + ".tar.gz" }

// dumpJob builds the job that dumps a database, or loads a dump.
var dumpJob = Job{FromArgs: prepareDump, FromCall: completeDump}

func prepareDump(raw Args, spec *worker.Spec) error {
	args, err := decode[rdsArgs](raw)
	if err != nil {
		return err
	}
	spec.Operation = protocol.RunCommand
	spec.Pod.Image = cmp.Or(args.Image, postgresToolsImage)
	spec.Pod.Namespace = args.Namespace
	return preparePod(raw, &spec.Pod)
}

func completeDump(_ context.Context, call Call, spec *worker.Spec) error {
	args, err := parseRDSArgs(call.Args)
	if err != nil {
		return err
	}
	subJob, name := loadSubJob, args.BackupID
	if call.Phase.CurrentTurn().Name == dumpSubJob {
		subJob = dumpSubJob
		name = dumpName(call)
	}
	spec.Command = []string{"kando", "rds", subJob}
	maps.Copy(spec.Env, map[string]string{
		"PGHOST": call.Stored(hostKey), "PGPORT": call.Stored(portKey), "PGUSER": cmp.Or(args.Username, call.Stored(userKey)),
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
