package kanister

import (
	"context"
	"strings"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var locationDelete = function.Function{
	Name: "LocationDelete", Required: []string{"artifact"}, Optional: function.WithPodArgs(),
	Weight: function.LightWeight, NeedsProfile: true, ReportsFirstWrite: true,
	Kind: function.Job{
		FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
			args, err := function.Decode[struct{ Artifact string }](call.Args)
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
