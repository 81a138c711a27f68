package blueprint

import (
	"path"
	"regexp"
	"slices"

	"belay.dev/belay/api/v1alpha1"
)

// kando cannot tell the end of a dump that has failed from the end of a whole one. Only the shell knows, so it is made to tell.
// Neither addition has a line break, so the script's lines keep their numbers.
const (
	setPipefail = `(set -o pipefail) 2>/dev/null || { kando fail "this shell has no pipefail, so a dump that fails half way would pass for a snapshot; ` +
		`run the script with bash"; exit 1; }; set -o pipefail; `
	// orFail has no quotes, since the pipeline may itself be in some. It ends with false, for a script that has errexit.
	orFail = ` || { kando fail the pipeline into kando location push exited with status $?; false; }`
)

var (
	pipeToKando = regexp.MustCompile(`\|[\s\\]*kando\s`)
	// uncheckedPush is the end of a pipeline whose last command is a push with only plain and quoted words, and then the end of its statement.
	uncheckedPush = regexp.MustCompile(`(\|[\s\\]*kando\s+location\s+push\s(?:'[^']*'|"(?:[^"\\]|\\(?s:.))*"|\\\n|[^\n'"\\;&|#()<>\x60])*)([;\n]|$)`)
)

// GuardPipelines returns the rendered command of a phase. If that is a script which pipes into the push of a snapshot,
// it is changed so that the phase fails if any command of that pipeline does.
func GuardPipelines(action *v1alpha1.BlueprintAction, phase *v1alpha1.BlueprintPhase, command []string) []string {
	pushes := slices.ContainsFunc(locationCalls(nil, action), func(c locationCall) bool { return c.pushesSnapshot() && c.phase.Name == phase.Name })
	script := slices.IndexFunc(command, pipeToKando.MatchString)
	if !pushes || script < 1 || !slices.ContainsFunc(command[:script], isShell) {
		return command
	}
	command = slices.Clone(command)
	command[script] = setPipefail + uncheckedPush.ReplaceAllString(command[script], "${1}"+orFail+"${2}")
	return command
}

func isShell(word string) bool {
	return slices.Contains([]string{"sh", "bash", "ash", "dash", "ksh", "zsh"}, path.Base(word))
}
