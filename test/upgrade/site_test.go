//go:build e2e

// Package upgrade_test installs the last release, puts it to work, upgrades it to this checkout, and finds everything working.
package upgrade_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

// site is an installation, standalone or in a cluster, that has the Repository main.
type site struct {
	t *testing.T
	// belay runs the installed CLI, and apply applies YAML.
	belay func(args ...string) testkit.Result
	apply func(text string)
	// image is the argument that gives a Task its image, if it needs one.
	image string
	// goFile is the file that a waiting run looks for, and letGo creates it.
	goFile string
	letGo  func(run string)
	// source holds data that write replaces and read returns. action backs it up, as fields of YAML.
	source, action string
	write          func(content string)
	read           func() string
}

// A story is something that users have. It sets that up on the release, and returns the check for after the upgrade.
type story func(s site) (check func())

// tell runs the stories around an upgrade. The checks run in reverse, so what was left in flight is seen to first.
func (s site) tell(upgrade func(), stories ...story) {
	var checks []func()
	for _, prepare := range stories {
		checks = append([]func(){prepare(s)}, checks...)
	}
	s.t.Log("the upgrade")
	upgrade()
	for _, check := range checks {
		check()
	}
}

func get[T any](s site, object string) T {
	s.t.Helper()
	return testkit.Decode[T](s.belay("get", object, "-o", "json").OK())
}

// configured returns the value in a ConfigMap that a Module has applied.
func (s site) configured(name string) string {
	s.t.Helper()
	return get[corev1.ConfigMap](s, "configmap/"+name).Data["v"]
}

// backups lists those of one source, oldest first.
func (s site) backups(source string) []backup.Backup {
	s.t.Helper()
	var found []backup.Backup
	for _, b := range testkit.Decode[[]backup.Backup](s.belay("backups", "-r", "main", "-o", "json").OK()) {
		if b.Source == source {
			found = append(found, b)
		}
	}
	return found
}

// wantGood requires that a run has made a backup that is listed as good, and returns its id.
func (s site) wantGood(run, source string) string {
	s.t.Helper()
	id := get[v1alpha1.ActionSet](s, "actionset/"+run).Status.Actions[0].Backup.ID
	states := map[string]backup.State{}
	for _, b := range s.backups(source) {
		states[b.ID] = b.State
	}
	testkit.Equal(s.t, states[id], backup.Good)
	return id
}

// task is a phase that runs a script.
func (s site) task(name, script string) string {
	quoted, _ := json.Marshal(script)
	return fmt.Sprintf("{name: %s, func: Task, args: {command: [sh, -ec, %s], %s}}", name, quoted, s.image)
}

// blueprint stores one with the phases of its two actions.
func (s site) blueprint(name, backup, restore string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: %s}, actions: {backup: {phases: [%s]}, restore: {phases: [%s]}}}", name, backup, restore))
}

// wantCurrentSchemas requires that the API server has this checkout's CRDs, without which it would drop every new field.
func wantCurrentSchemas(t *testing.T, api client.Reader) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(testkit.Root(), "charts/belay/definitions/*.yaml"))
	testkit.Must(t, err)
	testkit.Equal(t, len(files) > 0, true)
	for _, file := range files {
		var want, got apiextensionsv1.CustomResourceDefinition
		testkit.Must(t, yaml.Unmarshal([]byte(testkit.Read(file)), &want))
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(want.GroupVersionKind())
		testkit.Must(t, api.Get(t.Context(), client.ObjectKeyFromObject(&want), live))
		data, err := live.MarshalJSON()
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(data, &got))
		testkit.Equal(t, got.Spec.Versions[0].Schema, want.Spec.Versions[0].Schema)
	}
}
