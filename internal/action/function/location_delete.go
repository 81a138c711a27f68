package function

import (
	"context"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var locationDelete = Function{
	Name: "LocationDelete", Required: []string{"artifact"}, Optional: withPodArgs(), Weight: lightWeight, NeedsProfile: true, ReportsFirstWrite: true,
	Kind: Job{
		FromArgs: func(raw Args, spec *worker.Spec) error { return preparePod(raw, &spec.Pod) },
		FromCall: func(_ context.Context, call Call, spec *worker.Spec) error {
			args, err := decode[struct{ Artifact string }](call.Args)
			path := args.Artifact
			if first, rest, _ := strings.Cut(path, "/"); first == call.Profile.Location.Bucket {
				path = rest
			}
			spec.Operation = protocol.RunCommand
			spec.Command = []string{"kando", "location", "delete", "--path=" + path}
			spec.Env[protocol.ProfileVariable] = call.Profile.JSON()
			return err
		},
	},
}
