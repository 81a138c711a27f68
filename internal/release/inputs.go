package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

// inputs is what a Module takes from other objects.
type inputs struct {
	*session
	// files are a chart's archive or manifests, by key.
	files, credentials map[string][]byte
	// from has one entry for each of spec.valuesFrom, nil if it is missing. imported has one for each import.
	from     [][]byte
	imported []any

	// read is what the digest covers. It includes the objects' UIDs, so that a viewer cannot guess a password from the digest.
	read []any
	// missing is the first thing that is needed and does not exist.
	missing error
}

func (in *inputs) digest() string { return Digest(in.read) }

func contentOf(object manifests.Object) map[string][]byte {
	content := map[string][]byte{}
	for field, encoded := range map[string]bool{"data": object.GetKind() == kindSecret, "binaryData": true} {
		entries, _, _ := unstructured.NestedStringMap(object.Object, field)
		for key, text := range entries {
			content[key] = []byte(text)
			if encoded {
				content[key], _ = base64.StdEncoding.DecodeString(text) // the server has checked it
			}
		}
	}
	return content
}

// readContent returns one key of a ConfigMap or Secret or, if no key is named, all keys.
func (in *inputs) readContent(ctx context.Context, kind string, from v1alpha1.ContentReference, optional bool) (map[string][]byte, error) {
	if from.Name == "" {
		return nil, nil
	}
	found, err := in.getAndWatch(ctx, v1alpha1.ObjectKey{APIVersion: "v1", Kind: kind, Name: from.Name})
	if err != nil {
		return nil, err
	}
	var content map[string][]byte
	missing := waitingFor(kind+"/"+from.Name, "it does not exist; create it")
	if found.object != nil {
		content, missing = contentOf(found.object), nil
		in.read = append(in.read, found.object.GetUID())
		maps.DeleteFunc(content, func(key string, _ []byte) bool { return from.Key != "" && key != from.Key })
		if from.Key != "" && len(content) == 0 {
			missing = waitingFor(kind+"/"+from.Name, "it has no key %s; add that, or name another", from.Key)
		}
	}
	in.read = append(in.read, content)
	if !optional {
		in.missing = cmp.Or(in.missing, missing)
	}
	return content, nil
}

func (t *task) readInputs(ctx context.Context) (in *inputs, err error) {
	in = &inputs{session: t.session}
	var files v1alpha1.ContentReference
	var secret string
	if helm := t.spec.Helm; helm != nil {
		files, secret = helm.ConfigMapRef, helm.SecretRef.Name
	} else {
		files, secret = t.spec.Manifests.ConfigMapRef, t.spec.Manifests.SecretRef.Name
	}
	if in.files, err = in.readContent(ctx, kindConfigMap, files, false); err != nil {
		return nil, err
	}
	if in.credentials, err = in.readContent(ctx, kindSecret, v1alpha1.ContentReference{Name: secret}, false); err != nil {
		return nil, err
	}
	for _, source := range t.spec.ValuesFrom {
		key := cmp.Or(source.ValuesKey, "values.yaml")
		content, err := in.readContent(ctx, source.Kind, v1alpha1.ContentReference{Name: source.Name, Key: key}, source.Optional)
		if err != nil {
			return nil, err
		}
		in.from = append(in.from, content[key])
	}
	for _, each := range t.Imports {
		var value any
		if each.Value != nil {
			err = json.Unmarshal(each.Value.Raw, &value)
		} else {
			var secret manifests.Object
			if value, secret, err = t.readExport(ctx, each.Export); secret != nil {
				in.read = append(in.read, secret.GetUID(), value)
			}
		}
		if _, lacking := errors.AsType[objectError](err); lacking {
			in.missing = cmp.Or(in.missing, err)
		} else if err != nil {
			return nil, err
		}
		in.imported = append(in.imported, value)
	}
	return in, nil
}

// mergeValues merges valuesFrom, the spec's values and the imports, and registers the secret ones for masking.
func (in *inputs) mergeValues() (values.Tree, error) {
	in.hide(string(in.credentials["password"]), string(in.credentials["token"]))
	under, over := values.Tree{}, values.Tree{}
	setAt := func(path string, value any, secret bool) error {
		tree, err := values.At(path, value)
		over = values.Merge(over, tree)
		if secret {
			in.hide(values.Strings(value)...)
		}
		return err
	}
	var flaws []error
	var budget safeyaml.Budget
	for i, source := range in.spec.ValuesFrom {
		switch secret := source.Kind == kindSecret; {
		case in.from[i] == nil:
		case source.TargetPath != "":
			flaws = append(flaws, setAt(source.TargetPath, string(in.from[i]), secret))
		default:
			tree, err := values.Parse(&budget, in.from[i])
			under = values.Merge(under, tree)
			if secret {
				in.hide(values.Strings(tree)...)
			}
			if errors.Is(err, safeyaml.ErrLimit) {
				return nil, errs.New(errs.Invalid, "the values in %s/%s: %v", source.Kind, source.Name, err)
			}
			if err != nil && secret { // the parser may quote it
				err = errors.New("it is not valid YAML, or not a map")
			}
			if err != nil {
				flaws = append(flaws,
					fmt.Errorf("the values in %s/%s: %w; correct them or, for a single value, give a targetPath", source.Kind, source.Name, err))
			}
		}
	}
	for i, each := range in.Imports {
		flaws = append(flaws, setAt(each.TargetPath, in.imported[i], each.Value == nil))
	}
	if flaw := cmp.Or(flaws...); flaw != nil {
		return nil, errs.New(errs.Invalid, "%v", flaw)
	}
	return values.Merge(values.Merge(under, values.Of(in.spec.Values)), over), nil
}

func (in *inputs) keys() []string { return slices.Sorted(maps.Keys(in.files)) }

// learnSecrets reads the inputs, so that their secrets are masked in messages.
func (t *task) learnSecrets(ctx context.Context) (*inputs, error) {
	in, err := t.readInputs(ctx)
	if err == nil {
		_, _ = in.mergeValues() // an operation reports what is wrong with them
	}
	return in, err
}
