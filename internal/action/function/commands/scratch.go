package commands

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/resource"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/worker"
)

// scratchArg gives a Task a directory that goes with its worker.
const scratchArg = "scratch"

// loadedGrowth is how much more room than its dump a database takes, with its indexes and its log.
const loadedGrowth = 3

func addScratch(call function.Call, spec *worker.Spec) error {
	if wanted, err := call.Args.Switch(scratchArg, false); err != nil || !wanted {
		return err
	}
	return GiveScratch(call, spec, loadedGrowth)
}

// GiveScratch goes by the call's options scratch, size and storageClass. growth is the room to ask for, as a multiple of the backup's size.
func GiveScratch(call function.Call, spec *worker.Spec, growth int64) error {
	options := call.Action.Options
	bytes := cmp.Or(call.Status.Restored, &v1alpha1.BackupSummary{}).Bytes
	spec.Scratch = &protocol.Scratch{Bytes: bytes}
	switch location := options["scratch"]; {
	case !call.Cluster && location != "":
		spec.Scratch.Parent = Absolute(spec.Dir, location)
	case !call.Cluster:
	case location == "emptyDir":
		spec.Scratch.Parent = protocol.PodScratch
	case location != "":
		return errs.New(errs.Invalid, "the option scratch is %q; in a cluster give emptyDir, or leave it out for a temporary PVC", location)
	default:
		const gibibyte = 1 << 30
		roomy := resource.NewQuantity((bytes*growth*5/4/gibibyte+1+growth)*gibibyte, resource.BinarySI)
		size, err := resource.ParseQuantity(cmp.Or(options["size"], roomy.String()))
		if err != nil {
			return errs.New(errs.Invalid, "the option size is %q; give one such as 10Gi", options["size"])
		}
		spec.Scratch.Parent = protocol.PodTemporary
		spec.Pod.TemporaryPVC = &worker.TemporaryPVC{Size: size, StorageClass: options["storageClass"]}
	}
	return nil
}
