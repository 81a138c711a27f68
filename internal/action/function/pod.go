package function

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"belay.dev/belay/internal/worker"
)

// PodOverrideArg keeps its numbers and booleans, since it is a patch.
const PodOverrideArg = "podOverride"

// PodArgs shape the worker's pod.
var PodArgs = []string{PodOverrideArg, "podLabels", "podAnnotations"}

// WithPodArgs returns the names followed by PodArgs.
func WithPodArgs(names ...string) []string { return slices.Concat(names, PodArgs) }

// preparePod merges a phase's pod settings with the action's. The phase's labels and annotations win, and the action's podOverride does.
func preparePod(raw Args, pod *worker.Pod) error {
	args, err := Decode[struct{ PodLabels, PodAnnotations map[string]string }](raw)
	if err != nil {
		return err
	}
	pod.Labels = Overlay(pod.Labels, args.PodLabels)
	pod.Annotations = Overlay(pod.Annotations, args.PodAnnotations)
	if raw[PodOverrideArg] == nil {
		return nil
	}
	patch, err := json.Marshal(raw[PodOverrideArg])
	if err != nil || patch[0] != '{' {
		return errors.New("podOverride has to be a map of a pod's spec, such as {nodeSelector: {disk: ssd}}")
	}
	pod.Overrides = slices.Insert(pod.Overrides, 0, json.RawMessage(patch))
	return nil
}

// Overlay returns a new map with the entries of both, in which those of above win.
func Overlay(below, above map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, below)
	maps.Copy(all, above)
	return all
}
