package workload

import (
	"strconv"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/testkit"
)

func TestStopperChanges(t *testing.T) {
	stopper := Stopper{Annotation: "stopped", ID: "me"}
	stopped := func(replicas int32, mark, manager string) *Workload {
		object := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
		object.ResourceVersion = "7"
		object.Annotations = map[string]string{"stopped": mark}
		fields := metav1.NewFieldsV1(`{"f:metadata": {"f:annotations": {"f:stopped": {}}}}`)
		object.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager, FieldsV1: fields}}
		return Of(object)
	}
	const own = `{"replicas":3,"by":"me"}`
	held, scaledUp, copied := stopped(0, own, FieldManager), stopped(2, own, FieldManager), stopped(0, own, "kubectl")

	testkit.Equal(t, stopper.Holds(held), true)
	testkit.Equal(t, stopper.Holds(stopped(0, `{"replicas":3,"by":"other"}`, FieldManager)), false)
	testkit.Equal(t, stopper.Holds(stopped(0, "true", FieldManager)), false)
	testkit.Equal(t, stopper.Holds(copied), false)
	testkit.Equal(t, Stopper{Annotation: "stopped", ID: "me", AnyManager: true}.Holds(copied), true)

	for name, c := range map[string]struct {
		change            Change
		annotations, spec string
	}{
		"a stop stores the count":         {stopper.Stop(3), `"annotations":{"stopped":` + strconv.Quote(own) + `},`, `"replicas":0`},
		"a start gives it back":           {stopper.Start(held), `"annotations":{"stopped":null},`, `"replicas":3`},
		"a start keeps another's count":   {stopper.Start(scaledUp), `"annotations":{"stopped":null},`, ""},
		"scaling leaves the annotations":  {Change{Replicas: new(int32(5))}, "", `"replicas":5`},
		"PVCs are retained in that write": {Change{RetainPVCs: true}, "", `"persistentVolumeClaimRetentionPolicy":{"whenScaled":"Retain"}`},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Equal(t, string(c.change.MergePatch(held)), `{"metadata":{`+c.annotations+`"resourceVersion":"7"},"spec":{`+c.spec+`}}`)
		})
	}
}
