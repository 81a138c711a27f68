package overview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/kube/workload"
)

// Coverage is the claims that no Schedule backs up.
type Coverage struct {
	Uncovered []Claim `json:"uncoveredClaims"`
	// ClaimsError is why that is not known.
	ClaimsError string `json:"claimsError,omitempty"`
}

// Claim is one of those.
type Claim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Size      string `json:"size"`
	Note      string `json:"note,omitempty"`
	// Exempt means that it is left out on purpose, or holds nothing to keep.
	Exempt bool `json:"exempt,omitempty"`
}

// ReadCoverage goes by what each Schedule's next run would take.
func ReadCoverage(ctx context.Context, reader client.Reader, namespace string, objects *Objects) Coverage {
	var claims corev1.PersistentVolumeClaimList
	if err := reader.List(ctx, &claims, client.InNamespace(namespace)); err != nil {
		return Coverage{ClaimsError: err.Error()}
	}
	places := map[string]*place{}
	for _, claim := range claims.Items {
		places[claim.Namespace] = cmp.Or(places[claim.Namespace], &place{})
	}
	for i := range objects.Schedules.Items {
		schedule := &objects.Schedules.Items[i]
		if call := &schedule.Spec.Action; call.Object != nil && TaskOf(call) == TaskBackup {
			if p := places[call.Object.NamespaceOr(schedule.Namespace)]; p != nil {
				p.schedules = append(p.schedules, schedule)
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(8)
	for name, p := range places {
		if len(p.schedules) > 0 {
			group.Go(func() (err error) {
				p.inventory, err = workload.Survey(ctx, reader, name)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return Coverage{ClaimsError: err.Error()}
	}

	var coverage Coverage
	for i := range claims.Items {
		claim := &claims.Items[i]
		if entry, covered := places[claim.Namespace].judge(claim, objects.Repositories.Items); !covered && claim.DeletionTimestamp == nil {
			coverage.Uncovered = append(coverage.Uncovered, entry)
		}
	}
	return coverage
}

// place is a namespace that has claims, with the Schedules that back something of it up.
type place struct {
	schedules []*v1alpha1.Schedule
	inventory *workload.Inventory
}

func (p *place) judge(claim *corev1.PersistentVolumeClaim, repositories []v1alpha1.Repository) (entry Claim, covered bool) {
	entry = Claim{Namespace: claim.Namespace, Name: claim.Name, Size: claim.Spec.Resources.Requests.Storage().String()}
	if why := volume.LeftOut(claim); why != "" {
		entry.Note, entry.Exempt = "it "+why, true
	}
	for _, repository := range repositories {
		if rest, held := strings.CutPrefix(repository.Spec.URL, "claim:"+claim.Name); held && repository.Namespace == claim.Namespace && (rest == "" || rest[0] == '/') {
			entry.Note, entry.Exempt = "it holds the repository "+repository.Name, true
		}
	}
	for _, schedule := range p.schedules {
		switch {
		case !p.takes(&schedule.Spec.Action, claim.Name, entry.Exempt):
		case schedule.Spec.Suspend:
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" is suspended", false
		case Condition(&schedule.Status.CommonStatus, v1alpha1.ConditionReady).Reason == "Invalid":
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" is not valid", false
		case Condition(&schedule.Status.CommonStatus, v1alpha1.ConditionRunnable).Status == metav1.ConditionFalse:
			entry.Note, entry.Exempt = "its Schedule "+schedule.Name+" cannot run", false
		default:
			return entry, true
		}
	}
	return entry, false
}

// takes counts the dump of a workload as a backup of its claims, whose files need not be copied then.
func (p *place) takes(call *v1alpha1.Action, claim string, filesLeftOut bool) bool {
	users := p.inventory.Users(claim)
	if wholeNamespace(call) {
		return !filesLeftOut || slices.ContainsFunc(users, func(w *workload.Workload) bool {
			return volume.HasCommand(w) || cmp.Or(w.Annotation(v1alpha1.AnnotationBlueprint), v1alpha1.BlueprintVolumes) != v1alpha1.BlueprintVolumes
		})
	}
	if w := p.inventory.Find(call.Object); filesLeftOut && call.Blueprint == v1alpha1.BlueprintVolumes && (w == nil || !volume.HasCommand(w)) {
		return false
	}
	return slices.Contains(p.inventory.Reach(call.Object, false), claim)
}
