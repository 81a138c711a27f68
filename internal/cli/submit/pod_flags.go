package submit

import (
	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
)

// PodFlags are the flags that configure the worker pods of a run in a cluster.
type PodFlags struct {
	ServiceAccount      string
	override            cmdline.Patch
	labels, annotations cmdline.Pairs
}

func (p *PodFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.ServiceAccount, "service-account", "", "run as the service account of this `NAME` (default belay)")
	flags.Var(&p.override, "pod-override", "patch the spec of worker pods, from a file or with YAML in { }")
	flags.Var(&p.labels, "pod-label", "label worker pods (repeatable)")
	flags.Var(&p.annotations, "pod-annotation", "annotate worker pods (repeatable)")
}

// Apply adds the flags to a call.
func (p *PodFlags) Apply(call *v1alpha1.Action) {
	call.PodLabels = cmdline.Merged(call.PodLabels, p.labels)
	call.PodAnnotations = cmdline.Merged(call.PodAnnotations, p.annotations)
	if p.override != nil {
		call.PodOverride = &apiextensionsv1.JSON{Raw: p.override}
	}
}
