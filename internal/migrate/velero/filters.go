package velero

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
)

// home is Belay's own namespace, unless it was installed elsewhere.
const home = "belay-system"

func isPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// readNamespaces returns the names in a list, sorted, and apart from them its patterns.
func readNamespaces(list conversion.Field) (names, patterns []string) {
	for _, text := range list.Texts() {
		switch {
		case isPattern(text):
			patterns = append(patterns, text)
		case len(validation.IsDNS1123Label(text)) > 0:
			list.Failf("%q cannot name a namespace; give each name as an item of its own", text)
		default:
			names = append(names, text)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), patterns
}

// namespaceSelector chooses at least the namespaces of a template. A label selector cannot match a pattern of names.
func namespaceSelector(template conversion.Field) metav1.LabelSelector {
	includes, excludes := template.Get("includedNamespaces"), template.Get("excludedNamespaces")
	included, includedPatterns := readNamespaces(includes)
	excluded, excludedPatterns := readNamespaces(excludes)
	if len(includedPatterns) > 0 && !slices.Contains(includedPatterns, "*") {
		includes.Notef("a policy cannot match names by a pattern (%s), so it backs up every namespace that is not excluded by name; "+
			"to narrow it, label the namespaces and change namespaceSelector", strings.Join(includedPatterns, ", "))
	}
	if len(excludedPatterns) > 0 {
		excludes.Notef("a policy cannot match names by a pattern (%s), so those namespaces are backed up too; "+
			"to leave them out, name them in namespaceSelector", strings.Join(excludedPatterns, ", "))
	}
	if slices.Contains(included, home) {
		includes.Notef("a policy never backs up Belay's own namespace, which is %s by default", home)
	}
	if len(included) == 0 || len(includedPatterns) > 0 {
		return byName(metav1.LabelSelectorOpNotIn, excluded)
	}
	included = slices.DeleteFunc(included, func(name string) bool { return slices.Contains(excluded, name) })
	if len(included) == 0 {
		excludes.Failf("it has every namespace that is included, so nothing is left to back up; correct one of the two lists")
	}
	return byName(metav1.LabelSelectorOpIn, included)
}

func byName(operator metav1.LabelSelectorOperator, names []string) metav1.LabelSelector {
	if len(names) == 0 {
		return metav1.LabelSelector{}
	}
	return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: operator, Values: names}}}
}

// coreResources are those that may be excluded with no group. PVCs are not among them, since their data is backed up in any case.
var coreResources = []string{"secret", "secrets", "configmap", "configmaps", "cm"}

// backupOptions carries over the excluded resources that are sure to mean the same. To Velero, a name with no group is one
// resource, while to Belay it is that of every group. A dot at its end confines it to the core group.
func backupOptions(template conversion.Field) map[string]string {
	var kinds []string
	for _, name := range []string{"excludedResources", "excludedNamespaceScopedResources"} {
		list := template.Get(name)
		var lost []string
		for _, resource := range list.Texts() {
			switch resource = strings.ToLower(resource); {
			case resource == "events" || resource == "events.events.k8s.io": // no backup has them
			case slices.Contains(coreResources, resource):
				kinds = append(kinds, resource+".")
			case strings.Contains(resource, ".") && len(validation.IsDNS1123Subdomain(resource)) == 0:
				kinds = append(kinds, resource)
				list.Notef("it becomes the option excludeKinds, which leaves out namespaced objects, and neither cluster-scoped ones nor a volume's data")
			default:
				lost = append(lost, resource)
			}
		}
		if len(lost) > 0 {
			list.Notef("%s: %s, so those are backed up too; to leave a kind out, add it to options.excludeKinds as KIND.GROUP",
				conversion.NotCarried, strings.Join(lost, ", "))
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	return map[string]string{"excludeKinds": strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds))), ",")}
}

// noteClusterResources covers the case in which Velero saves all cluster-scoped objects although no field says so.
func noteClusterResources(template conversion.Field, policy *v1alpha1.BackupPolicy) {
	if field := template.Get("includeClusterResources"); !field.Given() && len(policy.Spec.NamespaceSelector.MatchExpressions) == 0 {
		field.Notef("for a backup of all namespaces, Velero saves every cluster-scoped object by default. %s", neededOnly)
	}
}
