package storage

import (
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var restoreFiles = function.Function{
	Name: "RestoreFiles", Optional: []string{"path", "to"},
	Weight: function.HeavyWeight, Mode: function.Standalone, Restores: true,
	Kind: function.Job{
		FromArgs: func(raw function.Args, spec *worker.Spec) error {
			args, err := function.Decode[struct{ Path, To string }](raw)
			if err != nil {
				return err
			}
			spec.Operation = protocol.RestoreFiles
			if args.Path != "" {
				spec.Destination.Only = commands.Absolute(spec.Dir, args.Path)
			}
			// The user's destination wins over the Blueprint's.
			if args.To != "" && spec.Destination.To == "" {
				spec.Destination.To = commands.Absolute(spec.Dir, args.To)
			}
			return nil
		},
	},
}
