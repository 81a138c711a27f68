package health

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	parsed := &unstructured.Unstructured{}
	testkit.Must(t, yaml.Unmarshal([]byte("{metadata: {name: a, generation: 2}, "+text+"}"), parsed))
	return parsed
}

func TestJudge(t *testing.T) {
	const widget = "apiVersion: a.test/v1, kind: Widget, "
	check, err := Compile(v1alpha1.ReadinessCheck{
		ObjectSelector: v1alpha1.ObjectSelector{Kind: "Widget"}, Ready: "status.phase == 'Up'", Failed: "self.status.errors > 2",
	})
	testkit.Must(t, err)
	for text, want := range map[string]Result{
		"apiVersion: apps/v1, kind: Deployment, status: {observedGeneration: 2, " +
			"conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}": {Message: "Progress deadline exceeded"},
		"apiVersion: apps/v1, kind: Deployment, status: {observedGeneration: 2, " +
			"conditions: [{type: ReplicaFailure, status: 'True', message: no quota}]}": {Message: "no quota"},
		"apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}":                   {Message: "Deployment not Available"},
		"apiVersion: batch/v1, kind: Job, status: {startTime: '2026-01-01T00:00:00Z'}": {Message: "*"},
		"apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True', message: too often}]}": {
			Failed: true, Message: "too often",
		},
		"apiVersion: v1, kind: Pod, status: {phase: Failed}": {Failed: true,
			Message: "*"},
		widget + "spec: {}":                                   {Message: "status.phase == 'Up'*no such key: phase"},
		widget + "status: {phase: Up}":                        {Ready: true},
		widget + "status: {errors: 3}":                        {Failed: true, Message: "self.status.errors > 2"},
		widget + "status: {errors: 3, observedGeneration: 1}": {Message: "spec"},
		widget + "status: {phase: Up, conditions: [{type: Ready, status: 'False', message: wait}]}": {Message: "wait"},
	} {
		got := Checks{check}.Judge(object(t, text), false)
		testkit.Equal(t, []bool{got.Ready, got.Failed, got.Message == ""}, []bool{want.Ready, want.Failed, want.Message == ""})
		testkit.Names(t, got.Message, want.Message)
	}
	for expression, want := range map[string]string{"status.": `"status."*Syntax error`, "1 + 1": `"1 + 1"*int`} {
		_, err := Compile(v1alpha1.ReadinessCheck{Ready: expression})
		testkit.Names(t, err.Error(), want)
	}
}

func TestModuleState(t *testing.T) {
	for status, want := range map[string]string{
		"": "/*",
		"state: Error, conditions: [{type: A, status: 'True', message: fine}, {type: B, status: 'False', message: no backend}]": "Error/no backend",
		"state: warning, message: expires soon": "Warning/expires soon",
		"state: In Progress":                    "Processing/",
		"state: Sleepy":                         `/*"Sleepy"`,
	} {
		state, message := ModuleState(object(t, "apiVersion: a.test/v1, kind: Shop, status: {"+status+"}"))
		wantState, wantMessage, _ := strings.Cut(want, "/")
		testkit.Equal(t, []any{state, message == ""}, []any{wantState, wantMessage == ""})
		testkit.Names(t, message, wantMessage)
	}
}
