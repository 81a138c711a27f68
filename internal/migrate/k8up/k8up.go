// Package k8up converts K8up's objects. Where Belay cannot do just the same, it keeps more data and says so.
package k8up

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/migrate/conversion"
)

// Version is the apiVersion that can be converted.
const Version = Group + "/v1"

// Group is the API group of K8up's objects.
const Group = "k8up.io"

// Groups are K8up's API groups, past and present.
var Groups = []string{Group, "backup.appuio.ch"}

// namespace is the conversion of one namespace, since K8up's objects affect each other only within one.
type namespace struct {
	state *conversion.State
	name  string
	// global is the Repository for the operator's global backend, if the user has named one.
	global     string
	objects    map[string][]conversion.Object
	podConfigs map[string]bool
	dumps      []dump
}

// Kinds are the kinds to read from a cluster. Archives are among them so that they get their note.
var Kinds = append([]string{"Archive"}, converted...)

var (
	converted = []string{"Schedule", "Backup", "Restore", "Prune", "Check", "PreBackupPod", "PodConfig"}
	// skipReasons says for each other kind why it is not converted.
	skipReasons = map[string]string{
		"Archive":           noArchive,
		"Snapshot":          "Belay finds it in the repository, and `belay backups` lists it",
		"EffectiveSchedule": "Belay chooses random times itself",
	}
)

const noArchive = "Belay writes no tar files to S3; for a second copy, add a Schedule with another Repository"

// Convert adds what the objects become to the ledger.
func Convert(state *conversion.State, objects []conversion.Object, global string) {
	namespaces := map[string]*namespace{}
	// By name, so that the result does not depend on the order of the files.
	slices.SortStableFunc(objects, func(a, b conversion.Object) int { return cmp.Compare(a.Name, b.Name) })
	for _, object := range objects {
		if object.WithoutNamespace {
			object.Get("metadata").Get("namespace").Notef(
				"there is none, so the result is for the namespace default; if it belongs elsewhere, import again with -n")
		}
		if !wanted(object) {
			continue
		}
		if namespaces[object.Namespace] == nil {
			namespaces[object.Namespace] = &namespace{
				state: state, name: object.Namespace, global: global,
				objects: map[string][]conversion.Object{}, podConfigs: map[string]bool{},
			}
		}
		n := namespaces[object.Namespace]
		n.objects[object.Kind] = append(n.objects[object.Kind], object)
	}
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		namespaces[name].convert()
	}
}

func wanted(object conversion.Object) bool {
	switch reason := skipReasons[object.Kind]; {
	case reason != "":
		object.PassOverf("%s", reason)
	case object.Version != Version:
		object.Get("apiVersion").Failf("only %s can be imported; if the fields are the same, write that", Version)
	case !slices.Contains(converted, object.Kind):
		object.Get("kind").Failf("K8up has no kind %q; %s", object.Kind, errs.Suggest(object.Kind, converted))
	case object.Get("metadata").Get("deletionTimestamp").Given():
		object.PassOverf("it is being deleted; to convert it all the same, remove metadata.deletionTimestamp")
	default:
		return true
	}
	return false
}

func (n *namespace) convert() {
	for _, object := range n.objects["PreBackupPod"] {
		n.preBackupPod(object)
	}
	n.schedules()
	for _, kind := range []string{"Backup", "Restore", "Prune", "Check"} {
		for _, object := range n.objects[kind] {
			n.once(object)
		}
	}
	for _, object := range n.objects["PodConfig"] {
		if !n.podConfigs[object.Name] {
			object.PassOverf("nothing that is converted refers to it; import it together with what does")
		}
	}
}

// freeName names an object after its origin, and a suffix if there is one. It adds a note if that name was taken or too long.
func (n *namespace) freeName(kind string, origin conversion.Object, suffix string) string {
	wish := strings.TrimSuffix(origin.Name+"-"+suffix, "-")
	reserved := func(name string) bool {
		// Another Schedule keeps its own name, even if it comes later.
		return kind == "Schedule" && name != origin.Name && slices.ContainsFunc(n.objects[kind], func(o conversion.Object) bool { return o.Name == name })
	}
	name := wish
	for attempt := 0; len(name) > validation.LabelValueMaxLength || reserved(name) || n.state.Has(kind, n.name, name); attempt++ {
		name = hashed(wish, fmt.Sprint(origin.Kind, wish, attempt))
	}
	if name != wish {
		origin.Get("metadata").Get("name").Notef("the %s is named %s, since %s is taken or longer than a label may be", kind, name, wish)
	}
	return name
}

// hashed is a name that fits into a label, and differs with the identity.
func hashed(stem, identity string) string {
	return fmt.Sprintf("%s-%.3x", strings.TrimRight(fmt.Sprintf("%.56s", stem), ".-"), sha256.Sum256([]byte(identity)))
}
