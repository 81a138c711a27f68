package install

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/testkit"
)

func render(t *testing.T, values ...string) (string, error) {
	chart, err := Chart()
	testkit.Must(t, err)
	return Render(t.Context(), chart, Values{Values: values})
}

func TestMonitoringObjects(t *testing.T) {
	manifest, err := render(t, "metrics.podMonitor=true,metrics.alerts=true,metrics.grafana=true,metrics.labels.release=prometheus")
	testkit.Must(t, err)
	whole := map[string]bool{}
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Labels map[string]string }
			Data     map[string]string
			Spec     struct{ Groups, PodMetricsEndpoints []any }
		}
		testkit.Must(t, yaml.Unmarshal([]byte(document), &object))
		if object.Metadata.Labels["release"] == "prometheus" {
			dashboard := object.Metadata.Labels["grafana_dashboard"] == "1" && json.Valid([]byte(object.Data["belay.json"]))
			whole[object.Kind] = dashboard || len(object.Spec.Groups)+len(object.Spec.PodMetricsEndpoints) > 0
		}
	}
	testkit.Equal(t, whole, map[string]bool{"PodMonitor": true, "PrometheusRule": true, "ConfigMap": true})

	_, err = render(t, "metrics.enabled=false,metrics.alerts=true")
	testkit.Contains(t, err.Error(), "metrics.enabled")
}

func TestPersistentVolumesCannotBeChangedByDefault(t *testing.T) {
	for values, want := range map[string]bool{"replicas=1": false, "swapVolumes=true,workerPodLabels.team=shop": true} {
		manifest, err := render(t, values)
		testkit.Must(t, err)
		testkit.Equal(t, []bool{strings.Contains(manifest, "[persistentvolumes], verbs: [get, patch]"), strings.Contains(manifest, "--worker-pod-label=team=shop")}, []bool{want, want})
	}
}
