package storage

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/testkit"
)

func TestBackupNamesWritableVolumesThatAreNoPVCs(t *testing.T) {
	var web appsv1.Deployment
	testkit.Must(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: web, namespace: shop}, spec: {template: {spec: {
		containers: [{name: app, volumeMounts: [{name: data}, {name: media}, {name: node}, {name: disk}, {name: zone, readOnly: true},
			{name: keys}, {name: socket}, {name: tmp}, {name: settings}]}],
		volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: media, nfs: {}}, {name: node, hostPath: {}}, {name: disk, csi: {}},
			{name: zone, hostPath: {}}, {name: keys, csi: {readOnly: true}}, {name: socket, hostPath: {type: Socket}},
			{name: tmp, emptyDir: {}}, {name: settings, configMap: {}}, {name: unused, iscsi: {}}]}}}}`), &web))
	api := fake.NewClientBuilder().WithObjects(&web, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data", Namespace: "shop"}}).Build()
	for _, args := range []function.Args{{}, {"stop": "true"}} {
		shares, err := divideVolumes(t.Context(), function.Call{
			API: execClient{Client: api}, Args: args, Set: &v1alpha1.ActionSet{}, Status: &v1alpha1.ActionStatus{},
			Action: &v1alpha1.Action{Object: &v1alpha1.ObjectReference{Kind: v1alpha1.KindDeployment, Name: "web", Namespace: "shop"}},
		})
		testkit.Must(t, err)
		testkit.Names(t, strings.Join(shares[0].Warnings, "\n"), "deployment/web", ": media (nfs), node (hostPath), disk (csi);")
	}
}
