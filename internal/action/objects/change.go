package objects

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

// patch is a parsed v1alpha1.ObjectPatch. It has either operations or a merge.
type patch struct {
	target     Pattern
	operations jsonpatch.Patch
	merge      []byte
	applied    bool
}

func parsePatches(given []v1alpha1.ObjectPatch) ([]patch, error) {
	patches := make([]patch, len(given))
	for i, each := range given {
		var err error
		if patches[i].target, err = ParsePattern(each.Target); err != nil {
			return nil, err
		}
		if err := patches[i].parse(each.Patch); err != nil {
			return nil, errs.New(errs.Invalid, "the patch for %q is not valid (%v); write it like {spec: {replicas: 1}}, "+
				"or like [{op: remove, path: /spec/replicas}]", each.Target, err)
		}
	}
	return patches, nil
}

func (p *patch) parse(source string) error {
	if err := new(safeyaml.Budget).Check([]byte(source)); err != nil {
		return err
	}
	data, err := yaml.YAMLToJSONStrict([]byte(source))
	switch {
	case err != nil:
	case bytes.HasPrefix(data, []byte("[")):
		p.operations, err = jsonpatch.DecodePatch(data)
	case bytes.HasPrefix(data, []byte("{")):
		p.merge = data
	default:
		err = errors.New("it is neither a map nor a list")
	}
	return err
}

func (p *patch) apply(o object) error {
	before := keyOf(o) + " in " + o.GetNamespace()
	data, err := p.patched(o)
	if err == nil {
		err = o.UnmarshalJSON(data)
	}
	if err == nil && before != keyOf(o)+" in "+o.GetNamespace() {
		err = errors.New("it changes the kind, the name or the namespace")
	}
	if err != nil {
		return errs.New(errs.Invalid, "the patch for %q does not fit %s: %v; correct it, or narrow its target", p.target.text, before, err)
	}
	p.applied = true
	return nil
}

// mostCopiedBytes keeps a JSON patch from doubling an object again and again.
const mostCopiedBytes = 3 << 20

func (p *patch) patched(o object) ([]byte, error) {
	data, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if p.merge == nil {
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = mostCopiedBytes
		return p.operations.ApplyWithOptions(data, options)
	}
	if typed, err := clientgoscheme.Scheme.New(o.GroupVersionKind()); err == nil {
		return strategicpatch.StrategicMergePatch(data, p.merge, typed)
	}
	return jsonpatch.MergePatch(data, p.merge)
}

// applyPatches reports whether any patch was for the object.
func (c *chooser) applyPatches(o object) (patched bool, _ error) {
	for i := range c.patches {
		if !c.patches[i].target.Matches(identityOf(o)) {
			continue
		}
		if err := c.patches[i].apply(o); err != nil {
			return false, err
		}
		patched = true
	}
	return patched, nil
}

// mapClasses changes the storage classes in PVCs, in their templates, and in custom resources.
// A PVC that gets another class no longer asks for its old volume.
func (c *chooser) mapClasses(o object) {
	if c.StorageClass == "" && len(c.StorageClasses) == 0 {
		return
	}
	before := text(o, "spec", "storageClassName")
	eachField(o.Object["spec"], func(parent values.Tree, field string) {
		if class, isText := parent[field].(string); isText && slices.Contains(classFields, field) {
			c.mapped[class] = true
			parent[field] = cmp.Or(c.StorageClass, c.StorageClasses[class], class)
		}
	})
	if kindOf(o) != kindPVC {
		return
	}
	if c.StorageClass != "" {
		set(o, c.StorageClass, "spec", "storageClassName")
	}
	if text(o, "spec", "storageClassName") != before {
		detach(o)
	}
}

// detach has a PVC ask for a new volume. It reports whether the PVC had asked for a certain one.
func detach(pvc object) bool {
	_, selects, _ := unstructured.NestedMap(pvc.Object, "spec", "selector")
	named := text(pvc, "spec", "volumeName") != ""
	unstructured.RemoveNestedField(pvc.Object, "spec", "volumeName")
	unstructured.RemoveNestedField(pvc.Object, "spec", "selector")
	return named || selects
}
