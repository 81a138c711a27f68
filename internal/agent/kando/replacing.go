package kando

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

func replacingCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "replacing",
		Short:   "Fail the phase if standard input names data that the restore has no consent to replace",
		Example: `  ls /srv/shop | kando replacing || exit`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := workerDir("replacing")
			if err != nil {
				return err
			}
			refusal := checkConsent(dir, cmd.InOrStdin())
			if refusal == nil {
				return nil
			}
			// The agent fails the phase with this, even if the script hides the exit status.
			_, err = dir.BeginTransfer(protocol.Transfer{Done: true, Error: errs.From(refusal)})
			return errors.Join(refusal, err)
		},
	}
}

// checkConsent reads the items that hold data, one to a line. The operator has put its decision into the job.
func checkConsent(dir protocol.Dir, input io.Reader) error {
	text, err := io.ReadAll(input)
	if err != nil {
		return err
	}
	spec, err := dir.ReadJob()
	if err != nil {
		return err
	}
	return spec.CheckConsent(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), nil)
}
