package cli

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
	"belay.dev/belay/internal/release"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

func (a *app) newHistoryCommand() *cobra.Command {
	var format formatFlag
	cmd := &cobra.Command{
		Use:   "history module/NAME",
		Short: "List a Module's revisions, with their backups",
		Long: `List a Module's revisions, oldest first. A revision's backup holds the data as that revision
left it, and is what 'belay rollback --with-data' to it restores.`,
		Example: "  belay history module/shop -n shop",
		Args:    oneObject, ValidArgsFunction: a.completeNames("module", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			module, past, err := a.moduleHistory(cmd.Context(), args)
			if err != nil {
				return err
			}
			states := overview.States(cmd.Context(), a.api, module, time.Now())
			for _, revision := range past {
				for i := range revision.Backups {
					revision.Backups[i].State = string(states[revision.Backups[i].ID])
				}
			}
			switch {
			case format.structured():
				return printAs(a, format, past)
			case len(past) == 0:
				a.infof("The Module %s has no revision yet; `%s` says why.", module.Name, a.suggestion("status"))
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
				rows = append(rows, []string{fmt.Sprint(r.Revision), r.Time.Local().Format(time.DateTime), r.Status, r.Version, id, asOf, protocol.Printable(r.Description, 80)})
			}
			return a.printTable(rows)
		},
	}
	format.bind(cmd)
	return cmd
}

// moduleHistory returns the Module that the arguments name, and its revisions. A bare name means a Module.
func (a *app) moduleHistory(ctx context.Context, args []string) (*v1alpha1.Module, []release.PastRevision, error) {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{kindModule, args[0]}
	}
	module, err := a.moduleFromArgs(ctx, args)
	if err != nil {
		return nil, nil, err
	} else if module == nil {
		return nil, nil, usagef("this works on a Module; name one as module/NAME, also where a Stack keeps it")
	}
	core, err := corev1client.NewForConfig(a.api.config)
	if err != nil {
		return nil, nil, err
	}
	past, err := release.Past(ctx, core.Secrets(module.Namespace), module)
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; revisions are Secrets, so this takes the role edit", err)
	}
	return module, past, err
}
