package migrate

import (
	"errors"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/migrate/k8up"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/migrate/velero"
)

// needsImport names the operator of each API group whose objects have to be converted first.
var needsImport = map[string]string{k8up.Group: "K8up", velero.Group: "Velero"}

// Decode takes the outcome of reading nodes, and gives the objects that have no fault. Kanister's are taken as they are.
func Decode(nodes []yamlfile.Node, err error) ([]yamlfile.Document, error) {
	var documents []yamlfile.Document
	errs := []error{err}
	for _, node := range nodes {
		document, faults := kanister.ReadDocument(node)
		version, kind := node.Field("apiVersion"), node.Field("kind").Text()
		if operator := needsImport[conversion.GroupOf(version.Text())]; kind != "" && operator != "" {
			faults = []yamlfile.Remark{version.Remarkf("this %s is %s's; convert it with `belay import -f`", kind, operator)}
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
