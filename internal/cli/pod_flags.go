package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/yamlfile"
)

// podFlags are the flags that configure the worker pods of a run in a cluster.
type podFlags struct {
	serviceAccount      string
	override            patchFlag
	labels, annotations pairsFlag
}

func (p *podFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.serviceAccount, "service-account", "", "run as the service account of this `NAME` (default belay)")
	flags.Var(&p.override, "pod-override", "patch the spec of worker pods, from a file or with YAML in { }")
	flags.Var(&p.labels, "pod-label", "label worker pods (repeatable)")
	flags.Var(&p.annotations, "pod-annotation", "annotate worker pods (repeatable)")
}

func (p *podFlags) apply(call *v1alpha1.Action) {
	call.PodLabels = merged(call.PodLabels, p.labels)
	call.PodAnnotations = merged(call.PodAnnotations, p.annotations)
	if p.override != nil {
		call.PodOverride = &apiextensionsv1.JSON{Raw: p.override}
	}
}

// patchFlag is a flag that reads a YAML map, inline or from a file, and holds it as JSON.
type patchFlag []byte

func (p *patchFlag) Type() string { return "patch" }

func (p *patchFlag) String() string { return string(*p) }

func (p *patchFlag) Set(given string) (err error) {
	var nodes []yamlfile.Node
	if strings.HasPrefix(strings.TrimSpace(given), "{") {
		nodes, err = yamlfile.ParseNodes("it", strings.NewReader(given))
	} else {
		nodes, err = yamlfile.ReadNodes(expandHome(given), os.Stdin)
	}
	if err != nil {
		return err
	}
	if len(nodes) != 1 || !nodes[0].IsMap() {
		return fmt.Errorf("%s is not a map, or is several; write it like {nodeSelector: {disk: ssd}}", given)
	}
	*p, err = nodes[0].JSON()
	return err
}
