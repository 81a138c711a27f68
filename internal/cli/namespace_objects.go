package cli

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
)

// These are the keys of the outputs of a restore of objects.
const (
	outputCreated   = "created"
	outputExisting  = "existing"
	outputSuspended = "suspended"
)

// newObjectsCommand returns the hidden command that the workers of the Blueprint belay-objects run.
func (a *app) newObjectsCommand() *cobra.Command {
	restore := objects.Restore{Log: a.errOut}
	cmd := &cobra.Command{
		Use: "objects save|restore", Hidden: true, ValidArgs: []string{"save", "restore"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			dir := protocol.Dir(os.Getenv(protocol.Variable))
			if dir == "" {
				return usagef("only Belay starts this command; use `belay backup namespace/NAME`")
			}
			var warnings []string
			if err = a.requireCluster(); err == nil {
				err = a.connect(cmd.Context())
			}
			if err == nil && args[0] == "save" {
				warnings, err = objects.Save(cmd.Context(), a.api, discovery.NewDiscoveryClient(a.api.raw), a.namespace, a.out)
			} else if err == nil {
				restore.API = a.api
				restore.Namespace = a.namespace
				err = restore.Run(cmd.Context(), a.in)
				warnings = restore.Notes
				a.writeOutputs(&restore)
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
func (a *app) writeOutputs(restore *objects.Restore) {
	const named = 10
	suspended := slices.DeleteFunc(slices.Clone(restore.Created), func(name string) bool {
		return !strings.HasPrefix(name, "Schedule/") && !strings.HasPrefix(name, v1alpha1.KindServer+"/")
	})
	for key, value := range map[string]string{
		outputCreated:   strconv.Itoa(len(restore.Created)),
		outputExisting:  objects.Some(restore.Existing, named),
		outputSuspended: objects.Some(suspended, named),
	} {
		line, _ := protocol.OutputLine(key, value) // the keys are valid
		_, _ = a.out.Write(line)
	}
}

func (a *app) printObjectsRestored(output map[string]string) {
	if created := output[outputCreated]; created != "0" {
		a.printf("Objects created: %s.", created)
	}
	if existing := output[outputExisting]; existing != "" {
		a.printf("Skipped, as they exist: %s.", existing)
	}
	if suspended := output[outputSuspended]; suspended != "" {
		a.printf("Suspended until you set suspend to false: %s.", suspended)
	}
}

// joinWarnings makes one warning of many, since status has room for only a few.
func joinWarnings(warnings []string) []string {
	if len(warnings) == 0 {
		return nil
	}
	return []string{strings.Join(warnings, "; ")}
}
