package blueprint

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestBuiltinsAreValid(t *testing.T) {
	if len(BuiltinNames()) == 0 {
		t.Fatal("there are none")
	}
	for _, name := range BuiltinNames() {
		if flaws := Validate(Builtin(name)); len(flaws) > 0 {
			t.Error(name, flaws)
		}
	}
}

func TestValidateCall(t *testing.T) {
	call := &v1alpha1.Action{
		Name: "backup", Options: map[string]string{"database": "shop"},
		Artifacts: map[string]v1alpha1.Artifact{"dump": {KeyValue: map[string]string{"path": "x"}}},
	}
	command := func(template string) string { return fmt.Sprintf("func: Task, args: {command: ['%s']}", template) }
	for phase, want := range map[string]string{
		command("{{ .Phases.one.Output.x }}{{ .Options.database }}{{ .ArtifactsIn.dump.KeyValue.path }}"): "",
		command(`{{ index .Options "x" }}{{ if false }}{{ .Options.y }}{{ end }}`):                        "",
		command("{{ range .ArtifactsIn }}{{ .KeyValue.path }}{{ end }}"):                                  "",
		command("{{ .Options.x }}") + ", if: 'false'":                                                     "",

		command("{{ .Options.databse }}"):                 `"database"`,
		command("{{ .Option.database }}"):                 `"Options"`,
		command("{{ .Phases.on.Output.x }}"):              `"one"`,
		command("{{ $.Phases.one.Outputs.x }}"):           `"Output"`,
		command("{{ .Phases.two.Output.x }}"):             `.Phases.two.Output.x*"two"`,
		command("{{ .ArtifactsIn.dump.KeyValue.paht }}"):  `"path"`,
		command("{{ .ArtifactsIn.dumps.KeyValue.path }}"): `"dump"`,
		command("{{ .Secrets.db.Data.password }}"):        "--secret db=NAME",
		command("{{ .Path }}"):                            "--target",
		command("{{ .Time "):                              "unclosed action",
		command(`{{ env "HOME" }}`):                       `"env" not defined`,
		command(`{{ getHostByName "localhost" }}`):        "not defined",
		command("ls") + ", if: maybe":                     ".if:*true*false",
		command("ls") + ", progress: {pattern: '('}":      `.progress:*"("`,
		"func: task, args: {command: [ls]}":               `"Task"`,
		"func: Task":                                      `.args:*"command"`,
		"func: Task, args: {command: []}":                 ".args:*command*[sh, -c",
		"func: Task, args: {command: [{a: b}]}":           ".args:*Command[0]*string",
		"func: KubeTask, args: {command: [ls]}":           `.args:*"image"`,
		"func: BackupFiles, args: {path: /a}":             "--repository",
	} {
		var actions Actions
		if err := yaml.UnmarshalStrict([]byte("backup: {phases: [{name: one, "+command("ls")+"}, {name: two, "+phase+"}]}"), &actions); err != nil {
			t.Fatal(phase, err)
		}
		flaws := ValidateCall(actions, call, Setting{})
		if got := fmt.Sprint(flaws); want == "" && len(flaws) > 0 || want != "" && (len(flaws) != 1 || !testkit.HasNames(got, want) || !strings.Contains(got, "[two]")) {
			t.Errorf("%s:\n got %s\nwant %s", phase, got, want)
		}
	}
}

func TestRendering(t *testing.T) {
	params := &Params{Options: map[string]string{"word": "it's {{ .Time }}"}}
	var phase v1alpha1.BlueprintPhase
	err := yaml.UnmarshalStrict([]byte(`{func: Task, args: {command: [sleep, 10000000, true, "{{ .Options.word | shellQuote }}"], env: {"{{ upper \"a\" }}": 1}}}`), &phase)
	args, renderErr := params.Args(&phase)
	if got, want := fmt.Sprint(args), `map[command:[sleep 10000000 true 'it'\''s {{ .Time }}'] env:map[A:1]]`; got != want {
		t.Errorf("got %s (%v), want %s", got, errors.Join(err, renderErr), want)
	}
	for _, template := range []string{"{{ .Options.missing }}", `{{ range until 2000 }}{{ repeat 1000 "x" }}{{ end }}`} {
		if _, err := params.Text(template); err == nil {
			t.Error(template, "rendered")
		}
	}
	for _, call := range []string{"until N", "until -N", "untilStep 0 N 1", "seq N", "seq 1 N", "seq N -1 0", `repeat N "x"`, `nindent N "x"`, "randAlpha N", "randBytes N"} {
		_, small := params.Text("{{ " + strings.ReplaceAll(call, "N", "9") + " | len }}")
		if _, large := params.Text("{{ " + strings.ReplaceAll(call, "N", "2000000") + " | len }}"); small != nil || !strings.Contains(fmt.Sprint(large), "1 MiB") {
			t.Error(call, small, large)
		}
	}
}
