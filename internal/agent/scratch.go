package agent

import (
	"cmp"
	"os"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// makeScratch creates the job's scratch directory. It refuses to fill a disk that the live application may be using.
func (a *agent) makeScratch() (string, error) {
	const cure = "name another directory with --option scratch=DIRECTORY or, in a cluster, a larger PVC with --option size=SIZE"
	parent := cmp.Or(a.job.Scratch.Parent, protocol.ScratchParent(a.job.Env))
	if _, err := os.Stat(parent); err != nil {
		return "", errs.New(errs.Invalid, "cannot use %s as scratch space (%v); %s", parent, err, cure)
	}
	if free := atomicfile.Room(parent); a.job.Scratch.Bytes > free/10*9 {
		return "", errs.New(errs.DiskFull, "the drill needs %s of scratch space, and %s has %s free; %s",
			restic.FormatSize(a.job.Scratch.Bytes), parent, restic.FormatSize(free), cure)
	}
	directory, err := a.dir.MakeScratch(parent)
	if err != nil {
		return "", errs.New(errs.Invalid, "cannot make a scratch directory (%v); %s", err, cure)
	}
	return directory, nil
}

// makeSpareScratch creates a scratch directory for a job that did not know that it would need one.
func (a *agent) makeSpareScratch() (string, error) {
	if a.job.InheritEnv { // it runs in a pod
		return a.dir.MakeScratch(protocol.PodScratch)
	}
	return a.dir.MakeScratch(protocol.ScratchParent(a.job.Env))
}
