package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/values"
)

const notesFile = "NOTES.txt"

// Setting is what a chart's templates can see of the cluster.
type Setting struct {
	Version     version.Info
	APIVersions []string
	Upgrade     bool
	SkipSchema  bool
}

// request is all that a renderer needs. The last fields give the template function lookup its access to the API server.
type request struct {
	Setting
	Archive         []byte
	Values          values.Tree
	Name, Namespace string
	Revision        int

	Host, Token, TokenFile string
	TLS                    rest.TLSClientConfig
	Impersonate            rest.ImpersonationConfig
}

// answer is a renderer's reply. Its JSON passes between two processes, which may be of different versions after an upgrade in place.
type answer struct {
	Files     map[string]string
	Permanent *errs.Error `json:"Verdict"`
	Temporary string      `json:"Fault"`
}

// Render fills in the manifest, hooks and notes of a revision that has the archive's chart, and its values.
func Render(ctx context.Context, revision *release.Release, archive []byte, setting Setting, api *rest.Config) error {
	got, err := request{
		Setting: setting, Archive: archive, Values: revision.Config, Name: revision.Name, Namespace: revision.Namespace, Revision: revision.Version,
		Host: api.Host, Token: api.BearerToken, TokenFile: api.BearerTokenFile, TLS: api.TLSClientConfig, Impersonate: api.Impersonate,
	}.send(ctx)
	switch {
	case err != nil:
		return err
	case got.Permanent != nil:
		return got.Permanent
	case got.Temporary != "":
		return errors.New(got.Temporary)
	}
	return assemble(revision, got.Files)
}

func (req request) answer() (got answer) {
	defer func() {
		if cause := recover(); cause != nil {
			got.Permanent = errs.New(errs.RenderFailed, "Helm failed on the chart: %v", cause)
		}
	}()
	files, err := req.execute()
	got.Permanent, _ = errors.AsType[*errs.Error](err)
	if err != nil {
		got.Temporary = oneLine(err.Error())
	}
	got.Files = files
	return got
}

func (req request) execute() (map[string]string, error) {
	chart, err := Load(req.Archive, req.Values)
	if err != nil {
		return nil, err
	}
	capabilities := &common.Capabilities{
		APIVersions: req.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion,
		KubeVersion: common.KubeVersion{Version: req.Version.GitVersion, Major: req.Version.Major, Minor: req.Version.Minor},
	}
	bare, _, _ := strings.Cut(req.Version.GitVersion, "-") // a provider's suffix is no pre-release
	if wanted := chart.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, bare) {
		return nil, errs.New(errs.Invalid,
			"the chart needs Kubernetes %s, and this is %s; choose another version of it", wanted, req.Version.GitVersion)
	}
	options := common.ReleaseOptions{
		Name: req.Name, Namespace: req.Namespace, Revision: req.Revision, IsInstall: !req.Upgrade, IsUpgrade: req.Upgrade,
	}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(chart, req.Values, options, capabilities, true)
	if err != nil {
		return nil, errs.New(errs.Invalid, "the values do not fit the chart: %v", err)
	}
	if merged, _ := top["Values"].(common.Values); !req.SkipSchema {
		if err := checkValues(chart, merged); err != nil {
			return nil, err
		}
	}
	var requestFailed atomic.Bool
	api := &rest.Config{
		Host: req.Host, BearerToken: req.Token, BearerTokenFile: req.TokenFile, TLSClientConfig: req.TLS, Impersonate: req.Impersonate, QPS: -1,
	}
	api.Wrap(func(next http.RoundTripper) http.RoundTripper { return lookupTransport{&requestFailed, next} })
	templates := engine.New(api)
	templates.CustomTemplateFuncs = boundedFuncs
	files, err := templates.RenderWithContext(context.Background(), chart, top)
	if err != nil && !requestFailed.Load() {
		return nil, errs.New(errs.RenderFailed, "%s", oneLine(err.Error()))
	}
	if err == nil {
		err = checkRendered(files)
	}
	if err != nil {
		return nil, err
	}
	return files, nil
}

// lookupTransport records that a request has failed temporarily, after which an error is not blamed on the template.
type lookupTransport struct {
	requestFailed *atomic.Bool
	next          http.RoundTripper
}

func (t lookupTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusTooManyRequests {
		t.requestFailed.Store(true)
	}
	return response, err
}

func assemble(revision *release.Release, files map[string]string) error {
	revision.Info.Notes = files[path.Join(revision.Chart.Name(), "templates", notesFile)]
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return errs.New(errs.RenderFailed, "%s", oneLine(err.Error()))
	}
	var manifest strings.Builder
	for _, document := range documents {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", document.Name, document.Content)
	}
	revision.Hooks, revision.Manifest = hooks, manifest.String()
	return nil
}
