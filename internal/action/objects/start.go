package objects

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/values"
)

func (r *Restore) all(which func(object) bool) []object {
	return slices.DeleteFunc(slices.Clone(r.objects), func(o object) bool { return !which(o) })
}

func ofKind(kind string) func(object) bool { return func(o object) bool { return kindOf(o) == kind } }

// start gives the workloads and Modules that a restore has made their replicas and their work, and returns those that should become ready.
func (r *Restore) start(ctx context.Context, among []object) (started []object, err error) {
	for _, saved := range among {
		if !scales(saved) && (kindOf(saved) != kindModule || r.Stage == Serve) {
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
			if unsettled(saved) {
				change["suspend"] = true
				r.Notes = append(r.Notes, nameOf(saved)+" stays suspended, since its spec was not what ran; correct that, and set suspend to false")
			}
		}
		if err := r.patch(ctx, live, values.Tree{"spec": change}); err != nil {
			return nil, fmt.Errorf("starting %s: %w", nameOf(saved), err)
		}
		if err := r.finishObject(ctx, saved, live); err != nil {
			return nil, fmt.Errorf("starting %s: %w", nameOf(saved), err)
		}
		fmt.Fprintln(r.Log, "started", nameOf(saved))
		if saved.GetAnnotations()[annotationSavedAs] == "" && !r.waitsForPerson(saved, 0) {
			started = append(started, saved)
		}
	}
	return started, nil
}

func unsettled(module object) bool {
	return module.GetAnnotations()[annotationSavedAs] == savedUnsettled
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
	return suspended || saved.GetAnnotations()[annotationSavedAs] != "" || slices.ContainsFunc(needs, func(need any) bool {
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
		if module := r.module(name); module != nil && unsettled(module) {
			fields["suspend"] = true
			set(stack, entries, "spec", "modules")
		}
	}
}

func (r *Restore) finish(ctx context.Context) error {
	started, err := r.start(ctx, slices.Concat(r.all(scales), r.all(ofKind(kindModule))))
	for _, stack := range r.all(ofKind(kindStack)) {
		err = cmp.Or(err, r.ensure(ctx, stack, true))
	}
	if err = cmp.Or(err, r.refusal()); err != nil {
		return err
	}
	lent := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: account.RestoreBinding}}
	if err := r.API.Delete(ctx, lent); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if r.Wait {
		if err := r.await(ctx, started, readiness); err != nil {
			return err
		}
	}
	return r.unmarkReplicaSets(ctx)
}

func (r *Restore) refusal() error {
	if len(r.refused) == 0 {
		return nil
	}
	cure := "remove the cause"
	if r.forbidden {
		cure = "give the service account the rights, as with `belay enable " + r.Namespace + " --role admin`"
	}
	return errs.New(errs.Refused, "%d of the objects could not be created: %s; %s, and run `belay retry`", len(r.refused), Some(r.refused, 3), cure)
}

// Some joins the first few names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// readiness says what an object still lacks, if anything.
func readiness(live object) (lack string, err error) {
	if live == nil {
		return "", nil // a person has deleted it
	}
	seen := health.Judge(live)
	observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	state, _, _ := unstructured.NestedString(live.Object, "status", "manifestState")
	if state == string(v1alpha1.ManifestError) && observed == live.GetGeneration() {
		return "", errs.New(errs.NotReady,
			"the data and the objects are back, but %s has failed: %s; mend that, and run `belay retry module/%s`", nameOf(live), seen.Message, live.GetName())
	}
	return seen.Message, nil
}

// await waits until judge finds nothing lacking in any of the objects. Its only limit is the worker's deadline.
func (r *Restore) await(ctx context.Context, objects []object, judge func(live object) (lack string, err error)) error {
	var told string
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		for ; len(objects) > 0; objects = objects[1:] {
			var lack string
			if live, err := r.live(ctx, objects[0]); err != nil {
				lack = err.Error()
			} else if lack, err = judge(live); err != nil {
				return false, err
			}
			if lack == "" {
				continue
			}
			if line := "waiting for " + nameOf(objects[0]) + ": " + lack; line != told {
				told = line
				fmt.Fprintln(r.Log, line)
			}
			return false, nil
		}
		return true, nil
	})
}
