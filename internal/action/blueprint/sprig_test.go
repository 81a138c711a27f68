package blueprint

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister"
	"belay.dev/belay/internal/action/function/objects"
)

func TestARunawayTemplateIsStopped(t *testing.T) {
	params := ParamsOf(&v1alpha1.Action{}, "default", time.Time{})
	for _, template := range []string{
		`{{ range 100000000000 }}{{ end }}`,
		`{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`,
		`{{ $s := "x" }}{{ range 100 }}{{ $s = print $s $s }}{{ end }}`,
		`{{ $l := list }}{{ range 100 }}{{ $l = list $l $l }}{{ end }}{{ $l }}`,
		`{{ $d := dict }}{{ set $d "self" $d }}`,
		`{{ define "f" }}{{ if . }}{{ template "f" slice . 1 }}{{ template "f" slice . 1 }}{{ end }}{{ end }}{{ template "f" until 100 }}`,
		`{{ range 1000 }}{{ $_ := genPrivateKey "ecdsa" }}{{ end }}`,
	} {
		if _, err := params.Text(template); !strings.Contains(fmt.Sprint(err), limits.Exceeded.Error()) {
			t.Errorf("%s: %v", template, err)
		}
	}
	got, err := params.Text(`{{ $l := list }}{{ range until 1000 }}{{ $l = printf "--table=t%d" . | append $l }}{{ end }}{{ len $l }} {{ print nil }} {{ range 100000 }}{{ end }}`)
	if got != "1000 <nil> " || err != nil {
		t.Errorf("a large template gave %q (%v)", got, err)
	}
}

func TestTemplatesAnswerAsKanistersDo(t *testing.T) {
	params := ParamsOf(&v1alpha1.Action{
		Object:    &v1alpha1.ObjectReference{Kind: "statefulset", Name: "db", Namespace: "shop"},
		PodLabels: map[string]string{"team": "a"}, PodOverride: &apiextensionsv1.JSON{Raw: []byte(`{"priority": 10000000}`)},
	}, "kanister", time.Date(2026, 3, 1, 9, 8, 7, 600, time.FixedZone("", 3600)))
	params.Phases["stop"] = Phase{Output: kanister.OutputOf(&v1alpha1.PhaseStatus{Func: objects.ScaleWorkload, Output: map[string]string{objects.OriginalCount: "3"}})}
	params.Phases["dump"] = Phase{Output: kanister.OutputOf(&v1alpha1.PhaseStatus{Output: map[string]string{"path": "a/1"}})}
	for template, want := range map[string]string{
		`{{ .Time }} {{ .Namespace.Name }}`:                                     "2026-03-01T08:08:07.0000006Z shop",
		`{{ dateInZone "15:04:05" .Time "UTC" }}`:                               "08:08:07",
		`{{ .PodLabels.team }} {{ .PodOverride.priority }}`:                     "a 10000000",
		`{{ if or .Profile .RepositoryServer .Deployment }}set{{ end }}`:        "",
		`{{ int "010" }} {{ add "08" "09" 1 }} {{ max "010" 9 }}`:               "10 18 10",
		`{{ semverCompare "^0.2.0" "0.5.0" }} {{ semverCompare "<15" "15.2" }}`: "true false",
		`{{ semverCompare ">= 1.2 < 3" "2.0.0" }}`:                              "true",
		`{{ with .Phases.stop.Output }}{{ gt .originalReplicaCount 2 }}{{end}}`: "true",
		`{{ .Phases.stop.Output.originalReplicaCount | add1 }}`:                 "4",
		`{{ eq .Phases.stop.Output.originalReplicaCount "3" }}`:                 "true",
		`{{ .Phases.stop.Output.originalReplicaCount | trim | printf "n=%s" }}`: "n=3",
		`{{ hasKey .Phases.dump.Output "path" }} {{ hasKey .Object "spec" }}`:   "true false",
		`{{ keys .Phases.dump.Output }} {{ pluck "path" .Phases.dump.Output }}`: "[path] [a/1]",
		`{{ omit (dict "a" 1 "b" 2) "a" | toJson }}`:                            `{"b":2}`,
	} {
		if got, err := params.Text(template); got != want || err != nil {
			t.Errorf("%s gave %q (%v), want %q", template, got, err, want)
		}
	}
	if _, err := params.Text(`{{ keys .Time }}`); err == nil {
		t.Error("text was taken for a map")
	}
	if _, err := params.Text(`{{ genPrivateKey "dsa" }}`); err == nil {
		t.Error("a DSA key was made")
	}
}

func TestAFunctionThatMakesMuchFromANumberRefusesBeforehand(t *testing.T) {
	for _, call := range []string{
		`until 2000000`, `randAlpha 2000000`, `repeat 600000 "ab"`, `nindent 600000 "a\nb"`, `untilStep 0 4000000 2`,
		`seq 2000000`, `seq 0 -2000000`, `seq 0 2 4000000`,
	} {
		if _, err := new(Params).Text("{{ $_ := " + call + " }}"); !strings.Contains(fmt.Sprint(err), "1 MiB") {
			t.Errorf("%s: %v", call, err)
		}
	}
	if got, err := new(Params).Text(`{{ seq 0 2000000 4000000 }} {{ repeat 2 "ab" }}`); got != "0 2000000 4000000 abab" || err != nil {
		t.Errorf("got %q (%v)", got, err)
	}
}
