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

// Verdict is how one object is.
type Verdict struct {
	Ready bool
	// Hopeless means that it cannot mend itself.
	Hopeless bool
	Message  string
}

// Judge applies kstatus. What that calls failed may still mend, such as a Deployment past its own
// progress deadline, so only a Module's budget gives up on it.
func Judge(object *unstructured.Unstructured) Verdict {
	if object.GetDeletionTimestamp() != nil {
		return Verdict{Message: "it is being deleted"}
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		return judgeJob(object)
	case "Pod":
		if text(object, "status", "phase") == "Failed" {
			return Verdict{Hopeless: true, Message: "it has failed"}
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		if refusal, found := condition(object, "NamesAccepted", "False"); found {
			return Verdict{Hopeless: true, Message: refusal.Message}
		}
	}
	result, err := status.Compute(object)
	if err != nil {
		return Verdict{Message: "its status cannot be read: " + err.Error()}
	}
	if result.Status == status.CurrentStatus {
		return Verdict{Ready: true}
	}
	if refusal, found := condition(object, "ReplicaFailure", "True"); found {
		return Verdict{Message: refusal.Message}
	}
	return Verdict{Message: cmp.Or(result.Message, "it is not ready")}
}

// Finished is how Helm judges a hook: a Job or a pod has to have succeeded, and anything else to exist.
func Finished(object *unstructured.Unstructured) Verdict {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		if phase := text(object, "status", "phase"); phase != "Failed" {
			return Verdict{Ready: phase == "Succeeded", Message: "it has not finished"}
		}
		return Judge(object)
	case "Job.batch":
		return judgeJob(object)
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return Judge(object)
	}
	return Verdict{Ready: true}
}

// judgeJob waits for the end, where kstatus is content with a start.
func judgeJob(job *unstructured.Unstructured) Verdict {
	if failure, found := condition(job, "Failed", "True"); found {
		return Verdict{Hopeless: true, Message: strings.TrimSuffix("it has failed: "+failure.Message, ": ")}
	}
	_, complete := condition(job, "Complete", "True")
	suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
	return Verdict{Ready: complete || suspended, Message: "it has not finished"}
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
	state, message = text(resource, "status", "state"), cmp.Or(text(resource, "status", "message"), text(resource, "status", "description"))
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
