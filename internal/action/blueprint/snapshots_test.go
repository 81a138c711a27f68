package blueprint

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/testkit"
)

func TestGuardPipelinesChangesOnlyThePushesOfSnapshots(t *testing.T) {
	const push = `dump | kando location push -p '{"Secret":"a;b|c"}' \` + "\n" + ` -s "${name}" -o snap -`
	for script, want := range map[string]string{
		push:                                 setPipefail + push + orFail,
		push + "\necho done":                 setPipefail + push + orFail + "\necho done",
		push + "; echo done":                 setPipefail + push + orFail + "; echo done",
		push + " || exit 2":                  setPipefail + push + " || exit 2",
		push + " # a; comment":               setPipefail + push + " # a; comment",
		"a | kando location push -s plain -": "a | kando location push -s plain -",
		"kando location push -o snap file":   "kando location push -o snap file",
	} {
		quoted, _ := json.Marshal(script)
		actions, err := ParseInline(fmt.Appendf(nil, `{"backup": {"outputArtifacts": {"saved": {"kopiaSnapshot": "{{ .Phases.a.Output.snap }}"}}, `+
			`"phases": [{"name": "a", "func": "Task", "args": {"command": ["sh", "-c", %s]}}]}}`, quoted))
		testkit.Must(t, err)
		action := actions["backup"]
		if got := GuardPipelines(&action, &action.Phases[0], []string{"sh", "-c", script})[2]; got != want {
			t.Errorf("%q became %q, want %q", script, got, want)
		}
	}
}

func TestWhichCallsOfKandoNeedARepository(t *testing.T) {
	const (
		task       = `"func": "KubeTask", "args": {"image": "i", "command": ["sh", "-c", %s]}`
		exec       = `"func": "KubeExec", "args": {"pod": "p", "command": ["sh", "-c", %s]}`
		background = `"func": "MultiContainerRun", "args": {"backgroundImage": "i", "outputImage": "i", "outputCommand": ["true"], ` +
			`"backgroundCommand": ["sh", "-c", %s]}`
		push  = "dump | kando location push -p '{{ toJson .Profile }}' -s x "
		snap  = `{"kopiaSnapshot": "{{ .Phases.a.Output.snap }}"}`
		needs = "--repository"
	)
	for name, c := range map[string]struct{ phase, script, artifact, want string }{
		"a named output":           {task, push + "\\\n  --output-name='snap' -", snap, needs},
		"the default output":       {task, push + "-", `{"kopiaSnapshot": "{{ .Phases.a.Output.kandoOutput }}"}`, needs},
		"a name in a variable":     {task, push + `-o "$name" -`, snap, needs},
		"an output in a keyValue":  {task, push + "-o snap -", `{"keyValue": {"k": "{{ index .Phases.a.Output \"snap\" }}"}}`, needs},
		"in the application":       {exec, push + "-o snap -", snap, "KubeTask"},
		"in the background":        {background, push + "-o snap -", snap, "outputCommand"},
		"an output nobody reads":   {task, push + "-o sna -", snap, ""},
		"an output of the script":  {task, push + "-\nkopia snapshot create -o snap; kando output snap 1", snap, ""},
		"an empty snapshot":        {task, "kando location pull -p '{{ toJson .Profile }}' -s x -k '' -", snap, ""},
		"only with a Kopia server": {task, push + "-o snap -", `{"kopiaSnapshot": "{{ if .RepositoryServer }}{{ .Phases.a.Output.snap }}{{ end }}"}`, ""},
	} {
		script, _ := json.Marshal(c.script)
		actions, err := ParseInline(fmt.Appendf(nil, `{"backup": {"outputArtifacts": {"saved": %s}, "phases": [{"name": "a", `+c.phase+`}]}}`, c.artifact, script))
		testkit.Must(t, err)
		call := &v1alpha1.Action{Name: "backup", Profile: &v1alpha1.ObjectReference{Name: "s3"}}
		got := ""
		if flaws := ValidateCall(actions, call, Setting{Cluster: true}); len(flaws) > 0 {
			got = fieldpath.Summary(flaws)
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: the flaws are %q, want %q", name, got, c.want)
		}
	}
}
