package kando

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
)

const locationUsage = "write push FILE|-, pull FILE|- or delete, with --profile '{{ toJson .Profile }}' and --path PATH"

// location is one command on a Profile's bucket or, for a Blueprint in the Kopia style, on the action's repository.
type location struct {
	reporter
	profile, path string
	// outputName and snapshot are for Blueprints in the Kopia style.
	outputName, snapshot string
	// file is - for a standard stream.
	file    string
	store   *objectstore.Store
	options objectstore.Options
}

func locationCommand() *cobra.Command {
	l := &location{reporter: reporter{dir: protocol.Dir(os.Getenv(protocol.Variable))}}
	command := &cobra.Command{
		Use:   "location (push FILE|- | pull FILE|- | delete)",
		Short: "Write, read or delete an object in a Profile's bucket",
		Example: `  pg_dumpall | gzip | kando location push --profile '{{ toJson .Profile }}' --path shop/dump.gz -
  kando location pull --profile '{{ toJson .Profile }}' --path shop/dump.gz - | gunzip | psql`,
		// Even wrong usage has to reach the agent, which fails the phase.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			wrong := flags.Parse(args)
			if help, _ := flags.GetBool("help"); help {
				return cmd.Help()
			}
			// A reader that leaves, or a log that breaks, is an error to report and no reason to die.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			return l.run(cmd.Context(), flags.Args(), wrong)
		},
	}
	flags := command.Flags()
	flags.SetOutput(io.Discard)
	flags.StringVarP(&l.profile, "profile", "p", "", "the Profile, as JSON")
	flags.StringVarP(&l.path, "path", "s", "", "the object's name below the Profile's prefix")
	flags.StringVarP(&l.outputName, "output-name", "o", "",
		"if the action reads this output, push into its repository and set the output (default "+protocol.DefaultSnapshotOutput+")")
	flags.StringVarP(&l.snapshot, "kopia-snapshot", "k", "", "the output of the push whose data is to be pulled or deleted, in the action's repository")
	return command
}

// run does what the words of the command line say, as one transfer. wrong is the error of parsing the flags.
func (l *location) run(ctx context.Context, words []string, wrong error) error {
	return l.report("kando location", func() error { return l.dispatch(ctx, words, wrong) })
}

func (l *location) dispatch(ctx context.Context, words []string, wrong error) error {
	// The errors quote no argument, since a profile that lost its quotes would be among them.
	if unknown, ok := errors.AsType[*pflag.NotExistError](wrong); ok && unknown.GetSpecifiedShortnames() == "" {
		return errs.New(errs.Invalid, "it has no flag --%.20s; %s", unknown.GetSpecifiedName(), locationUsage)
	}
	var move func(context.Context) error
	var moveSnapshot func(context.Context, protocol.Job) error
	isSnapshot := l.snapshot != ""
	switch {
	case wrong != nil:
	case len(words) == 2 && words[0] == "push":
		move, moveSnapshot = l.push, l.pushSnapshot
		isSnapshot = l.pushesSnapshot()
		l.file = words[1]
	case len(words) == 2 && words[0] == "pull":
		move, moveSnapshot = l.pull, l.pullSnapshot
		l.file = words[1]
	case len(words) == 1 && words[0] == "delete":
		move, moveSnapshot = l.delete, l.deleteSnapshot
	}
	if move == nil {
		return errs.New(errs.Invalid, "wrong usage; %s", locationUsage)
	}
	l.change(func(t *protocol.Transfer) { t.Command += " " + words[0] })
	if isSnapshot {
		job, err := l.repositoryJob()
		if err != nil {
			return err
		}
		ctx, stop := untilStopped(ctx)
		defer stop()
		return moveSnapshot(ctx, job)
	}
	if err := l.open(); err != nil {
		return err
	}
	return move(ctx)
}

func (l *location) open() error {
	text := cmp.Or(l.profile, os.Getenv(protocol.ProfileVariable))
	if text == "" {
		return errs.New(errs.Invalid, "no profile was given; add --profile '{{ toJson .Profile }}'")
	}
	profile, err := objectstore.ParseProfile([]byte(text))
	if err != nil {
		return err
	}
	var spec protocol.Job
	if l.dir != "" {
		spec, _ = l.dir.ReadJob() // a kando that is lent to another container has none
	}
	l.options = spec.StoreOptions(os.Stderr)
	l.store, err = objectstore.Open(profile, l.options)
	return err
}

// staged is what the phase has pushed so far.
func (l *location) staged() (objectstore.Batch, error) {
	if l.dir == "" {
		return nil, nil
	}
	return l.dir.Uploads()
}
