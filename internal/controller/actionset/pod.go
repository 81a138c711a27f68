package actionset

import (
	"bytes"
	"encoding/json"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/worker"
)

// basePod holds what the pods of all steps of an action have in common.
func basePod(s step) worker.Pod {
	a := s.action
	pod := worker.Pod{Hostname: "belay-" + a.BackupID(), Labels: a.Spec.PodLabels, Annotations: a.Spec.PodAnnotations, Unowned: a.facts.deleting()}
	if a.Spec.PodOverride == nil {
		return pod
	}
	patch := json.RawMessage(a.Spec.PodOverride.Raw)
	var fields map[string]json.RawMessage
	// The container's settings, such as its memory limit, may be what killed the worker whose lock is left.
	if s.Role == v1alpha1.RoleUnlock && json.Unmarshal(patch, &fields) == nil {
		delete(fields, "containers")
		patch, _ = json.Marshal(fields)
	}
	pod.Overrides = []json.RawMessage{patch}
	return pod
}

// mayRenderSecret reports whether a phase's pod settings have a template that can reach a Secret.
func mayRenderSecret(phase *v1alpha1.BlueprintPhase) bool {
	return slices.ContainsFunc(function.PodArgs, func(name string) bool {
		text := phase.Args[name].Raw
		return bytes.Contains(text, []byte(".Secrets")) || bytes.Contains(text, []byte(".Object.data")) || bytes.Contains(text, []byte(".Profile"))
	})
}
