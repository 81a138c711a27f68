package cli

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/action/blueprint"
)

func (a *app) printPreviews(previews []blueprint.Preview) {
	for i, preview := range previews {
		if i > 0 {
			a.printf("")
		}
		on := ""
		if preview.Object != nil {
			on = " on " + preview.Object.String()
		}
		a.printf("blueprint/%s, action %s%s", preview.Blueprint, preview.Action, on)
		for _, phase := range preview.Phases {
			a.printPhase("phase", phase)
		}
		if preview.DeferPhase != nil {
			a.printPhase("deferPhase", *preview.DeferPhase)
		}
		for _, name := range slices.Sorted(maps.Keys(preview.OutputArtifacts)) {
			artifact := preview.OutputArtifacts[name]
			a.printf("  artifact %s", name)
			for _, key := range slices.Sorted(maps.Keys(artifact.KeyValue)) {
				a.printField(key, artifact.KeyValue[key])
			}
			if artifact.KopiaSnapshot != "" {
				a.printField("kopiaSnapshot", artifact.KopiaSnapshot)
			}
		}
	}
}

func (a *app) printPhase(role string, phase blueprint.PhasePreview) {
	if phase.Skipped {
		a.printf("  %s %s: %s, skipped", role, phase.Name, phase.Func)
		return
	}
	a.printf("  %s %s: %s", role, phase.Name, phase.Func)
	if phase.If != "" {
		a.printField("if", phase.If)
	}
	for _, name := range slices.Sorted(maps.Keys(phase.Args)) {
		switch value := phase.Args[name].(type) {
		case string:
			if strings.Contains(value, "\n") {
				value = "\n" + value
			}
			a.printField(name, value)
		case []any:
			a.printField(name, commandLine(value))
		default:
			a.printField(name, compact(value))
		}
	}
}

func (a *app) printField(name, value string) {
	lines := strings.Split(strings.TrimRight(value, "\n"), "\n")
	a.printf("    %s", strings.TrimSpace(name+": "+lines[0]))
	for _, line := range lines[1:] {
		a.printf("      %s", line)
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
