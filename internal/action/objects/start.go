package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
)

// start gives the workloads and Modules that a restore has made their replicas and their work, and returns those that should become ready.
func (r *Restore) start(ctx context.Context, among []object) (started []object, err error) {
	for _, saved := range among {
		if !startsLater(saved) || kindOf(saved) == kindModule && r.Stage == Serve {
			continue
		}
		live, err := r.live(ctx, saved)
		if err != nil || !unfinished(live) {
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			continue
		}
		spec, _ := saved.Object["spec"].(values.Tree)
		change := values.Tree{"replicas": spec["replicas"]}
		if kindOf(saved) == kindModule {
			change = values.Tree{"suspend": spec["suspend"]}
			if why := staysSuspended[savedAs(saved)]; why != "" {
				change["suspend"] = true
				r.warn(nameOf(saved) + " stays suspended, since " + why + ", and set suspend to false")
			}
		}
		if err := r.patch(ctx, live, values.Tree{"spec": change}); err != nil {
			return nil, fmt.Errorf("starting %s: %w", nameOf(saved), err)
		}
		if err := r.finishObject(ctx, saved); err != nil {
			return nil, fmt.Errorf("starting %s: %w", nameOf(saved), err)
		}
		fmt.Fprintln(r.Log, "started", nameOf(saved))
		if !r.waitsForPerson(saved, 0) {
			started = append(started, saved)
		}
	}
	return started, nil
}

// staysSuspended says why a Module is not resumed, by how it was saved.
var staysSuspended = map[string]string{
	savedUnsettled: "its spec was not what ran; correct that",
	savedChanged:   "it would undo what was changed for the copy; make the same changes in its values",
}

func (r *Restore) module(name string) object {
	if i := slices.IndexFunc(r.objects, func(o object) bool { return kindOf(o) == kindModule && o.GetName() == name }); i >= 0 {
		return r.objects[i]
	}
	return nil
}

// waitsForPerson holds for a Module that stays suspended, or needs one that does, or a Server.
func (r *Restore) waitsForPerson(saved object, depth int) bool {
	if saved == nil || depth > len(r.objects) {
		return true
	}
	suspended, _, _ := unstructured.NestedBool(saved.Object, "spec", "suspend")
	needs, _, _ := unstructured.NestedSlice(saved.Object, "spec", "dependsOn")
	return suspended || savedAs(saved) != "" || slices.ContainsFunc(needs, func(need any) bool {
		fields, _ := need.(values.Tree)
		name, _ := fields["name"].(string)
		return fields["kind"] == v1alpha1.KindServer || r.waitsForPerson(r.module(name), depth+1)
	})
}

func (r *Restore) suspendEntries(stack object) {
	entries, _, _ := unstructured.NestedSlice(stack.Object, "spec", "modules")
	for _, entry := range entries {
		fields, _ := entry.(values.Tree)
		name, _ := fields["name"].(string)
		if module := r.module(name); module != nil && staysSuspended[savedAs(module)] != "" {
			fields["suspend"] = true
			set(stack, entries, "spec", "modules")
		}
	}
}

// webhookPatience is how long objects are tried again whose webhook does not answer. Its server may be among the workloads.
const webhookPatience = time.Minute

func (r *Restore) finish(ctx context.Context) error {
	started, err := r.start(ctx, slices.Concat(filter(r.objects, scales), filter(r.objects, ofKind(kindModule))))
	if err == nil {
		err = r.ensureAll(ctx, filter(r.objects, ofKind(kindStack)))
	}
	awaitsWebhook := func(o object) bool { return r.refused[o].webhook }
	for began := time.Now(); err == nil && len(started) > 0 && slices.ContainsFunc(r.objects, awaitsWebhook) && time.Since(began) < webhookPatience; {
		r.Blocked(r.refusalOf(filter(r.objects, awaitsWebhook)).Error())
		err = r.settle(ctx)
	}
	if err := cmp.Or(err, r.relink(ctx), r.relinkUnchosen(ctx), r.refusalOf(r.refusedObjects())); err != nil {
		return err
	}
	r.warnOfMissingOwners()
	if r.Wait {
		if err := r.await(ctx, started, readiness); err != nil {
			return err
		}
	}
	return r.unmarkReplicaSets(ctx)
}
