// Package objects is the family of functions that create, change, delete and wait for Kubernetes objects, CSI snapshots among them.
package objects

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	kubeOps, waitV2, scaleWorkload,
	createCSISnapshot, createCSISnapshotStatic, restoreCSISnapshot, deleteCSISnapshot, deleteCSISnapshotContent,
}
