// Package repository is the family of functions that work on a repository as a whole.
package repository

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	forgetBackups, pruneRepository, verifyRepository, identifyRepository, readBackup,
}
