package process

import (
	"context"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/worker"
)

// repositoryFile names the Repository that a worker's listing belongs to.
const repositoryFile = "repository.json"

func writeRepository(dir protocol.Dir, work worker.Spec) error {
	if !work.List || work.Pod.Repository == nil {
		return nil
	}
	return atomicfile.WriteJSON(dir.Path(repositoryFile), work.Pod.Repository, atomicfile.Volatile)
}

// handOverListing stores a worker's listing before its end is reported. It then takes the listing
// out of the result, which stays on the disk for as long as the run is on record.
// A failure here leaves the earlier listing in place, and does not fail the run.
func (r *Runner) handOverListing(ctx context.Context, dir protocol.Dir, result *protocol.Result) {
	listed := result.Catalogue
	if listed == nil {
		return
	}
	result.Catalogue = nil
	repository, err := atomicfile.ReadJSON[metav1.ObjectMeta](dir.Path(repositoryFile))
	if repository != nil && r.StoreListing != nil {
		err = r.StoreListing(ctx, repository, *listed)
	}
	if err == nil {
		err = dir.WriteResult(*result)
	}
	if err != nil {
		log.Printf("cannot store the listing of the worker %s: %v", dir, err)
	}
}
