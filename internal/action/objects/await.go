package objects

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
)

// readiness says what an object still lacks, if anything.
func readiness(live object) (lack string, err error) {
	if live == nil {
		return "", nil // a person has deleted it
	}
	seen := health.Judge(live)
	observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	if text(live, "status", "manifestState") == string(v1alpha1.ManifestError) && observed == live.GetGeneration() {
		return "", errs.New(errs.NotReady,
			"the data and the objects are back, but %s has failed: %s; mend that, and run `belay retry module/%s`", nameOf(live), seen.Message, live.GetName())
	}
	return seen.Message, nil
}

const (
	awaitPoll = 500 * time.Millisecond
	// causePoll is how often the pods and Events of the objects are asked for the cause of a wait, and how long a wait goes unreported.
	causePoll = 4 * time.Second
	// mostCauses is how many objects are asked at a time.
	mostCauses = 10
)

// await waits until judge finds nothing lacking in any of the objects. Its only limit is the worker's deadline.
func (r *Restore) await(ctx context.Context, objects []object, judge func(live object) (lack string, err error)) error {
	defer r.Blocked("")
	told, asked := "", time.Now()
	return wait.PollUntilContextCancel(ctx, awaitPoll, true, func(ctx context.Context) (bool, error) {
		limit := 1
		if time.Since(asked) >= causePoll {
			limit, asked = mostCauses, time.Now()
		}
		var waiting []object
		var causes []string
		for ; len(objects) > 0 && len(waiting) < limit; objects = objects[1:] {
			lack, err := r.lackOf(ctx, objects[0], judge, limit > 1)
			if err != nil {
				return false, err
			}
			if lack != "" {
				waiting = append(waiting, objects[0])
				causes = append(causes, "waiting for "+nameOf(objects[0])+": "+lack)
			}
		}
		objects = append(waiting, objects...)
		if report := strings.Join(causes, "; "); limit > 1 && report != told && report != "" {
			told = report
			fmt.Fprintln(r.Log, report)
			r.Blocked(report)
		}
		return len(objects) == 0, nil
	})
}

// lackOf judges the live object. With explain, it adds what its pods and Events say. A failed read is a lack, and is tried again.
func (r *Restore) lackOf(ctx context.Context, o object, judge func(object) (string, error), explain bool) (string, error) {
	live, err := r.live(ctx, o)
	if err != nil {
		return err.Error(), nil //nolint:nilerr // It is asked again.
	}
	lack, err := judge(live)
	if lack == "" || live == nil || !explain {
		return lack, err
	}
	if cause := health.Cause(ctx, r.Core, live); cause != "" {
		lack += " (" + cause + ")"
	}
	return lack, err
}
