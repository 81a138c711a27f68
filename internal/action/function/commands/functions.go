// Package commands is the family of functions that run a command: as a process, in a new pod, or in a running one.
package commands

import "belay.dev/belay/internal/action/function"

// Functions lists the family.
var Functions = []function.Function{
	localTask, kubeTask, kubeExec, kubeExecAll,
}
