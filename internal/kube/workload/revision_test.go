package workload

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func parsed[T client.Object](t *testing.T, into T, text string) T {
	t.Helper()
	testkit.Must(t, yaml.Unmarshal([]byte(text), into))
	return into
}

func podOf(name, kind, controller, hash string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{"app": "db", appsv1.DefaultDeploymentUniqueLabelKey: hash},
		OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: controller, Controller: new(true)}},
	}}
}

func TestOnlyTheCurrentRevisionsPodsCount(t *testing.T) {
	c := fake.NewClientBuilder().WithObjects(
		parsed(t, &unstructured.Unstructured{}, `{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: db}, spec: {replicas: 2, selector: {app: db}}, status: {latestVersion: 2}}`),
		podOf("config-old", "ReplicationController", "db-1", ""), podOf("config-new", "ReplicationController", "db-2", ""), podOf("foreign", "ReplicationController", "db-copy-2", ""),
		parsed(t, &appsv1.Deployment{}, `{metadata: {name: db, uid: d, annotations: {deployment.kubernetes.io/revision: '2'}}, spec: {replicas: 2, selector: {matchLabels: {app: db}}}}`),
		parsed(t, &appsv1.ReplicaSet{}, `{metadata: {name: db-b, labels: {app: db}, annotations: {deployment.kubernetes.io/revision: '2'}, ownerReferences: [{uid: d, controller: true}]}}`),
		podOf("deployment-old", "ReplicaSet", "db-a", "a"), podOf("deployment-new", "ReplicaSet", "db-b", "b"),
	).Build()
	for kind, want := range map[string]string{v1alpha1.KindDeploymentConfig: "config-new", v1alpha1.KindDeployment: "deployment-new"} {
		w, err := Get(t.Context(), c, kind, client.ObjectKey{Name: "db"})
		testkit.Must(t, err)
		pods, err := w.Pods(t.Context(), c)
		testkit.Must(t, err)
		current, err := w.Current(t.Context(), c, pods)
		testkit.Must(t, err)
		testkit.Equal(t, []int{len(pods), len(current)}, []int{2, 1})
		testkit.Equal(t, current[0].Name, want)

		testkit.Must(t, w.Apply(t.Context(), c, Change{Replicas: new(int32(0))}))
		w, err = Get(t.Context(), c, kind, client.ObjectKey{Name: "db"})
		testkit.Must(t, err)
		testkit.Equal(t, w.Replicas, 0)
	}
}
