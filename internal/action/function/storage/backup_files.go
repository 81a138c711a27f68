package storage

import (
	"errors"
	"path/filepath"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var backupFiles = function.Function{
	Name: "BackupFiles", Required: []string{"path"}, Optional: []string{"exclude"},
	Weight: function.HeavyWeight, Mode: function.Standalone, Stores: true,
	Kind: function.Job{
		FromArgs: func(raw function.Args, spec *worker.Spec) error {
			args, err := function.Decode[struct {
				Path    string
				Exclude []string
			}](raw)
			if err != nil {
				return err
			}
			spec.Operation = protocol.BackupFiles
			spec.Source.Path = commands.Absolute(spec.Dir, args.Path)
			if args.Path == "" || !filepath.IsAbs(spec.Source.Path) {
				return errors.New("path is empty, or relative with no working directory; give an absolute one")
			}
			spec.Source.Excludes = function.Patterns(args.Exclude)
			return nil
		},
	},
}
