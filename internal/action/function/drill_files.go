package function

import (
	"cmp"
	"context"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var drillFiles = Function{
	Name: "DrillFiles", Optional: withPodArgs("root"), Weight: heavyWeight, Drills: true,
	Kind: Job{
		FromArgs: func(raw Args, spec *worker.Spec) error {
			spec.Operation = protocol.DrillFiles
			return preparePod(raw, &spec.Pod)
		},
		FromCall: func(_ context.Context, call Call, spec *worker.Spec) error {
			args, _ := decode[struct{ Root string }](call.Args) // a value of another type leaves the default
			root, err := parseSwitch("root", args.Root, false)
			if root {
				spec.Pod.Identity = &worker.Identity{}
			}
			return cmp.Or(err, giveScratch(call, spec, 1))
		},
	},
}
