package repostate

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// BackupsPinnedByModules maps the id of each backup that a Module keeps for a rollback to NAMESPACE/NAME of that Module.
func BackupsPinnedByModules(ctx context.Context, reader client.Reader, options ...client.ListOption) (map[string]string, error) {
	var modules v1alpha1.ModuleList
	err := reader.List(ctx, &modules, options...)
	pinned := map[string]string{}
	for _, module := range modules.Items {
		backups := module.Status.Backups
		if recovery := module.Status.Recovery; recovery != nil && recovery.Data != nil {
			backups = append(slices.Clip(backups), *recovery.Data)
		}
		for _, saved := range backups {
			pinned[saved.ID] = module.Namespace + "/" + module.Name
			for _, share := range saved.Shares {
				pinned[share.ID] = pinned[saved.ID]
			}
		}
	}
	return pinned, err
}
