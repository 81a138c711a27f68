package release

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/release/history"
)

// driftDetector finds the objects that others have changed, and applies them again if the spec asks for that.
type driftDetector struct {
	*session
	revisions *revisionStore
	health    *healthChecker
	applier   *applier
}

func (d *driftDetector) repairs() bool {
	return d.spec.DriftDetection.Mode == v1alpha1.DriftRepair && !d.spec.Suspend
}

// ignoredPaths lists the paths of an object that drift detection ignores. all means that it ignores the whole object.
func (d *driftDetector) ignoredPaths(key v1alpha1.ObjectKey) (paths []string, all bool) {
	for _, exception := range d.spec.DriftDetection.Ignore {
		if exception.Picks(key.Kind, key.Name) {
			paths = append(paths, exception.Paths...)
			all = all || len(exception.Paths) == 0
		}
	}
	return paths, all || d.isResource(key)
}

// candidates returns the inventory indexes of the objects that are gone, or of which the Module has lost a field.
func (d *driftDetector) candidates(ctx context.Context, inventory []v1alpha1.InventoryItem) (indexes []int, err error) {
	for i, item := range inventory {
		if _, all := d.ignoredPaths(item.ObjectKey); all || item.Fields == "" && item.Policy != v1alpha1.PolicyImmutable {
			continue
		}
		seen, err := d.health.healthOf(ctx, item.ObjectKey)
		if err != nil {
			return nil, err
		}
		if seen.missing && !item.Transient || !seen.missing && !seen.restoring && item.Fields != "" && seen.fields != item.Fields {
			indexes = append(indexes, i)
		}
	}
	return indexes, nil
}

func (d *driftDetector) detect(ctx context.Context, seen *Observation) error {
	indexes, err := d.candidates(ctx, seen.Inventory)
	if err != nil || len(indexes) == 0 {
		return err
	}
	revisions, err := d.revisions.list(ctx)
	if err != nil {
		return err
	}
	revision := revisions.Find(int(d.Module.Status.Revision))
	if revision == nil || revision != revisions.Latest() {
		seen.Drift = []string{fmt.Sprintf("another program has replaced revision %d of the %s", d.Module.Status.Revision, d.revisions.releaseName())}
		return nil
	}
	objects := objectsOf(history.History{revision})
	d.hideSecretsOf(objects)
	seen.Inventory = slices.Clone(seen.Inventory)
	for _, index := range indexes {
		item := &seen.Inventory[index]
		i := slices.IndexFunc(objects, func(object manifests.Object) bool {
			key := resources.KeyOf(object)
			if item.Namespace == "" || key.Namespace == "" && item.Namespace == d.Module.Namespace {
				key.Namespace = item.Namespace
			}
			return key == item.ObjectKey
		})
		if i < 0 {
			continue
		}
		change, repaired, err := d.compareAndRepair(ctx, item, objects[i])
		if rejection := d.rejection(err); rejection != nil || resources.IsUnknownKind(err) {
			change = d.Mask("cannot be applied again: " + err.Error())
		} else if err != nil {
			return err
		}
		described := d.api.Describe(item.ObjectKey) + " " + change
		if repaired {
			seen.Repaired = append(seen.Repaired, described)
		} else if change != "" {
			seen.Drift = append(seen.Drift, described)
		}
	}
	return nil
}

// compareAndRepair asks the server what applying an object would change, and applies the object if drift is to be repaired.
func (d *driftDetector) compareAndRepair(
	ctx context.Context, item *v1alpha1.InventoryItem, wanted manifests.Object,
) (change string, repaired bool, err error) {
	live, err := d.get(ctx, item.ObjectKey)
	if err != nil || stoppedByOtherRestore(d.Module, live.object) {
		return "", false, err
	}
	wanted = d.withOwnership(wanted, live.object)
	change = "is missing"
	if live.object != nil {
		if rejection := errs.From(d.checkAdoptable(live.object)); rejection != nil {
			return "has been taken: " + rejection.Message, false, nil //nolint:nilerr // the rejection is the drift
		}
		ignored, _ := d.ignoredPaths(item.ObjectKey)
		foldStringData(wanted)
		for _, pointer := range ignored {
			copyLiveValue(live.object.Object, wanted.Object, strings.Split(pointer, "/")[1:])
		}
		wanted.SetResourceVersion(live.object.GetResourceVersion()) // so that the two differ by nothing else
		would, err := d.applier.serverSideApply(ctx, wanted, nil, true)
		if err != nil {
			return "", false, err
		}
		paths := slices.DeleteFunc(differences("", live.object.Object, would.object.Object), func(path string) bool {
			return slices.ContainsFunc(slices.Concat(ignored, serverPaths),
				func(prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") })
		})
		if len(paths) == 0 {
			return "", false, nil
		}
		change = "differs at " + strings.Join(paths[:min(len(paths), 5)], ", ")
	}
	if !d.repairs() {
		return change, false, nil
	}
	result, err := d.applier.serverSideApply(ctx, wanted, nil, false)
	if err == nil && item.Fields != "" {
		item.Fields = d.fieldsDigest(result.object)
	}
	return change, err == nil, err
}

var (
	serverPaths = []string{"/status", "/metadata/managedFields", "/metadata/generation", "/metadata/resourceVersion"}
	escape      = strings.NewReplacer("~", "~0", "/", "~1")
	unescape    = strings.NewReplacer("~1", "/", "~0", "~")
)

// differences lists the JSON pointers at which two values differ. It returns no values, which may be secret.
func differences(at string, a, b any) (paths []string) {
	treeA, isTreeA := a.(values.Tree)
	treeB, isTreeB := b.(values.Tree)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case isTreeA && isTreeB:
		for _, key := range sets.List(sets.KeySet(treeA).Union(sets.KeySet(treeB))) {
			paths = append(paths, differences(at+"/"+escape.Replace(key), treeA[key], treeB[key])...)
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for i := range listA {
			paths = append(paths, differences(at+"/"+strconv.Itoa(i), listA[i], listB[i])...)
		}
	case !reflect.DeepEqual(a, b):
		paths = []string{at}
	}
	return paths
}

// copyLiveValue copies the value at a path from the live object to the wanted one, since leaving the path out could delete the value.
func copyLiveValue(live, wanted any, path []string) any {
	if len(path) == 0 {
		return live
	}
	key := unescape.Replace(path[0])
	switch wanted := wanted.(type) {
	case values.Tree:
		from, _ := live.(values.Tree)
		if _, sets := wanted[key]; sets {
			wanted[key] = copyLiveValue(from[key], wanted[key], path[1:])
			if wanted[key] == nil {
				delete(wanted, key)
			}
		}
	case []any:
		from, _ := live.([]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < min(len(from), len(wanted)) {
			wanted[i] = copyLiveValue(from[i], wanted[i], path[1:])
		}
	}
	return wanted
}
