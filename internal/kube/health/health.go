// Package health judges live objects: by kstatus, by a Module's own checks, and by what their pods say.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Result is the health of one object.
type Result struct {
	Ready bool
	// Failed means that the object will not recover by itself.
	Failed  bool
	Message string
}

// Judge applies kstatus. An object that kstatus calls failed may still recover, such as a Deployment past its own progress deadline,
// so only a Module's time budget gives up on it.
func Judge(object *unstructured.Unstructured) Result {
	if object.GetDeletionTimestamp() != nil {
		return Result{Message: "it is being deleted"}
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		return judgeJob(object)
	case "Pod":
		if text(object, "status", "phase") == "Failed" {
			return Result{Failed: true, Message: "it has failed"}
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		if refusal, found := condition(object, "NamesAccepted", "False"); found {
			return Result{Failed: true, Message: refusal.Message}
		}
	}
	result, err := status.Compute(object)
	if err != nil {
		return Result{Message: "its status cannot be read: " + err.Error()}
	}
	if result.Status == status.CurrentStatus {
		return Result{Ready: true}
	}
	if refusal, found := condition(object, "ReplicaFailure", "True"); found {
		return Result{Message: refusal.Message}
	}
	return Result{Message: cmp.Or(result.Message, "it is not ready")}
}

// Finished is how Helm judges a hook: a Job or a pod has to have succeeded, and anything else to exist.
func Finished(object *unstructured.Unstructured) Result {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		if phase := text(object, "status", "phase"); phase != "Failed" {
			return Result{Ready: phase == "Succeeded", Message: "it has not finished"}
		}
		return Judge(object)
	case "Job.batch":
		return judgeJob(object)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return Judge(object)
	}
	return Result{Ready: true}
}

// judgeJob requires a Job to have finished, whereas kstatus accepts one that has started.
func judgeJob(job *unstructured.Unstructured) Result {
	if failure, found := condition(job, "Failed", "True"); found {
		return Result{Failed: true, Message: strings.TrimSuffix("it has failed: "+failure.Message, ": ")}
	}
	_, complete := condition(job, "Complete", "True")
	suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
	return Result{Ready: complete || suspended, Message: "it has not finished"}
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

func conditions(object *unstructured.Unstructured) []status.BasicCondition {
	typed, err := status.GetObjectWithConditions(object.Object)
	if err != nil {
		return nil
	}
	return typed.Status.Conditions
}

func condition(object *unstructured.Unstructured, name, value string) (status.BasicCondition, bool) {
	all := conditions(object)
	if i := slices.IndexFunc(all, func(c status.BasicCondition) bool { return c.Type == name && string(c.Status) == value }); i >= 0 {
		return all[i], true
	}
	return status.BasicCondition{}, false
}

var moduleStates = []string{"Ready", "Warning", "Error", "Processing", "Deleting"}

// ModuleState reads what a module's operator has reported in its resource.
func ModuleState(resource *unstructured.Unstructured) (state, message string) {
	state = text(resource, "status", "state")
	message = cmp.Or(text(resource, "status", "message"), text(resource, "status", "description"))
	all := conditions(resource)
	if i := slices.IndexFunc(all, func(c status.BasicCondition) bool { return c.Status != "True" && c.Message != "" }); i >= 0 && state != "Ready" {
		message = cmp.Or(message, all[i].Message)
	}
	if len(all) > 0 {
		ready, _ := condition(resource, "Ready", "True")
		message = cmp.Or(message, ready.Message, all[0].Message)
	}
	switch i := slices.IndexFunc(moduleStates, func(known string) bool { return strings.EqualFold(known, state) }); {
	case state == "":
		return "", "its operator has reported no state yet"
	case strings.EqualFold(strings.ReplaceAll(state, " ", ""), "InProgress"):
		return "Processing", message
	case i < 0:
		return "", strings.TrimSuffix(fmt.Sprintf("its operator reports the unknown state %q: %s", state, message), ": ")
	default:
		return moduleStates[i], message
	}
}
