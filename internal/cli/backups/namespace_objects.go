package backups

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
)

// NewObjectsCommand returns the hidden command that the workers of the Blueprint belay-objects run.
func NewObjectsCommand(e *env.Env) *cobra.Command {
	restore := objects.Restore{Log: e.ErrOut}
	cmd := &cobra.Command{
		Use: "objects save|restore", Hidden: true, ValidArgs: []string{"save", "restore"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			dir := protocol.Dir(os.Getenv(protocol.Variable))
			if dir == "" {
				return cmdline.Usagef("only Belay starts this command; use `belay backup namespace/NAME`")
			}
			var warnings []string
			if err = e.RequireCluster(); err == nil {
				err = e.Connect(cmd.Context())
			}
			if err == nil && args[0] == "save" {
				warnings, err = objects.Save(cmd.Context(), e.API, discovery.NewDiscoveryClient(e.API.Raw), e.Namespace, e.Out)
			} else if err == nil {
				restore.API = e.API
				restore.Namespace = e.Namespace
				err = restore.Run(cmd.Context(), e.In)
				warnings = restore.Notes
				writeOutputs(e, &restore)
			}
			// The error and the warnings reach the phase's status as a transfer.
			_, reportErr := dir.BeginTransfer(protocol.Transfer{Done: true, Cause: true, Error: errs.From(err), Warnings: joinWarnings(warnings)})
			return errors.Join(err, reportErr)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&restore.Stage), "stage", "", "")
	flags.StringSliceVar(&restore.Servers, "servers", nil, "")
	flags.StringVar(&restore.StorageClass, "storage-class", "", "")
	flags.StringVar(&restore.Series, "series", "", "")
	flags.BoolVar(&restore.Wait, "wait", true, "")
	flags.BoolVar(&restore.Overwrite, "overwrite", false, "")
	return cmd
}

// writeOutputs writes the result of a restore of objects as the outputs of the phase.
func writeOutputs(e *env.Env, restore *objects.Restore) {
	const named = 10
	suspended := slices.DeleteFunc(slices.Clone(restore.Created), func(name string) bool {
		return !strings.HasPrefix(name, "Schedule/") && !strings.HasPrefix(name, v1alpha1.KindServer+"/")
	})
	for key, value := range map[string]string{
		follow.OutputCreated:   strconv.Itoa(len(restore.Created)),
		follow.OutputExisting:  objects.Some(restore.Existing, named),
		follow.OutputSuspended: objects.Some(suspended, named),
	} {
		line, _ := protocol.OutputLine(key, value) // the keys are valid
		_, _ = e.Out.Write(line)
	}
}

// joinWarnings makes one warning of many, since status has room for only a few.
func joinWarnings(warnings []string) []string {
	if len(warnings) == 0 {
		return nil
	}
	return []string{strings.Join(warnings, "; ")}
}
