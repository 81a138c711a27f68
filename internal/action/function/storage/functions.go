// Package storage has the built-in functions with which a Blueprint's phases back up, test-restore and restore files, volumes and a namespace's objects.
package storage

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	backupFiles, restoreFiles, drillFiles, drillDatabases, backupObjects, restoreObjects, drillObjects,
	backupVolumes, backupSnapshot, backupLive, backupStopped,
	stopWorkloads, restoreVolumes, restoreKept, startWorkloads, loadDump, resumeWorkloads,
	backupBase, backupBaseSnapshot, prepareRecovery, finishRecovery,
}
