package restore

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/storage/backup"
)

// describeDeletions says which files the restore of whole PVCs deletes. It returns nothing if there is no such restore.
func (p *planner) describeDeletions() string {
	var whole, keepsExcluded, losesExcluded, fromSnapshot bool
	for _, call := range p.plan.Actions {
		whole = whole || call.Blueprint == v1alpha1.BlueprintVolumes && len(call.Restore.Include) == 0 && !onlyLoads(&call)
	}
	for _, each := range p.data {
		recorded := slices.ContainsFunc(each.pvcs(), func(part backup.Part) bool { return len(part.Excludes) > 0 })
		keepsExcluded = keepsExcluded || recorded
		losesExcluded = losesExcluded || !recorded && len(each.pvcs()) > 0 && each.Options["exclude"] != ""
		kept := each.Options["keepSnapshots"]
		fromSnapshot = fromSnapshot || recorded && kept != "0" && (kept != "" || each.Purpose == backup.PurposePreUpgrade)
	}
	const deleted = "Files that the backup does not have are deleted"
	switch {
	case !whole && !p.Spec.Delete:
		return ""
	case p.Spec.Delete || losesExcluded || !keepsExcluded:
		return deleted + ", including any that it excluded."
	case fromSnapshot && volume.SnapshotMode(p.Spec.Options["snapshot"]) != volume.SnapshotNever:
		return deleted + ". If a kept snapshot is used, excluded files go back to their state in that snapshot."
	}
	return deleted + ", except those that it excluded."
}
