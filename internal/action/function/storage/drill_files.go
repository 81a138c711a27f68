package storage

import (
	"cmp"
	"context"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var drillFiles = function.Function{
	Name: "DrillFiles", Optional: function.WithPodArgs("root"), Weight: function.HeavyWeight, Drills: true,
	Kind: function.Job{
		FromArgs: func(raw function.Args, spec *worker.Spec) error {
			spec.Operation = protocol.DrillFiles
			return function.PreparePod(raw, &spec.Pod)
		},
		FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
			args, _ := function.Decode[struct{ Root string }](call.Args) // a value of another type leaves the default
			root, err := function.ParseSwitch("root", args.Root, false)
			if root {
				spec.Pod.Identity = &worker.Identity{}
			}
			return cmp.Or(err, commands.GiveScratch(call, spec, 1))
		},
	},
}
