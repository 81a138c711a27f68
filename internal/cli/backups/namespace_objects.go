package backups

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
)

// NewObjectsCommand returns the hidden command that the workers of the Blueprint belay-objects run.
func NewObjectsCommand(e *env.Env) *cobra.Command {
	var request string
	var excludeKinds []string
	cmd := &cobra.Command{
		Use: "objects save|restore", Hidden: true, ValidArgs: []string{"save", "restore"}, Args: cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, dir := cmd.Context(), protocol.Dir(os.Getenv(protocol.Variable))
			if dir == "" {
				return cmdline.Usagef("only Belay starts this command; use `belay backup namespace/NAME`")
			}
			// The error and the warnings reach the phase's status as a transfer.
			report, err := dir.BeginTransfer(protocol.Transfer{})
			if err != nil {
				return err
			}
			var warnings []string
			if err = e.RequireCluster(); err == nil {
				err = e.Connect(ctx)
			}
			switch {
			case err != nil:
			case args[0] == "save":
				saving := objects.Backup{API: e.API, Discovery: discovery.NewDiscoveryClient(e.API.Raw), Namespace: e.Namespace, ExcludeKinds: excludeKinds}
				err = saving.Save(ctx, e.Out)
				warnings = saving.Warnings
			default:
				warnings, err = restoreObjects(ctx, e, request, func(cause string) { _ = report(protocol.Transfer{Blocked: cause}) })
			}
			reportErr := report(protocol.Transfer{Done: true, Cause: true, Error: errs.From(err), Warnings: warnings})
			if errs.Is(err, errs.Incomplete) {
				return reportErr // The stream is stored, and the transfer's error keeps the backup from being recorded as good.
			}
			return errors.Join(err, reportErr)
		},
	}
	cmd.Flags().StringVar(&request, "request", "", "")
	cmd.Flags().StringSliceVar(&excludeKinds, "exclude-kinds", nil, "")
	return cmd
}

func restoreObjects(ctx context.Context, e *env.Env, encoded string, blocked func(string)) (warnings []string, _ error) {
	var request objects.Request
	if err := json.Unmarshal([]byte(encoded), &request); err != nil {
		return nil, err
	}
	set, err := objects.Read(e.In, request)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	restore := objects.NewRestore(set, e.API)
	restore.Log, restore.Blocked = e.ErrOut, blocked
	if restore.Core, err = corev1client.NewForConfig(e.Cluster); err != nil {
		return nil, err
	}
	err = restore.Run(ctx)
	writeOutputs(e, restore)
	return restore.Warnings, err
}

// writeOutputs writes the result of a restore of objects as the outputs of the phase.
func writeOutputs(e *env.Env, restore *objects.Restore) {
	const named, mostLeft = 10, 100
	suspended := slices.DeleteFunc(slices.Clone(restore.Created), func(name string) bool {
		return !strings.HasPrefix(name, "Schedule/") && !strings.HasPrefix(name, v1alpha1.KindServer+"/")
	})
	some := func(names []string) string { return objects.Some(slices.Sorted(slices.Values(names)), named) }
	for key, value := range map[string]string{
		objects.OutputCreated:   strconv.Itoa(len(restore.Created)),
		objects.OutputReplaced:  some(restore.Replaced),
		objects.OutputExisting:  some(restore.Existing),
		objects.OutputSuspended: some(suspended),
		objects.OutputLeft:      objects.Some(restore.Left(), mostLeft),
	} {
		line, _ := protocol.OutputLine(key, value) // the keys are valid
		_, _ = e.Out.Write(line)
	}
}
