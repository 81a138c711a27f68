package migrate

import (
	"errors"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/migrate/k8up"
	"belay.dev/belay/internal/migrate/kanister"
)

// Decode takes the outcome of reading nodes, and gives the objects that have no fault. Kanister's are taken as they are.
func Decode(nodes []yamlfile.Node, err error) ([]yamlfile.Document, error) {
	var documents []yamlfile.Document
	errs := []error{err}
	for _, node := range nodes {
		document, faults := kanister.ReadDocument(node)
		if version, kind := node.Field("apiVersion"), node.Field("kind").Text(); kind != "" && strings.HasPrefix(version.Text(), k8up.Group+"/") {
			faults = []yamlfile.Remark{version.Remarkf("this %s is K8up's; convert it with `belay import -f`", kind)}
		}
		errs = append(errs, yamlfile.Join(faults))
		if len(faults) == 0 {
			documents = append(documents, document)
		}
	}
	return documents, errors.Join(errs...)
}

// Decodes reports whether Decode is meant for the objects of an apiVersion: Belay's, Kanister's, or those that lack one.
func Decodes(version string) bool {
	group := conversion.GroupOf(version)
	return version == "" || group == v1alpha1.GroupVersion.Group || group == kanister.Group
}
