// Package cli is the belay command, one subcommand to a file.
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
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/version"
)

// These are the exit statuses.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitIncomplete = 3
)

// app is the environment of a command: its streams, the global flags, and the connection to a cluster or to the standalone daemon.
type app struct {
	in          *os.File
	out, errOut io.Writer
	// rawErrOut is standard error with escapes allowed. It is for progress bars, and for a password command that asks its user.
	rawErrOut io.Writer

	local                   bool
	kubeconfig, kubeContext string
	namespace               string
	namespaceFlag           *pflag.Flag

	// resolved means that the kubeconfig has been looked for. If no cluster was found, the command works standalone.
	resolved bool
	cluster  *rest.Config
	home     standalone.Home
	session  *standalone.Session
	api      *connection
}

// usageError is a mistake in the command line.
type usageError struct{ error }

// asUsageError marks an error as a mistake in the command line.
func asUsageError(err error) error { return usageError{err} }

// isUsageError reports whether an error is a mistake in the command line.
func isUsageError(err error) bool {
	_, found := errors.AsType[usageError](err)
	return found
}

// usagef returns an error that reports a mistake in the command line.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs belay and returns its exit status.
func Main(args []string, in *os.File, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	a := &app{in: in, out: escapeOnTerminal(out), errOut: escapeOnTerminal(errOut), rawErrOut: errOut}
	defer a.close()

	root := a.newRootCommand()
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
	if isUsageError(err) || !reached {
		fmt.Fprintf(a.errOut, "belay: %s\nSee '%s --help'.\n", strings.TrimSpace(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(a.errOut, "belay:", printable(strings.TrimSpace(line)))
	}
	if errs.Is(err, errs.Incomplete) {
		return exitIncomplete
	}
	return exitFailure
}

// Commands returns the whole command tree, from which the reference is generated.
func Commands() *cobra.Command { return (&app{}).newRootCommand() }

// newRootCommand assembles the command tree, and binds the global flags to the environment.
func (a *app) newRootCommand() *cobra.Command {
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
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	root.PersistentFlags().BoolVar(&a.local, "local", false, "work on this machine, with state in $BELAY_HOME")
	root.PersistentFlags().StringVarP(&a.namespace, "namespace", "n", "default", "the namespace of objects; in a cluster, the default is the context's")
	a.namespaceFlag = root.PersistentFlags().Lookup("namespace")
	root.PersistentFlags().StringVar(&a.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default: as for kubectl)")
	root.PersistentFlags().StringVar(&a.kubeContext, "context", "", "the `NAME` of the kubeconfig's context")
	root.MarkFlagsMutuallyExclusive("local", "kubeconfig")
	root.MarkFlagsMutuallyExclusive("local", "context")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Data", []*cobra.Command{a.newBackupCommand(), a.newBackupsCommand(), a.newRestoreCommand(), a.newDrillCommand(), a.newRepositoryCommand(), a.newProfileCommand()}},
		{"Maintenance", []*cobra.Command{a.newRetentionCommand(), a.newForgetCommand(), a.newPruneCommand(), a.newCheckCommand()}},
		{"Runs", []*cobra.Command{a.newRunCommand(), a.newWaitCommand(), a.newLogsCommand(), a.newInterruptCommand(), a.newRetryCommand(), a.newReleaseCommand()}},
		{"Overview", []*cobra.Command{a.newStatusCommand(), a.newExplainCommand(), a.newDashboardCommand()}},
		{"Objects", []*cobra.Command{a.newApplyCommand(), a.newGetCommand(), a.newDeleteCommand(), a.newValidateCommand(), a.newImportCommand()}},
		{"Modules", []*cobra.Command{a.newHistoryCommand(), a.newRollbackCommand()}},
		{"Cloud", []*cobra.Command{a.newServerCommand()}},
		{"Cluster", []*cobra.Command{a.newInstallCommand(), a.newEnableCommand(), a.newUninstallCommand()}},
		{"Daemon", []*cobra.Command{a.newServeCommand(), a.newKubeconfigCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.newVersionCommand(), a.newObjectsCommand())
	return root
}

// showHelp prints a command's help. As the RunE of a group of commands, it makes cobra refuse an unknown subcommand.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// close ends the session with the standalone daemon, if there is one.
func (a *app) close() {
	if a.session != nil {
		a.session.Close()
	}
}
