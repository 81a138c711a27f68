package repostate

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// BackupsPinnedByModules gives, by the id of each backup that a Module keeps as a way back, NAMESPACE/NAME of that Module.
func BackupsPinnedByModules(ctx context.Context, reader client.Reader, options ...client.ListOption) (map[string]string, error) {
	var modules v1alpha1.ModuleList
	err := reader.List(ctx, &modules, options...)
	held := map[string]string{}
	for _, module := range modules.Items {
		backups := module.Status.Backups
		if recovery := module.Status.Recovery; recovery != nil && recovery.Data != nil {
			backups = append(slices.Clip(backups), *recovery.Data)
		}
		for _, saved := range backups {
			held[saved.ID] = module.Namespace + "/" + module.Name
			for _, share := range saved.Shares {
				held[share.ID] = held[saved.ID]
			}
		}
	}
	return held, err
}
