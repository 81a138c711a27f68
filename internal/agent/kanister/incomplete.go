package kanister

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
)

// incompleteDirectory has an empty file for each snapshot that a failed backup has left. restic ignores the directory.
// A tag would need restic's exclusive lock, which a backup does not hold.
const incompleteDirectory = "belay-incomplete"

// markIncomplete keeps a snapshot from being picked as the newest.
func (w repositoryTask) markIncomplete(ctx context.Context, snapshot string) error {
	store, err := w.Client.Repository.Store()
	if err != nil {
		return err
	}
	return store.Create(ctx, path.Join(incompleteDirectory, snapshot), strings.NewReader(""), 0, sha256.New().Sum(nil), nil)
}

// withoutIncomplete leaves out the snapshots of failed backups.
func (w repositoryTask) withoutIncomplete(ctx context.Context, snapshots []restic.Snapshot) ([]restic.Snapshot, error) {
	store, err := w.Client.Repository.Store()
	marked := map[string]bool{}
	if err == nil {
		err = store.Walk(ctx, incompleteDirectory, func(file objectstore.File) { marked[path.Base(file.Name)] = true })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell which snapshots are incomplete (%w); give the snapshot's id", err)
	}
	return slices.DeleteFunc(snapshots, func(s restic.Snapshot) bool { return marked[s.ID] }), nil
}
