package migrate

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/testkit"
)

func TestDecodeGoesByTheAPIVersion(t *testing.T) {
	decode := func(version string) ([]yamlfile.Document, error) {
		text := "apiVersion: " + version + "\nkind: Blueprint\nmetadata: {name: b}\nactions: {backup: {phases: [{name: p, func: KubeTask}]}}"
		return Decode(yamlfile.ParseNodes("bp.yaml", strings.NewReader(text)))
	}
	own, err := decode("belay.dev/v1alpha1")
	testkit.Must(t, err)
	theirs, err := decode("cr.kanister.io/v1alpha1")
	testkit.Must(t, err)
	testkit.Equal(t, theirs[0].Object, own[0].Object)
	testkit.Equal(t, []bool{own[0].Foreign, theirs[0].Foreign}, []bool{false, true})

	for version, cure := range map[string]string{
		"k8up.io/v1": "`belay import -f`", "velero.io/v1": "Velero*`belay import -f`", "cr.kanister.io/v2": "cr.kanister.io/v1alpha1",
	} {
		documents, err := decode(version)
		testkit.Equal(t, len(documents), 0)
		testkit.Names(t, err.Error(), "bp.yaml:1: apiVersion:*"+cure)
	}
}
