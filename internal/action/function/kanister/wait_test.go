package kanister

import (
	"strconv"
	"strings"
	"testing"
	"text/template"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"belay.dev/belay/internal/action/condition"
	"belay.dev/belay/internal/testkit"
)

func object(t *testing.T) (decoded condition.Object) {
	testkit.Must(t, utiljson.Unmarshal([]byte(`{"spec": {"replicas": 2, "odd": "a\" \"a\" }}true{{ else }}{{ .Word }}", "word": "Z3JlZW4="},
		"status": {"health": "green", "ready": 2, "done": true, "conditions": [{"type": "Stuck", "status": "False"}, {"type": "Available", "status": "True"}]}}`), &decoded))
	return decoded
}

// expect takes true, false, or a part of an error.
func expect(t *testing.T, text, want string, holds bool, err error) {
	t.Helper()
	if wanted, notBool := strconv.ParseBool(want); notBool == nil && (err != nil || holds != wanted) || notBool != nil && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s gave %v and %v, want %s", text, holds, err, want)
	}
}

func TestPaths(t *testing.T) {
	render := func(text string) (string, error) {
		var out strings.Builder
		parsed, err := template.New("").Parse(text)
		if err == nil {
			err = parsed.Execute(&out, struct{ Word string }{"green"})
		}
		return out.String(), err
	}
	for text, want := range map[string]string{
		`{{ if or (eq "{ $.status.health }" "red") (eq "{ $.status.health }" "green")}}true{{ else }}false{{ end }}`: "true",
		`{{ if ne "{ $.status.health }" "green" }}true{{ end }}`:                                                     "false",
		`{{ eq {$.spec.replicas} {$.status.ready} }}`:                                                                "true",
		`{{ eq "{ $.status.conditions[?(@.type == "Available")].status }" "True" }}`:                                 "true",
		"{{ $word := $.Word }}{{ eq `{ $.status.health }` $word }}":                                                  "true",
		`{ $.status.done }`: "true",
		`{{ "{{" }} eq "{ $.status.health }" "{{ .Word }}" {{ "}}" }}`: "true",
		// One in the form of WaitV2's reads the object.
		`{{ if .status.done }}true{{ else }}false{{ end }}`:         "true",
		`{{ if $.status.backup.done }}true{{ else }}false{{ end }}`: "false",
		`{{ ne .Wrod "red" }}`:                                      "can't evaluate field Wrod",
		// A value is never taken for a part of the template.
		`{{ if eq "{ $.spec.odd }" "b" }}true{{ end }}`:        "false",
		`{{ eq {$.spec.odd} "{ $.spec.odd }" }}`:               "true",
		`{{ eq "{ $.status.missing }" "" }}`:                   "missing is not found",
		`{ $.status[ }`:                                        "JSONPath",
		`{ $..*..* }`:                                          "$..*..*",
		`{{ range 100000000000 }}{{ end }}`:                    "WaitV2",
		`{{ "{{" }} range 100000000000 }}{{ "{{" }} end }}`:    "WaitV2",
		`{{ if (len (repeat 99999999999 "a")) }}true{{ end }}`: "repeat",
	} {
		holds, err := pathsHold(text, object(t), render)
		expect(t, text, want, holds, err)
	}
}
