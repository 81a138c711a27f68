// Package helm loads and renders charts with Helm's own loader and engine, kept to what a tenant may reach.
package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	charts "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

const (
	largestChart   = 32 << 20
	deepestNesting = 10
)

var errTooLarge = errs.New(errs.Invalid, "the chart is too large; the limit is %d MiB unpacked, with its subcharts", largestChart>>20)

// Load reads an archive, and drops the subcharts that the values turn off.
func Load(packed []byte, given values.Tree) (*chart.Chart, error) {
	left := int64(largestChart)
	if err := measureArchive(bytes.NewReader(packed), &left, 0); errors.Is(err, errTooLarge) {
		return nil, err
	}
	loaded, err := unpack(packed)
	if errors.Is(err, safeyaml.ErrLimit) {
		return nil, errs.New(errs.Invalid, "the chart's %v", err)
	} else if err != nil {
		return nil, errs.New(errs.Invalid, "the chart cannot be read (%v); give the archive that `helm package` writes", err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, errs.New(errs.Invalid, "%s is a library chart, which cannot be installed", loaded.Name())
	}
	needed := make([]charts.Dependency, len(loaded.Metadata.Dependencies))
	for i, dependency := range loaded.Metadata.Dependencies {
		needed[i] = dependency
	}
	if err := action.CheckDependencies(loaded, needed); err != nil {
		return nil, errs.New(errs.Invalid, "the chart lacks a dependency (%v); package it with --dependency-update", err)
	}
	if err := chartutil.ProcessDependencies(loaded, given); err != nil {
		return nil, errs.New(errs.Invalid, "the chart's dependencies: %v", err)
	}
	return loaded, nil
}

func unpack(packed []byte) (*chart.Chart, error) {
	files, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	if err := checkFiles(new(safeyaml.Budget), files); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	if err := new(copies).add(loaded, 0); err != nil {
		return nil, fmt.Errorf("dependencies: %w", err)
	}
	return loaded, nil
}

// measureArchive counts a chart and its nested archives against one size limit. Helm gives each archive a limit of its own.
func measureArchive(packed io.Reader, left *int64, depth int) error {
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if err != nil {
			return err
		}
		*left -= min(header.Size, largestChart) + 512
		if *left < 0 || depth > deepestNesting {
			return errTooLarge
		}
		if strings.HasSuffix(header.Name, ".tgz") && errors.Is(measureArchive(files, left, depth+1), errTooLarge) {
			return errTooLarge
		}
	}
}
