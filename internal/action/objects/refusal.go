package objects

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/internal/base/errs"
)

var errBeingDeleted = errors.New("an object of that name is being deleted")

// refusal is why the API server would not take an object.
type refusal struct {
	cause string
	// denied means that the requester lacks a right, and that someone else may well create the object.
	denied bool
	// webhook means that an admission or conversion webhook did not answer.
	webhook bool
}

// mayPass reports whether there was a refusal which another try could get past.
func (f refusal) mayPass() bool { return f.cause != "" && !f.denied }

// refuse records that the API server has refused an object or, if err is nil, that it has not. It returns any error that is no refusal.
func (r *Restore) refuse(o object, err error) error {
	var why refusal
	switch {
	case err == nil:
	case meta.IsNoMatchError(err):
		why.cause = fmt.Sprintf("the cluster has no %s in %s; install its CRD", o.GetKind(), o.GetAPIVersion())
		why.denied = slices.ContainsFunc(r.cluster, func(saved object) bool { return defines(saved, o) && r.known(keyOf(saved)) == nil })
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err),
		apierrors.IsInternalError(err), apierrors.IsRequestEntityTooLargeError(err), errors.Is(err, errBeingDeleted),
		strings.Contains(err.Error(), "denied the request"):
		why = refusal{cause: err.Error(), denied: isDenial(o, err), webhook: apierrors.IsInternalError(err)}
		if apierrors.IsInvalid(err) && strings.Contains(why.cause, "immutable") {
			why.cause += "; delete the object to have it created again"
		}
	default:
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		delete(r.refused, o)
		return nil
	}
	if r.refused[o] != why {
		fmt.Fprintf(r.Log, "could not create %s: %s\n", nameOf(o), why.cause)
	}
	r.refused[o] = why
	return nil
}

func defines(definition, o object) bool {
	return needs{{definitionKind, kindOf(o)}: true}.has(definition)
}

// isDenial tells RBAC's refusals from those of admission, such as a quota's. Only who may bind any role may bind one that is missing.
func isDenial(o object, err error) bool {
	message := err.Error()
	return apierrors.IsForbidden(err) && (strings.Contains(message, `" cannot `) || strings.Contains(message, "attempting to grant RBAC permissions")) ||
		apierrors.IsNotFound(err) && kindOf(o) == kindRoleBinding
}

func (r *Restore) refusedObjects() []object {
	return filter(slices.Concat(r.cluster, r.objects), func(o object) bool { return r.refused[o].cause != "" })
}

// Left names the objects that could not be created.
func (r *Restore) Left() (names []string) {
	for _, o := range r.refusedObjects() {
		names = append(names, nameOf(o))
	}
	return names
}

// refusedVolumes fails a first stage in which a PVC was refused, since the restore of its data would meet the same refusal.
func (r *Restore) refusedVolumes() error {
	return r.refusalOf(filter(r.refusedObjects(), ofKind(kindPVC)))
}

// refusalOf describes why the objects were refused. It returns nil if there are none.
func (r *Restore) refusalOf(objects []object) error {
	var denied, others []string
	for _, o := range objects {
		if why := r.refused[o]; why.denied {
			denied = append(denied, nameOf(o))
		} else {
			others = append(others, fmt.Sprintf("%s (%s)", nameOf(o), why.cause))
		}
	}
	var parts []string
	if len(others) > 0 {
		parts = append(parts, "the API server refused "+Some(others, 3)+"; remove the cause, or patch or exclude the object, and retry")
	}
	if len(denied) > 0 {
		parts = append(parts, "the ServiceAccount may not create "+Some(denied, 10)+"; have someone who may create them run `belay retry`, "+
			"or set serviceAccountName to an account that may, or exclude them")
	}
	if len(parts) == 0 {
		return nil
	}
	return errs.New(errs.Refused, "%d of the objects are left: %s", len(objects), strings.Join(parts, "; "))
}

// Some joins the first few names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
