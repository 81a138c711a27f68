package resources

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/env"
)

func printPreviews(e *env.Env, previews []blueprint.Preview) {
	for i, preview := range previews {
		if i > 0 {
			e.Printf("")
		}
		on := ""
		if preview.Object != nil {
			on = " on " + preview.Object.String()
		}
		e.Printf("blueprint/%s, action %s%s", preview.Blueprint, preview.Action, on)
		for _, phase := range preview.Phases {
			printPhase(e, "phase", phase)
		}
		if preview.DeferPhase != nil {
			printPhase(e, "deferPhase", *preview.DeferPhase)
		}
		for _, name := range slices.Sorted(maps.Keys(preview.OutputArtifacts)) {
			artifact := preview.OutputArtifacts[name]
			e.Printf("  artifact %s", name)
			for _, key := range slices.Sorted(maps.Keys(artifact.KeyValue)) {
				printField(e, key, artifact.KeyValue[key])
			}
			if artifact.KopiaSnapshot != "" {
				printField(e, "kopiaSnapshot", artifact.KopiaSnapshot)
			}
		}
	}
}

func printPhase(e *env.Env, role string, phase blueprint.PhasePreview) {
	if phase.Skipped {
		e.Printf("  %s %s: %s, skipped", role, phase.Name, phase.Func)
		return
	}
	e.Printf("  %s %s: %s", role, phase.Name, phase.Func)
	if phase.If != "" {
		printField(e, "if", phase.If)
	}
	for _, name := range slices.Sorted(maps.Keys(phase.Args)) {
		switch value := phase.Args[name].(type) {
		case string:
			if strings.Contains(value, "\n") {
				value = "\n" + value
			}
			printField(e, name, value)
		case []any:
			printField(e, name, commandLine(value))
		default:
			printField(e, name, compact(value))
		}
	}
}

func printField(e *env.Env, name, value string) {
	lines := strings.Split(strings.TrimRight(value, "\n"), "\n")
	e.Printf("    %s", strings.TrimSpace(name+": "+lines[0]))
	for _, line := range lines[1:] {
		e.Printf("      %s", line)
	}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./*<>-]+$`)

// commandLine writes words as a shell takes them, but a script on lines of its own, where quoting would hide it.
func commandLine(words []any) string {
	var line strings.Builder
	for i, item := range words {
		word, isText := item.(string)
		switch {
		case !isText:
			word = compact(item)
		case strings.Contains(word, "\n") || i > 0 && words[i-1] == "-c":
			line.WriteString("\n" + strings.TrimRight(word, "\n") + "\n")
			continue
		case !plainWord.MatchString(word):
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if i > 0 && !strings.HasSuffix(line.String(), "\n") {
			line.WriteByte(' ')
		}
		line.WriteString(word)
	}
	return line.String()
}

func compact[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}
