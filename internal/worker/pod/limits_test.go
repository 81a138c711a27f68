package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

func TestLimitsUnderALimitRange(t *testing.T) {
	const small = "default: {memory: 128Mi}"
	for name, c := range map[string]struct {
		item, quota, override string
		noRestic, refusesMore bool
		// want has the request and the limit of memory, and then those of ephemeral storage.
		want string
	}{
		"a small default":       {item: small, want: "64Mi 2Gi 0 0"},
		"a large default":       {item: "default: {memory: 4Gi}", want: "64Mi 4Gi 0 0"},
		"a maximum":             {item: small + ", max: {memory: 1Gi}", want: "64Mi 1Gi 0 0"},
		"a minimum":             {item: small + ", min: {memory: 100Mi}", want: "100Mi 2Gi 0 0"},
		"a ratio":               {item: small + ", maxLimitRequestRatio: {memory: 4}", want: "64Mi 256Mi 0 0"},
		"a ratio that refuses":  {item: "default: {memory: 1Gi}, maxLimitRequestRatio: {memory: 2}", want: "512Mi 1Gi 0 0"},
		"ephemeral storage":     {item: "default: {ephemeral-storage: 100Mi}, defaultRequest: {ephemeral-storage: 50Mi}", want: "64Mi 0 50Mi 20Gi"},
		"a quota":               {item: small, quota: "limits.memory: 1Gi", want: "64Mi 512Mi 0 0"},
		"a quota that is tight": {item: small, quota: "limits.memory: 130Mi", want: "64Mi 128Mi 0 0"},
		"a podOverride":         {item: small, override: `, "limits": {"memory": "96Mi"}`, want: "64Mi 96Mi 0 0"},
		"a job without restic":  {item: small, noRestic: true, want: "64Mi 128Mi 0 0"},
		"another policy":        {item: small, refusesMore: true, want: "64Mi 128Mi 0 0"},
	} {
		meta := metav1.ObjectMeta{Namespace: "shop", Name: "team"}
		limits, quota := &corev1.LimitRange{ObjectMeta: meta}, &corev1.ResourceQuota{ObjectMeta: meta}
		testkit.Must(t, yaml.UnmarshalStrict([]byte("limits: [{type: Container, "+c.item+"}]"), &limits.Spec))
		testkit.Must(t, yaml.UnmarshalStrict([]byte("hard: {"+c.quota+"}"), &quota.Status))
		api := interceptor.NewClient(fake.NewClientBuilder().WithObjects(limits, quota).Build(), interceptor.Funcs{
			Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
				if c.refusesMore && mainContainer(object.(*corev1.Pod)).Resources.Limits.Memory().Value() > 128<<20 {
					return apierrors.NewForbidden(corev1.Resource("pods"), object.GetName(), errors.New("maximum memory usage per Pod is 1Gi"))
				}
				return nil
			},
		})
		r := &Runner{Image: "belay", Defaults: json.RawMessage(`{"containers": [{"name": "container", "resources": {"requests": {"memory": "64Mi"}` + c.override + `}}]}`)}
		spec := &worker.Spec{}
		if !c.noRestic {
			spec.Restic = &restic.Client{}
		}
		pod, err := r.createPod(t.Context(), account.Session{Client: api}, worker.ID{Owner: worker.Owner{Namespace: "shop"}}, spec, nil)
		testkit.Must(t, err)
		got := mainContainer(pod).Resources
		testkit.Equal(t, fmt.Sprint(name, ": ", got.Requests.Memory(), got.Limits.Memory(), got.Requests.StorageEphemeral(), got.Limits.StorageEphemeral()), name+": "+c.want)
	}
}
