package repostate

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
)

// maxDrills is how many results are kept for one repository.
const maxDrills = 50

// MergeDrills returns the latest result for each backup, oldest first. It is idempotent.
func MergeDrills(known []v1alpha1.DrillResult, more ...v1alpha1.DrillResult) (merged []v1alpha1.DrillResult) {
	all := slices.Concat(known, more)
	slices.SortStableFunc(all, func(a, b v1alpha1.DrillResult) int { return a.Time.Compare(b.Time.Time) })
	for i, result := range all {
		if !slices.ContainsFunc(all[i+1:], func(later v1alpha1.DrillResult) bool { return later.Backup == result.Backup }) {
			merged = append(merged, result)
		}
	}
	return merged[max(len(merged)-maxDrills, 0):]
}
