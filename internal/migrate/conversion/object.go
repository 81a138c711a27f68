package conversion

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/yamlfile"
)

// Object is an object that is to be converted.
type Object struct {
	Field
	Node            yamlfile.Node
	Version, Kind   string
	Namespace, Name string
	// WithoutNamespace means that nothing names the object's namespace, which is then "default".
	WithoutNamespace bool
}

type identity struct{ group, kind, namespace, name string }

// GroupOf is the group in an apiVersion.
func GroupOf(version string) string {
	group, _, _ := strings.Cut(version, "/")
	return group
}

// Open begins to track an object. It reports false for one that cannot be decoded.
func (s *State) Open(node yamlfile.Node) (_ Object, sound bool) {
	// This finds repeated keys and endless anchors, also where no conversion looks.
	if _, flaws := node.Decode(&apiextensionsv1.JSON{}); len(flaws) > 0 {
		s.Fail(flaws...)
		return Object{}, false
	}
	root := Field{s, []*trackedNode{{Node: node}}}
	meta := root.Get("metadata")
	own := meta.Get("namespace").Text()
	object := Object{
		Field: root, Node: node, WithoutNamespace: own == "" && s.namespace == "", Version: root.Get("apiVersion").Text(), Kind: root.Get("kind").Text(),
		Namespace: cmp.Or(own, s.namespace, metav1.NamespaceDefault), Name: meta.Get("name").Text(),
	}
	if s.namespace != "" && s.namespace != object.Namespace {
		meta.Get("namespace").Failf("it is %s, but -n says %s; drop one of the two", own, s.namespace)
	}
	// The server wrote these, about the old object.
	root.Get("status").Dismiss()
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers"} {
		meta.Get(name).Dismiss()
	}
	if prefix := meta.Get("generateName"); object.Name != "" {
		prefix.Dismiss()
	} else if object.Name = strings.TrimRight(prefix.Text(), "-."); object.Name != "" {
		prefix.Notef("the result has the fixed name %s, so that applying it twice does nothing twice", object.Name)
	}
	if !blueprint.ValidName(object.Name) {
		meta.Get("name").Failf("%q cannot name an object; use lower-case letters, digits and -", object.Name)
	}
	if len(validation.IsDNS1123Label(object.Namespace)) > 0 {
		meta.Get("namespace").Failf("%q cannot name a namespace; use lower-case letters, digits and -", object.Namespace)
	}
	id := identity{GroupOf(object.Version), object.Kind, object.Namespace, object.Name}
	if first := s.opened[id]; first != nil {
		meta.Get("name").Failf("the %s %s is also at %s:%d; keep one", object.Kind, object.Name, first.File, first.Line)
	}
	s.opened[id] = root.top()
	return object, true
}

// PassOverf leaves the whole object out, and says why and what to do.
func (o Object) PassOverf(format string, args ...any) {
	o.Dismiss()
	o.Notef("the %s %q "+PassedOver+": "+format, append([]any{o.Kind, o.Name}, args...)...)
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// managing matches the keys by which a tool marks an object as its own. The tool may delete such an object if it has not made it.
var managing = regexp.MustCompile(`^(([^/]*\.)?(helm\.sh|argoproj\.io|fluxcd\.io|k8up\.io|belay\.dev)/|app\.kubernetes\.io/(instance|managed-by)$)`)

// Meta is the metadata for something that is made of the object.
func (o Object) Meta(name string) metav1.ObjectMeta {
	carried := func(field Field) map[string]string {
		pairs := Merged[map[string]string](field)
		maps.DeleteFunc(pairs, func(key, _ string) bool {
			if managing.MatchString(key) {
				field.Get(key).Notef(NotCarried + ": it ties the old object to the tool that manages it, which sets its own on the new one")
				return true
			}
			return key == lastApplied
		})
		return pairs
	}
	meta := o.Get("metadata")
	meta.Get("ownerReferences").Dropf("the result has no owner; see that the old one's owner stops making such objects")
	return metav1.ObjectMeta{Namespace: o.Namespace, Name: name, Labels: carried(meta.Get("labels")), Annotations: carried(meta.Get("annotations"))}
}
