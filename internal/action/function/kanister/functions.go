// Package kanister is the family of functions that exist so that Kanister's Blueprints run unchanged. Most of them keep restic repositories below a Profile.
package kanister

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	multiContainerRun, prepareData, locationDelete, waitV1,
	backupData, backupDataAll, copyVolumeData, restoreData, restoreDataAll, deleteData, deleteDataAll, backupDataStats, checkRepository,
}

// NoRepositoryServer is the flaw of an action that needs Kanister's Kopia server.
const NoRepositoryServer = "the action reads .RepositoryServer, and Belay has no Kopia; give kando --profile '{{ toJson .Profile }}', " +
	"or use a Repository with `kando backup-stream`"
