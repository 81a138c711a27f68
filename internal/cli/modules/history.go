package modules

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/release"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// NewHistoryCommand returns `belay history`.
func NewHistoryCommand(e *env.Env) *cobra.Command {
	var format cmdline.Format
	cmd := &cobra.Command{
		Use:   "history module/NAME",
		Short: "List a Module's revisions, with their backups",
		Long: `List a Module's revisions, oldest first. A revision's backup holds the data as that revision
left it, and is what 'belay rollback --with-data' to it restores.`,
		Example: "  belay history module/shop -n shop",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteNames("module", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			module, past, err := moduleHistory(cmd.Context(), e, args)
			if err != nil {
				return err
			}
			states := overview.States(cmd.Context(), e.API, module, time.Now())
			for _, revision := range past {
				for i := range revision.Backups {
					revision.Backups[i].State = string(states[revision.Backups[i].ID])
				}
			}
			switch {
			case format.Structured():
				return env.PrintAs(e, format, past)
			case len(past) == 0:
				e.Infof("The Module %s has no revision yet; `%s` says why.", module.Name, e.Suggestion("status"))
				return nil
			}
			rows := [][]string{{"REVISION", "TIME", "STATUS", "VERSION", "BACKUP", "DATA AS OF", "DESCRIPTION"}}
			for _, r := range past {
				var id, asOf string
				if len(r.Backups) > 0 {
					last := r.Backups[len(r.Backups)-1]
					id = fmt.Sprintf("%s (%s)", last.ID, last.Purpose)
					asOf = last.Time.Local().Format(time.DateTime)
					if last.State != "" && last.State != string(backup.Good) {
						id = fmt.Sprintf("%s (%s, %s)", last.ID, last.Purpose, last.State)
					}
				}
				rows = append(rows, []string{
					fmt.Sprint(r.Revision), r.Time.Local().Format(time.DateTime), r.Status, r.Version, id, asOf, protocol.Printable(r.Description, 80),
				})
			}
			return e.PrintTable(rows)
		},
	}
	format.Bind(cmd)
	return cmd
}

// moduleHistory returns the Module that the arguments name, and its revisions. A bare name means a Module.
func moduleHistory(ctx context.Context, e *env.Env, args []string) (*v1alpha1.Module, []release.PastRevision, error) {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{cmdline.KindModule, args[0]}
	}
	named, err := cmdline.ParseName(args)
	if err != nil {
		return nil, nil, err
	}
	if named.Kind.Kind != cmdline.KindModule {
		return nil, nil, cmdline.Usagef("this works on a Module; name one as module/NAME, also where a Stack keeps it")
	}
	module := &v1alpha1.Module{}
	if err := e.Get(ctx, named.Name, module); err != nil {
		return nil, nil, err
	}
	core, err := corev1client.NewForConfig(e.API.Config)
	if err != nil {
		return nil, nil, err
	}
	past, err := release.Past(ctx, core.Secrets(module.Namespace), module)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; revisions are Secrets, so this takes the role edit", err)
	}
	return module, past, err
}
