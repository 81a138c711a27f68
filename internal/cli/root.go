// Package cli assembles the belay command from the command groups below it, and turns an error into an exit status.
// The groups are backups, restore, look, stores, modules, servers, runs, resources, view and admin.
// They share cmdline, env, await, repo, manifest, follow and submit, each of which imports only those named before it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/cli/admin"
	"belay.dev/belay/internal/cli/backups"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/look"
	"belay.dev/belay/internal/cli/modules"
	"belay.dev/belay/internal/cli/resources"
	"belay.dev/belay/internal/cli/restore"
	"belay.dev/belay/internal/cli/runs"
	"belay.dev/belay/internal/cli/servers"
	"belay.dev/belay/internal/cli/stores"
	"belay.dev/belay/internal/cli/view"
)

// These are the exit statuses.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitIncomplete = 3
)

// Main runs belay and returns its exit status.
func Main(args []string, in *os.File, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	e := &env.Env{In: in, Out: env.EscapeOnTerminal(out), ErrOut: env.EscapeOnTerminal(errOut), RawErrOut: errOut}
	defer e.Close()

	root := newRootCommand(e)
	reached := false
	// Whatever fails before a subcommand's own code is reached is a usage error.
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		reached = err == nil
		if cmd.Name() != "serve" {
			ctrllog.SetLogger(logr.Discard())
			klog.SetLogger(logr.Discard())
		}
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if cmdline.IsUsageError(err) || !reached {
		fmt.Fprintf(e.ErrOut, "belay: %s\nSee '%s --help'.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(e.ErrOut, "belay:", env.Printable(strings.TrimSpace(line)))
	}
	if format := cmd.Flags().Lookup("output"); format != nil && format.Value.String() == "json" {
		e.PrintFailure(errs.From(err))
	}
	if errs.Is(err, errs.Incomplete) {
		return exitIncomplete
	}
	return exitFailure
}

// Commands returns the whole command tree, from which the reference is generated.
func Commands() *cobra.Command { return newRootCommand(&env.Env{}) }

// newRootCommand assembles the command tree, and binds the global flags to the environment.
func newRootCommand(e *env.Env) *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Install applications, and back up and restore their data, with live progress and a deadline",
		Long: `Belay installs applications in a Kubernetes cluster, and backs up and restores data with
restic, there or, with --local, on this machine. You can see how far along it is, it ends
by its deadline, it survives its own crash, and it never calls a bad backup good.

Exit status: 0 success, 1 failure, 2 wrong usage, 3 incomplete backup.`,
		Example: `  belay backup statefulset/pg -n shop --repository main --blueprint postgres
  belay restore latest --source statefulset/pg -n shop --repository main

  export RESTIC_PASSWORD_FILE=~/.backup-password
  belay --local backup ~/photos --repository /mnt/backup
  belay --local backups --repository /mnt/backup
  belay --local restore latest --source ~/photos --repository /mnt/backup --to ./out`,
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	if filepath.Base(os.Args[0]) == "kubectl-belay" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl belay"}
	}
	root.SetIn(e.In)
	root.SetOut(e.Out)
	root.SetErr(e.ErrOut)
	root.PersistentFlags().BoolVar(&e.Local, "local", false, "work on this machine, with state in $BELAY_HOME")
	root.PersistentFlags().StringVarP(&e.Namespace, "namespace", "n", "default", "the namespace of objects; in a cluster, the default is the context's")
	e.NamespaceFlag = root.PersistentFlags().Lookup("namespace")
	root.PersistentFlags().StringVar(&e.Kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default: as for kubectl)")
	root.PersistentFlags().StringVar(&e.KubeContext, "context", "", "the `NAME` of the kubeconfig's context")
	root.MarkFlagsMutuallyExclusive("local", "kubeconfig")
	root.MarkFlagsMutuallyExclusive("local", "context")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Data", []*cobra.Command{
			backups.NewBackupCommand(e), backups.NewBackupsCommand(e), restore.NewRestoreCommand(e), backups.NewCopyCommand(e),
			restore.NewDrillCommand(e), stores.NewRepositoryCommand(e), stores.NewProfileCommand(e),
		}},
		{"Inside a backup", []*cobra.Command{look.NewLsCommand(e), look.NewCatCommand(e), look.NewDiffCommand(e)}},
		{"Maintenance", []*cobra.Command{backups.NewRetentionCommand(e), backups.NewForgetCommand(e), backups.NewPruneCommand(e), backups.NewCheckCommand(e)}},
		{"Runs", []*cobra.Command{
			runs.NewRunCommand(e), runs.NewWaitCommand(e), runs.NewLogsCommand(e),
			runs.NewInterruptCommand(e), runs.NewRetryCommand(e), runs.NewReleaseCommand(e),
		}},
		{"Overview", []*cobra.Command{view.NewStatusCommand(e), view.NewExplainCommand(e), view.NewDashboardCommand(e)}},
		{"Objects", []*cobra.Command{
			resources.NewApplyCommand(e), resources.NewGetCommand(e), resources.NewDeleteCommand(e),
			resources.NewValidateCommand(e), resources.NewImportCommand(e),
		}},
		{"Modules", []*cobra.Command{modules.NewHistoryCommand(e), modules.NewRollbackCommand(e)}},
		{"Cloud", []*cobra.Command{servers.NewServerCommand(e)}},
		{"Cluster", []*cobra.Command{
			admin.NewInstallCommand(e), admin.NewProtectCommand(e), restore.NewRecoverCommand(e), admin.NewEnableCommand(e), admin.NewUninstallCommand(e),
		}},
		{"Daemon", []*cobra.Command{admin.NewServeCommand(e), admin.NewKubeconfigCommand(e)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(admin.NewVersionCommand(e), backups.NewObjectsCommand(e), restore.NewProbeCommand())
	return root
}
