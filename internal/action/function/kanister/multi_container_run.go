package kanister

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

var multiContainerRun = function.Function{
	Name: "MultiContainerRun", Required: []string{"backgroundImage", "backgroundCommand", "outputImage", "outputCommand"},
	Optional: function.WithPodArgs("namespace", "initImage", "initCommand", "sharedVolumeMedium", "sharedVolumeSizeLimit", "sharedVolumeDir"),
	Weight:   function.LightWeight, Mode: function.Cluster,
	Kind: function.Job{FromArgs: function.Prepares(prepareMultiContainer)},
}

type multiContainerArgs struct {
	Namespace, InitImage, BackgroundImage, OutputImage         string
	InitCommand, BackgroundCommand, OutputCommand              []string
	SharedVolumeMedium, SharedVolumeSizeLimit, SharedVolumeDir string
}

func prepareMultiContainer(args multiContainerArgs, spec *worker.Spec) error {
	switch {
	case len(args.OutputCommand) == 0 || len(args.BackgroundCommand) == 0:
		return commands.ErrEmptyCommand
	case args.OutputImage == "" || args.BackgroundImage == "":
		return errors.New("an image is empty; name the one that has the command")
	case (args.InitImage == "") != (len(args.InitCommand) == 0):
		return errors.New("initImage and initCommand go together; give both, or neither")
	}
	spec.Operation = protocol.RunCommand
	spec.Command = args.OutputCommand
	spec.Sides = []protocol.Side{{Name: "background", Command: args.BackgroundCommand}}
	if args.InitImage != "" {
		spec.Sides = slices.Insert(spec.Sides, 0, protocol.Side{Name: "init", Command: args.InitCommand, First: true})
	}
	pod := &spec.Pod
	pod.Namespace = args.Namespace
	pod.Image = args.OutputImage
	pod.SideImages = map[string]string{"init": args.InitImage, "background": args.BackgroundImage}
	pod.Token = commands.CallsAPI(slices.Concat(args.InitCommand, args.BackgroundCommand, args.OutputCommand))
	pod.SharedPath = path.Clean(cmp.Or(args.SharedVolumeDir, "/tmp"))
	pod.Shared = &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMedium(args.SharedVolumeMedium)}
	if limit := args.SharedVolumeSizeLimit; limit != "" && !function.Unrendered(limit) {
		size, err := resource.ParseQuantity(limit)
		if err != nil {
			return fmt.Errorf("sharedVolumeSizeLimit is %q; give a size such as 1Gi", limit)
		}
		pod.Shared.SizeLimit = &size
	}
	return nil
}
