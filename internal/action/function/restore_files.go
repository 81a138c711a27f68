package function

import (
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var restoreFiles = Function{
	Name: "RestoreFiles", Optional: []string{"path", "to"},
	Weight: heavyWeight, Mode: Standalone, Restores: true,
	Kind: Job{
		FromArgs: func(raw Args, spec *worker.Spec) error {
			args, err := decode[struct{ Path, To string }](raw)
			if err != nil {
				return err
			}
			spec.Operation = protocol.RestoreFiles
			if args.Path != "" {
				spec.Destination.Only = absolute(spec.Dir, args.Path)
			}
			// The user's destination wins over the Blueprint's.
			if args.To != "" && spec.Destination.To == "" {
				spec.Destination.To = absolute(spec.Dir, args.To)
			}
			return nil
		},
	},
}
