package helm

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
)

// These match the files that Helm's loader parses or unpacks, in a chart and in its subcharts' directories.
var (
	metadataFile    = regexp.MustCompile(`^(charts/[^/_.][^/]*/)*(Chart|requirements)\.(yaml|lock)$`)
	valuesFile      = regexp.MustCompile(`^(charts/[^/_.][^/]*/)*values\.yaml$`)
	subchartArchive = regexp.MustCompile(`^(charts/[^/_.][^/]*/)*charts/[^/_.][^/]*\.tgz$`)
)

// checkFiles measures all the YAML that loading a chart will parse.
func checkFiles(budget *safeyaml.Budget, files []*archive.BufferedFile) error {
	for _, file := range files {
		var err error
		switch {
		case metadataFile.MatchString(file.Name):
			err = budget.Check(file.Data)
		case valuesFile.MatchString(file.Name):
			err = values.Check(budget, file.Data)
		case subchartArchive.MatchString(file.Name):
			var nested []*archive.BufferedFile
			if nested, err = archive.LoadArchiveFiles(bytes.NewReader(file.Data)); err == nil {
				err = checkFiles(budget, nested)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

// mostSubcharts limits the subcharts of a chart. A subchart counts each time that it is listed.
const mostSubcharts = 1000

// copies adds up what Helm makes of a chart's dependencies: a copy of a subchart each time that it is listed, and of its values for each import.
type copies struct {
	budget safeyaml.Budget
	charts int
}

func (c *copies) add(of *chart.Chart, imports int) error {
	c.charts++
	if c.charts > mostSubcharts {
		return fmt.Errorf("%w: it has over %d subcharts; list fewer", safeyaml.ErrLimit, mostSubcharts)
	}
	for range 1 + imports {
		if err := c.budget.AddValue(of.Values); err != nil {
			return err
		}
	}
	listed := map[string][]*chart.Dependency{}
	for _, dependency := range of.Metadata.Dependencies {
		listed[dependency.Name] = append(listed[dependency.Name], dependency)
	}
	for _, subchart := range of.Dependencies() {
		uses := listed[subchart.Name()]
		if len(uses) == 0 {
			uses = []*chart.Dependency{{}}
		}
		for _, use := range uses {
			if err := c.add(subchart, imports+len(use.ImportValues)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRendered measures what the templates have put out, hooks included, before it leaves the renderer.
func checkRendered(files map[string]string) error {
	var budget safeyaml.Budget
	size := 0
	for name, text := range files {
		size += len(text)
		if size > largestChart {
			return errs.New(errs.RenderFailed, "its templates put out more than %d MiB; look for a loop in them", largestChart>>20)
		}
		if strings.HasSuffix(name, notesFile) {
			continue
		}
		for _, document := range releaseutil.SplitManifests(text) {
			if err := budget.Check([]byte(document)); err != nil {
				return errs.New(errs.RenderFailed, "the output of %s: %s", name, oneLine(err.Error()))
			}
		}
	}
	return nil
}

// boundedFuncs replace Helm's functions of the same names. Like those they return a syntax error as a value, but exceeding a limit
// fails the template.
var boundedFuncs = template.FuncMap{
	"fromYaml": func(text string) (map[string]any, error) {
		value := map[string]any{}
		err := unmarshal(text, &value)
		if err == nil || errors.Is(err, safeyaml.ErrLimit) {
			return value, err
		}
		return map[string]any{"Error": err.Error()}, nil
	},
	"fromYamlArray": func(text string) ([]any, error) {
		value := []any{}
		err := unmarshal(text, &value)
		if err == nil || errors.Is(err, safeyaml.ErrLimit) {
			return value, err
		}
		return []any{err.Error()}, nil
	},
}

func unmarshal(text string, into any) error {
	if err := new(safeyaml.Budget).Check([]byte(text)); err != nil {
		return err
	}
	return yaml.Unmarshal([]byte(text), into)
}
