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

// Collect implements worker.Runner. It stores the worker's listing, and then takes the listing
// out of the result, which stays on the disk for as long as the run is on record.
// A failure to store it leaves the earlier listing in place, and does not fail the run.
func (r *Runner) Collect(ctx context.Context, id worker.ID) error {
	dir := r.dir(id)
	result, err := dir.ReadResult()
	if err != nil || result == nil || result.Catalogue == nil {
		return err
	}
	repository, err := atomicfile.ReadJSON[metav1.ObjectMeta](dir.Path(repositoryFile))
	if repository != nil && r.StoreListing != nil {
		err = r.StoreListing(ctx, repository, *result.Catalogue)
	}
	if err == nil {
		result.Catalogue = nil
		err = dir.WriteResult(*result)
	}
	if err != nil {
		log.Printf("cannot store the listing of the worker %s: %v", dir, err)
	}
	return nil
}
