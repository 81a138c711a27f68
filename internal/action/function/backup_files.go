package function

import (
	"errors"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var backupFiles = Function{
	Name: "BackupFiles", Required: []string{"path"}, Optional: []string{"exclude"},
	Weight: heavyWeight, Mode: Standalone, Stores: true,
	Kind: Job{
		FromArgs: func(raw Args, spec *worker.Spec) error {
			args, err := decode[struct {
				Path    string
				Exclude []string
			}](raw)
			if err != nil {
				return err
			}
			spec.Operation = protocol.BackupFiles
			spec.Source.Path = absolute(spec.Dir, args.Path)
			if args.Path == "" || !filepath.IsAbs(spec.Source.Path) {
				return errors.New("path is empty, or relative with no working directory; give an absolute one")
			}
			spec.Source.Excludes = patterns(args.Exclude)
			return nil
		},
	},
}

// patterns splits a list of patterns at line breaks too, since an option is one string.
func patterns(list []string) []string {
	return strings.FieldsFunc(strings.Join(list, "\n"), func(r rune) bool { return r == '\n' || r == '\r' })
}
