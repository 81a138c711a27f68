package condition

import (
	"strconv"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"belay.dev/belay/internal/testkit"
)

func object(t *testing.T) (decoded Object) {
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

func TestTemplate(t *testing.T) {
	for text, want := range map[string]string{
		`{{ $ok := false }}{{ range $.status.conditions }}{{ if and (eq .type "Available") (eq .status "True") }}{{ $ok = true }}{{ end }}{{ end }}{{ $ok }}`: "true",
		"{{ if eq .spec.replicas .status.ready 3 }}\n  true\n{{ end }}":                                                                                       "true",
		`{{ gt .status.ready 2 }}`: "false",
		`{{ if .status.backup.manual.finished }}true{{ else }}false{{ end }}`:     "false",
		`{{ exists . "status" "conditions" 1 "type" }}`:                           "true",
		`{{ exists . "status" "conditions" 2 }}`:                                  "false",
		`{{ eq (base64decode .spec.word) (printf "%.5s" .status.health) }}`:       "true",
		`{{ index .status.conditions 5 }}`:                                        "out of range",
		`{{ env "HOME" }}`:                                                        `"env" not defined`,
		`{{ if }}`:                                                                "missing value",
		`{{ range 100000000000 }}{{ end }}`:                                       limits.Exceeded.Error(),
		`{{ $s := "ab" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}`:           limits.Exceeded.Error(),
		`{{ $s := "ab" }}{{ range 60 }}{{ $s = printf "%s%[1]s" $s }}{{ end }}`:   limits.Exceeded.Error(),
		`{{ $s := "\\" }}{{ range 60 }}{{ $s = js $s }}{{ end }}`:                 limits.Exceeded.Error(),
		`{{ $_ := printf "%999999d" 1 }}`:                                         limits.Exceeded.Error(),
		`{{ define "a" }}{{ template "a" }}{{ template "a" }}{{ end }}{{ true }}`: "defines or calls",
	} {
		holds, err := Template(text, object(t))
		expect(t, text, want, holds, err)
	}
}
