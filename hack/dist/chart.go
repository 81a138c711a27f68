package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/kube/installation"
)

var imageValue = regexp.MustCompile(`(?m)^image: .*$`)

// writeChart writes it packed, and rendered with its defaults.
func writeChart(version, image string) error {
	chart, err := install.Chart()
	if err != nil {
		return err
	}
	chart.Values["image"], chart.Metadata.AppVersion = image, version
	if number, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err == nil {
		chart.Metadata.Version = number.String()
	}
	for _, file := range chart.Raw {
		if file.Name == chartutil.ValuesfileName {
			file.Data = imageValue.ReplaceAllLiteral(file.Data, []byte("image: "+strconv.Quote(image)))
		}
	}
	if _, err := chartutil.Save(chart, out); err != nil {
		return err
	}

	manifest, err := install.Render(context.Background(), chart, install.Values{})
	if err != nil {
		return err
	}
	namespace := "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + installation.Namespace + "}\n"
	return os.WriteFile(filepath.Join(out, "install.yaml"), []byte(namespace+manifest), 0o644)
}
