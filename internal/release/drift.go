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

func (t *task) repairs() bool {
	return t.spec.DriftDetection.Mode == v1alpha1.DriftRepair && !t.spec.Suspend
}

// exceptions are the paths of an object that are left to others. all means the whole object.
func (t *task) exceptions(key v1alpha1.ObjectKey) (paths []string, all bool) {
	for _, exception := range t.spec.DriftDetection.Ignore {
		if exception.Picks(key.Kind, key.Name) {
			paths, all = append(paths, exception.Paths...), all || len(exception.Paths) == 0
		}
	}
	return paths, all || t.isResource(key)
}

// suspects are the places in the inventory of objects that are gone, or of which the Module has lost a field.
func (t *task) suspects(ctx context.Context, inventory []v1alpha1.InventoryItem) (places []int, err error) {
	for i, item := range inventory {
		if _, all := t.exceptions(item.ObjectKey); all || item.Fields == "" && item.Policy != v1alpha1.PolicyImmutable {
			continue
		}
		seen, err := t.see(ctx, item.ObjectKey)
		if err != nil {
			return nil, err
		}
		if seen.missing && !item.Transient || !seen.missing && !seen.restoring && item.Fields != "" && seen.fields != item.Fields {
			places = append(places, i)
		}
	}
	return places, nil
}

func (t *task) lookForDrift(ctx context.Context, seen *Observation) error {
	places, err := t.suspects(ctx, seen.Inventory)
	if err != nil || len(places) == 0 {
		return err
	}
	revisions, err := t.store.List(ctx)
	if err != nil {
		return err
	}
	revision := revisions.Find(int(t.Module.Status.Revision))
	if revision == nil || revision != revisions.Latest() {
		seen.Drift = []string{fmt.Sprintf("another program has replaced revision %d of the %s", t.Module.Status.Revision, t.releaseName())}
		return nil
	}
	objects := objectsOf(history.History{revision})
	t.hideSecretsOf(objects)
	seen.Inventory = slices.Clone(seen.Inventory)
	for _, place := range places {
		item := &seen.Inventory[place]
		i := slices.IndexFunc(objects, func(object manifests.Object) bool {
			key := resources.KeyOf(object)
			if item.Namespace == "" || key.Namespace == "" && item.Namespace == t.Module.Namespace {
				key.Namespace = item.Namespace
			}
			return key == item.ObjectKey
		})
		if i < 0 {
			continue
		}
		change, repaired, err := t.compare(ctx, item, objects[i])
		if refusal := t.refusal(err); refusal != nil || resources.IsUnknownKind(err) {
			change = t.Mask("cannot be applied again: " + err.Error())
		} else if err != nil {
			return err
		}
		if described := t.api.Describe(item.ObjectKey) + " " + change; repaired {
			seen.Repaired = append(seen.Repaired, described)
		} else if change != "" {
			seen.Drift = append(seen.Drift, described)
		}
	}
	return nil
}

// compare asks the server what applying an object would change, and then applies it if it should.
func (t *task) compare(ctx context.Context, item *v1alpha1.InventoryItem, wanted manifests.Object) (change string, repaired bool, err error) {
	live, err := t.find(ctx, item.ObjectKey)
	if err != nil || t.heldByOthers(live.object) {
		return "", false, err
	}
	wanted = t.marked(wanted, live.object)
	if change = "is missing"; live.object != nil {
		if refusal := errs.From(t.mayTake(live.object)); refusal != nil {
			return "has been taken: " + refusal.Message, false, nil //nolint:nilerr // the refusal is the drift
		}
		ignored, _ := t.exceptions(item.ObjectKey)
		foldStringData(wanted)
		for _, pointer := range ignored {
			carry(live.object.Object, wanted.Object, strings.Split(pointer, "/")[1:])
		}
		wanted.SetResourceVersion(live.object.GetResourceVersion()) // so that the two differ by nothing else
		would, err := t.put(ctx, wanted, nil, true)
		if err != nil {
			return "", false, err
		}
		paths := slices.DeleteFunc(differences("", live.object.Object, would.object.Object), func(path string) bool {
			return slices.ContainsFunc(slices.Concat(ignored, serverPaths), func(prefix string) bool { return strings.HasPrefix(path+"/", prefix+"/") })
		})
		if len(paths) == 0 {
			return "", false, nil
		}
		change = "differs at " + strings.Join(paths[:min(len(paths), 5)], ", ")
	}
	if !t.repairs() {
		return change, false, nil
	}
	result, err := t.put(ctx, wanted, nil, false)
	if err == nil && item.Fields != "" {
		item.Fields = t.fieldsOf(result.object)
	}
	return change, err == nil, err
}

var (
	serverPaths = []string{"/status", "/metadata/managedFields", "/metadata/generation", "/metadata/resourceVersion"}
	escape      = strings.NewReplacer("~", "~0", "/", "~1")
	unescape    = strings.NewReplacer("~1", "/", "~0", "~")
)

// differences lists JSON pointers, and never a value.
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

// carry copies what is at a path from the live object to the wanted one, since leaving it out could delete it.
func carry(live, wanted any, path []string) any {
	if len(path) == 0 {
		return live
	}
	key := unescape.Replace(path[0])
	switch wanted := wanted.(type) {
	case values.Tree:
		from, _ := live.(values.Tree)
		if _, sets := wanted[key]; sets {
			if wanted[key] = carry(from[key], wanted[key], path[1:]); wanted[key] == nil {
				delete(wanted, key)
			}
		}
	case []any:
		from, _ := live.([]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < min(len(from), len(wanted)) {
			wanted[i] = carry(from[i], wanted[i], path[1:])
		}
	}
	return wanted
}
