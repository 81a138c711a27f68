package install

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/release"

	"belay.dev/belay/charts"
	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/kube/installation"
)

// Chart loads the chart that is built in.
func Chart() (*chartv2.Chart, error) {
	var files []*archive.BufferedFile
	err := fs.WalkDir(charts.Files, "belay", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := charts.Files.ReadFile(path)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(path, "belay/"), Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	chart, err := loader.LoadFiles(files)
	if err == nil {
		chart.Values["image"] = version.Image()
	}
	return chart, err
}

// Values are the chart's values, as helm's flags give them.
type Values = values.Options

// Render returns the manifest that an installation of the chart would apply.
func Render(ctx context.Context, chart *chartv2.Chart, given Values) (string, error) {
	settings, err := mergeValues(given)
	if err != nil {
		return "", err
	}
	render := action.NewInstall(action.NewConfiguration())
	render.ReleaseName = Release
	render.Namespace = installation.Namespace
	render.DryRunStrategy = action.DryRunClient
	render.KubeVersion = &common.KubeVersion{Version: "v1.34.0"} // no template depends on it, but Helm's default can be older than the chart allows
	rendered, err := render.RunWithContext(ctx, chart, settings)
	if err != nil {
		return "", fmt.Errorf("rendering the chart: %w", err)
	}
	described, err := release.NewAccessor(rendered)
	if err != nil {
		return "", err
	}
	return described.Manifest(), nil
}
