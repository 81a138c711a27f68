package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

// task is what a sub-job does. Its name is the task, a colon, and what it works on.
type task string

const (
	taskFlush      task = "flush"
	taskCut        task = "cut"
	taskClone      task = "clone"
	taskCopy       task = "copy"
	taskDump       task = "dump"
	taskCopyRest   task = "rest"
	taskRelease    task = "release"
	taskKept       task = "kept"
	taskRepository task = "repository"
	taskLoad       task = "load"
	taskExtras     task = "extras"
	taskOpen       task = "open"
)

// span is a range of a phase's progress, in percent.
type span struct{ from, to int32 }

// part is the ith of some equal parts of the span.
func (s span) part(i, of int) span {
	width := int(s.to - s.from)
	return span{s.from + int32(width*i/of), s.from + int32(width*(i+1)/of)}
}

func (s span) subJob(does task, subject string) v1alpha1.SubJob {
	return v1alpha1.SubJob{Name: string(does) + ":" + subject, From: s.from, To: s.to}
}

func currentSubJob(call function.Call) (does task, subject string) {
	name, subject, _ := strings.Cut(call.Phase.CurrentSubJob().Name, ":")
	return task(name), subject
}

var (
	anyFailure = []string{function.AnyReason}
	// startFailures are those of a worker whose volume could not be made or attached.
	startFailures = []string{string(errs.PodNotStarted), string(errs.Unschedulable)}
	// deaths are the failures of a worker that could not clean up after itself.
	deaths = []string{string(errs.WorkerLost), string(errs.Evicted), string(errs.OOMKilled)}
)

// runWithHooks runs a sub-job that may hold the application. If its worker dies, another runs the post hooks.
// The move is Done after a tolerated failure too, and such a death is one.
func runWithHooks(call function.Call, subJob v1alpha1.SubJob) rules.Move {
	if call.Phase.Item.Hooks {
		subJob.Tolerates = slices.Concat(subJob.Tolerates, deaths)
	}
	if failure := call.FailureOf(subJob.Name); failure != nil && call.Phase.Item.Hooks && slices.Contains(deaths, string(failure.Reason)) {
		release := span{subJob.From, subJob.From}.subJob(taskRelease, subJob.Name)
		return call.RunSubJob(release)
	}
	return call.RunSubJob(subJob)
}

// halfTime is when half of the run's remaining time has passed. Giving up by then leaves time for another method.
func halfTime(call function.Call) time.Time {
	return call.Now.Add(call.Set.Status.Deadline.Sub(call.Now) / 2)
}

// owned gives an object the phase as creator and, within its namespace, the ActionSet as owner.
// The owner keeps it out of a backup of the namespace, and has it collected if the ActionSet is removed by force.
func owned(call function.Call, object *unstructured.Unstructured) *unstructured.Unstructured {
	object.SetAnnotations(map[string]string{v1alpha1.AnnotationCreator: call.ID})
	if call.Namespace() == call.Set.Namespace {
		object.SetOwnerReferences([]metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "ActionSet", Name: call.Set.Name, UID: call.Set.UID, Controller: new(true),
		}})
	}
	return object
}

// nameFor names an object that a phase makes for a PVC. It is the same after a restart, and at most 63 characters long.
func nameFor(call function.Call, prefix, pvc string) string {
	stem := strings.TrimRight(fmt.Sprintf("%.50s", prefix+pvc), ".-")
	return fmt.Sprintf("%s-%.5x", stem, sha256.Sum256([]byte(call.ID+pvc)))
}

// create is objects.CreateObject for an object that has its name.
func create(ctx context.Context, call function.Call, object *unstructured.Unstructured) (rules.Move, error) {
	return objects.CreateObject(ctx, call, function.Text(object.GetName()), object)
}

// storeOnce is a step for InOrder that stores what find returns, unless the key has a value. It then reads the value into a variable.
func storeOnce[T any](call function.Call, key function.Value[T], into *T, find func() (T, error)) (_ rules.Move, err error) {
	if key.IsSet(call) {
		*into, err = key.Get(call)
		return rules.Move{Done: true}, err
	}
	value, err := find()
	if err != nil {
		return rules.Move{}, err
	}
	return key.Set(call, value)
}

// warnOnce is a step for InOrder that adds a warning.
func warnOnce(call function.Call, warning string) rules.Move {
	if move, fresh := call.Warn(warning); fresh {
		return move
	}
	return rules.Move{Done: true}
}
