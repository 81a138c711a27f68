// Package amazon is the family of functions that take, export, restore and delete snapshots of Amazon RDS.
package amazon

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	createRDSSnapshot, deleteRDSSnapshot, exportRDSSnapshot, restoreRDSSnapshot,
}
