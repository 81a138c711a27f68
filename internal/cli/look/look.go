// Package look has the commands that show what backups hold: ls, cat and diff.
package look

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
)

// options are the flags that the three commands share.
type options struct {
	repository, source, blueprint, serviceAccount string
	before                                        cmdline.Time
	narrowing                                     cmdline.Pairs
	allowIncomplete                               bool
	timeout                                       cmdline.Duration
	format                                        cmdline.Format
}

func (o *options) bind(e *env.Env, cmd *cobra.Command) {
	repo.BindFlag(e, cmd, &o.repository, " (default: $RESTIC_REPOSITORY)")
	flags := cmd.Flags()
	flags.StringVar(&o.source, "source", "", "the `SOURCE` that was backed up: [NAMESPACE:]KIND/NAME, or [HOST:]PATH")
	flags.Var(&o.before, "before", "take the latest from before a date, a time, or a duration ago")
	flags.StringVarP(&o.blueprint, "blueprint", "b", "", "take the latest that the Blueprint `NAME` has made")
	flags.Var(&o.narrowing, "option", "take the latest that was made with this option, such as database=shop (repeatable)")
	flags.BoolVar(&o.allowIncomplete, "allow-incomplete", false, "accept an incomplete backup that is named by its id")
	flags.StringVar(&o.serviceAccount, "service-account", "", "in a cluster, run the worker as the service account `NAME` (default: belay)")
	flags.Var(&o.timeout, "timeout", "the time budget (default: 1h for a worker in a cluster, and otherwise none)")
	o.format.Bind(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{backup.Latest}, cobra.ShellCompDirectiveNoFileComp)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return cmdline.RefuseEmpty(cmd, "repository", "source", "blueprint")
	}
}

// ask completes a request with the backups that the ids name, and passes its answer on.
func (o *options) ask(ctx context.Context, e *env.Env, request inside.Request, ids []string, receive inside.Receiver) error {
	if err := e.ResolveMode(); err != nil {
		return err
	}
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(o.timeout), errTimeout)
		defer cancel()
	}
	var source backup.Query
	if e.InCluster() {
		source = repo.ClusterSourceQuery(e, o.source) // which may set the namespace
	}
	repository, err := repo.Choose(ctx, e, o.repository, false)
	if err != nil {
		return err
	}
	repository.ServiceAccount = o.serviceAccount
	if err := repo.ReadDirectly(ctx, e, repository); err != nil {
		return err
	}
	receive = announcing(e, ids, receive)
	if !e.InCluster() {
		return inside.AnswerAhead(ctx, repository.Restic, func(catalogue backup.Catalogue) inside.Request {
			request.Backups = o.queries(repo.LocalSourceQuery(o.source, catalogue), ids)
			return request
		}, receive)
	}
	request.Backups = o.queries(source, ids)
	if repository.Direct == nil {
		return askWorker(ctx, e, repository, o.timeout, request, receive)
	}
	if o.source == "" && len(ids) == 1 && ids[0] == backup.Latest {
		request.Backups[0].Source = "namespace/" + e.Namespace // as for a restore, since the namespace is not enabled
	}
	catalogue, err := repo.ListBackups(ctx, e, repository, true)
	if err != nil {
		return err
	}
	return request.Answer(ctx, repository.Direct, catalogue, receive)
}

// queries returns a query for each id. Only the first has --before, so that diff can compare then with now.
func (o *options) queries(source backup.Query, ids []string) (queries []backup.Query) {
	for _, id := range ids {
		query := backup.Query{ID: id, Blueprint: o.blueprint, Options: o.narrowing, AllowIncomplete: o.allowIncomplete}
		if o.source != "" || id == backup.Latest {
			query.Source, query.Host = source.Source, source.Host
		}
		queries = append(queries, query)
	}
	queries[0].Before = o.before.Time
	return queries
}

// announcing says which backups were chosen, and passes the other messages on.
func announcing(e *env.Env, ids []string, receive inside.Receiver) inside.Receiver {
	return func(message inside.Message) error {
		chosen := message.Chosen
		if chosen == nil || len(ids) == 0 {
			return receive(message)
		}
		if ids[0] == backup.Latest {
			e.Infof("latest is the backup %s of %s from %s.", chosen.ID, chosen.Origin(), chosen.StartTime.Local().Format(time.DateTime))
		}
		if chosen.State == backup.Incomplete {
			e.Infof("Warning: the backup %s is incomplete: %s.", chosen.ID, chosen.Problem)
		}
		ids = ids[1:]
		return nil
	}
}
