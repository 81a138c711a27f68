package volume

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/testkit"
)

func TestWhatDisturbsTheRestoreOfADeployment(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*appsv1.Deployment, *appsv1.ReplicaSet)
		disturbed bool
	}{
		"an annotation":           {func(d *appsv1.Deployment, _ *appsv1.ReplicaSet) { d.Annotations["note"] = "restoring" }, false},
		"a start":                 {func(d *appsv1.Deployment, _ *appsv1.ReplicaSet) { d.Spec.Replicas = new(int32(1)) }, true},
		"a start that was undone": {func(_ *appsv1.Deployment, s *appsv1.ReplicaSet) { s.Generation += 2 }, true},
		"another template":        {func(d *appsv1.Deployment, _ *appsv1.ReplicaSet) { d.Spec.Template.Spec.Volumes = nil }, true},
		"the loss of its mark":    {func(d *appsv1.Deployment, _ *appsv1.ReplicaSet) { d.Annotations = nil }, true},
	} {
		t.Run(name, func(t *testing.T) {
			web, replicaSet := &appsv1.Deployment{}, &appsv1.ReplicaSet{}
			parse(web, "web", `{metadata: {uid: web, generation: 2, annotations: {belay.dev/stopped: '{"replicas": 1, "by": "run"}'}},
  spec: {replicas: 0, selector: {matchLabels: {app: web}}, template: {spec: {`+podSpec("data")+`}}}, status: {observedGeneration: 2}}`)
			parse(replicaSet, "web-1", "{metadata: {uid: web-1, generation: 2, labels: {app: web}, ownerReferences: [{uid: web, controller: true}]}}")
			restore := Restore{Target: target("deploy/web", web, replicaSet, pvc("data", "")), Holder: "run", State: &v1alpha1.VolumeRestore{
				Stage: v1alpha1.StageStopping, Volumes: []v1alpha1.Volume{{Claim: "data"}},
				Stopped: []v1alpha1.StoppedWorkload{{Kind: v1alpha1.KindDeployment, Name: "web", UID: "web", Replicas: 1}},
			}}
			move, err := restore.Stop(t.Context())
			testkit.Must(t, err)
			move.Note()

			c.change(web, replicaSet)
			web.Generation++ // as the API server does for each of these changes
			for _, changed := range []client.Object{web, replicaSet} {
				testkit.Must(t, restore.API.Update(t.Context(), changed))
			}
			err = restore.CheckUndisturbed(t.Context())
			testkit.Equal(t, []bool{err != nil, errs.Is(err, errs.Disturbed)}, []bool{c.disturbed, c.disturbed})
		})
	}
}

func TestARestoreGivesAWorkloadItsReplicasBack(t *testing.T) {
	for name, live := range map[string]string{
		"it runs":                       "metadata: {uid: web}, spec: {replicas: 3, ",
		"an earlier restore stopped it": `metadata: {uid: web, annotations: {belay.dev/stopped: '{"replicas": 3, "by": "earlier"}'}}, spec: {replicas: 0, `,
	} {
		t.Run(name, func(t *testing.T) {
			web := &appsv1.Deployment{}
			parse(web, "web", "{"+live+"selector: {matchLabels: {app: web}}, template: {spec: {"+podSpec("data")+"}}}}")
			restore := Restore{Target: target("deploy/web", web, pvc("data", "")), Holder: "run", State: &v1alpha1.VolumeRestore{
				Stage: v1alpha1.StageRead, Volumes: []v1alpha1.Volume{{Part: "/data/data", Kind: "folder"}},
			}}
			finish := func(next func() (rules.Move, error)) (replicas int32, mark string) {
				for move := (rules.Move{}); !move.Done; {
					var err error
					move, err = next()
					testkit.Must(t, err)
					testkit.Equal(t, move.Waiting, "")
					if move.Note != nil {
						move.Note()
					} else if move.Do != nil {
						testkit.Must(t, move.Do(t.Context()))
					}
				}
				testkit.Must(t, restore.API.Get(t.Context(), client.ObjectKeyFromObject(web), web))
				return *web.Spec.Replicas, web.Annotations[v1alpha1.AnnotationStopped]
			}
			replicas, mark := finish(func() (rules.Move, error) { return restore.Stop(t.Context()) })
			testkit.Equal(t, []any{replicas, mark}, []any{int32(0), `{"replicas":3,"by":"run"}`})
			replicas, mark = finish(func() (rules.Move, error) { return restore.Start(t.Context(), false) })
			testkit.Equal(t, []any{replicas, mark}, []any{int32(3), ""})
		})
	}
}
