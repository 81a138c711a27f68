// Package kanister is the family of functions that exist so that Kanister's Blueprints run unchanged. Most of them keep restic repositories below a Profile.
package kanister

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	multiContainerRun, prepareData, locationDelete,
	backupData, backupDataAll, copyVolumeData, restoreData, restoreDataAll, deleteData, deleteDataAll, backupDataStats, checkRepository,
}
