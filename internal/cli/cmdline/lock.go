package cmdline

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
)

// LockFlags ask for S3 Object Lock.
type LockFlags struct {
	period Duration
	mode   string
}

// Bind adds the flags to a command.
func (l *LockFlags) Bind(cmd *cobra.Command) {
	cmd.Flags().Var(&l.period, "lock", "keep every file under S3 Object Lock for this period, such as 30d")
	cmd.Flags().StringVar(&l.mode, "lock-mode", "", "the `MODE` of the locks: governance or compliance (default: the bucket's, or else governance)")
}

// Lock returns what the flags ask for a repository's URL, or nil.
func (l *LockFlags) Lock(url string) (lock *v1alpha1.Lock, _ error) {
	switch period := l.period.APIValue(); {
	case period == "" && l.mode != "":
		return nil, Usagef("--lock-mode needs a period; add --lock")
	case !slices.Contains([]string{"", "governance", "compliance"}, l.mode):
		return nil, Usagef("--lock-mode is %q; give governance or compliance", l.mode)
	case period != "" && !strings.HasPrefix(url, "s3:"):
		return nil, Usagef("--lock needs an S3 bucket with Object Lock, whose URL begins with s3:")
	case period != "":
		lock = &v1alpha1.Lock{Period: period, Mode: l.mode}
	}
	return lock, nil
}
