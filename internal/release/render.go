package release

import (
	"context"
	"slices"
	"strings"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/release/helm"
	"belay.dev/belay/internal/release/history"
	"belay.dev/belay/internal/release/source"
)

// slowDownload is how long a download may take before it gives up its worker.
const slowDownload = 300 * time.Millisecond

// download returns a chart's archive, or the file of manifests if there is one.
func (in *inputs) download(ctx context.Context) ([]byte, error) {
	var address string
	switch from := in.spec.Helm; {
	case from == nil:
		address = in.spec.Manifests.URL
	case from.Repository != "":
		address = from.Repository
	case len(in.files) != 1:
		in.requesting(kindConfigMap + "/" + from.ConfigMapRef.Name)
		return nil, errs.New(errs.Invalid, "it has %d keys; name the chart's in configMapRef.key", len(in.files))
	default:
		return in.files[in.keys()[0]], nil
	}
	if address == "" {
		return nil, nil
	}
	in.requesting(source.Display(address))
	web, err := source.Open(address, in.credentials)
	if err != nil {
		return nil, err
	}
	defer web.Close()
	defer time.AfterFunc(slowDownload, in.idle).Stop()
	if from := in.spec.Helm; from != nil {
		return web.Chart(ctx, from.Chart, from.Version, from.PlainHTTP)
	}
	return web.File(ctx, in.spec.Manifests.SHA256)
}

func (t *task) renderChart(ctx context.Context, revision history.Revision, archive []byte, upgrade bool) error {
	t.requesting("chart " + revision.Chart.Name())
	kinds, err := t.api.Kinds(ctx)
	if err != nil {
		return err
	}
	setting := helm.Setting{Version: kinds.Version, APIVersions: kinds.APIVersions, Upgrade: upgrade, SkipSchema: t.spec.Helm.SkipSchemaValidation}
	return helm.Render(ctx, revision, archive, setting, t.api.Config)
}

func (in *inputs) renderManifests(revision history.Revision, downloaded []byte, given values.Tree) error {
	from := in.spec.Manifests
	var budget safeyaml.Budget
	objects, err := manifests.ParseWithin(&budget, source.Display(from.URL), downloaded)
	add := func(name string, text []byte) {
		if err == nil {
			var more []manifests.Object
			more, err = manifests.ParseWithin(&budget, name, text)
			objects = append(objects, more...)
		}
	}
	for _, key := range in.keys() {
		add(key+" in the ConfigMap "+from.ConfigMapRef.Name, in.files[key])
	}
	for _, inline := range from.Inline {
		add("manifests.inline", inline.Raw)
	}
	for i := 0; err == nil && i < len(objects); i++ {
		objects[i], err = manifests.Fill(&budget, objects[i], given)
	}
	if err != nil {
		return err
	}
	// An empty file is more often a mistake than a wish to delete everything.
	if len(objects) == 0 || from.URL != "" && strings.TrimSpace(string(downloaded)) == "" {
		return errs.New(errs.Invalid, "the manifests hold no object; to remove everything, delete the Module")
	}
	for _, rule := range from.Policies {
		if !slices.ContainsFunc(objects, func(object manifests.Object) bool { return rule.Picks(object.GetKind(), object.GetName()) }) {
			return errs.New(errs.Invalid, "the policy %s is for %s, which is not in the manifests; correct its kind or name", rule.Policy,
				describeSelector(rule.ObjectSelector))
		}
		for _, object := range objects {
			if rule.Picks(object.GetKind(), object.GetName()) {
				manifests.Mark(object, "annotations", v1alpha1.AnnotationPolicy, string(rule.Policy))
			}
		}
	}
	revision.Manifest = manifests.Format(objects)
	revision.Chart = &chart.Chart{Metadata: &chart.Metadata{Name: in.Module.Name, Version: in.Module.Annotations[v1alpha1.AnnotationVersion]}}
	return nil
}

func describeSelector(s v1alpha1.ObjectSelector) string {
	return strings.TrimSuffix(s.Kind+"/"+s.Name, "/")
}
