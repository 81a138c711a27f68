package plan

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestNamespaceBackupRecordsAVolumeThatNoMemberCopies(t *testing.T) {
	var web appsv1.Deployment
	testkit.Must(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: web, namespace: shop}, spec: {template: {spec: {
		containers: [{name: app, volumeMounts: [{name: media}]}], volumes: [{name: media, nfs: {}}]}}}}`), &web))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Namespace: "shop"}} // the fake client knows no scopes
	api := fake.NewClientBuilder().WithScheme(scheme.Scheme()).WithObjects(&web, namespace).Build()
	shop := &v1alpha1.ObjectReference{Kind: v1alpha1.KindNamespace, Name: "shop"}
	run := actionOf(v1alpha1.Action{Name: "backup", Blueprint: v1alpha1.BlueprintVolumes, Repository: "main", Object: shop}, v1alpha1.ActionStatus{}).Run
	run.API = api
	d := Dependencies{run: run, operator: api, Blueprints: Blueprints{}, members: map[int][]volume.Member{}}
	testkit.Must(t, d.findBlueprint(t.Context(), v1alpha1.BlueprintVolumes))
	testkit.Must(t, d.gatherMembers(t.Context(), 0))
	var err error
	run.Set.Status.Actions, err = d.LayOut()
	testkit.Must(t, err)

	record, err := run.Actions()[0].recordOf(backup.Run{}, Definition{Builtin: true})
	testkit.Must(t, err)
	testkit.Names(t, strings.Join(record.Warnings, "\n"), "deployment/web", "media (nfs)")
}
