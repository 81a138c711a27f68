package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// The labels of a revision.
const (
	labelModule    = "belay.dev/module"
	labelUID       = "belay.dev/module-uid"
	labelOperation = "belay.dev/operation-id"
	// labelNumber repeats the revision's number, since the helm command copies all labels to the next revision.
	labelNumber = "belay.dev/revision"
	// labelContent is a digest of the chart and the values, or of the manifests.
	labelContent = "belay.dev/content"
	labelInputs  = "belay.dev/inputs"
)

const (
	keptRevisions = 10
	// foreignPendingTimeout is how long another program's pending revision is taken to be in progress. It is helm's default timeout.
	foreignPendingTimeout = 5 * time.Minute
)

// revisionStore reads and writes a Module's revisions, and knows which of them are the Module's own.
type revisionStore struct {
	*session
	store history.Store
}

func storeOf(module *v1alpha1.Module, secrets corev1client.SecretInterface) history.Store {
	return history.Store{Secrets: secrets, Name: module.ReleaseName(), Helm: module.Spec.Helm != nil}
}

func (s *revisionStore) releaseName() string { return "release " + s.store.Name }

func (s *revisionStore) list(ctx context.Context) (history.History, error) {
	s.requesting(s.releaseName())
	return s.store.List(ctx)
}

func (s *revisionStore) update(ctx context.Context, revision history.Revision) error {
	s.requesting(s.releaseName())
	return s.store.Update(ctx, revision)
}

func (s *revisionStore) removeAll(ctx context.Context, revisions history.History) error {
	s.requesting(s.releaseName())
	for _, revision := range revisions {
		if err := s.store.Delete(ctx, revision); err != nil {
			return err
		}
	}
	return nil
}

// wrote reports whether this Module made a revision.
func (s *revisionStore) wrote(revision history.Revision) bool {
	return revision != nil && revision.Labels[labelModule] == s.Module.Name && revision.Labels[labelNumber] == strconv.Itoa(revision.Version)
}

// storedByThisOperation reports whether the current operation stored a revision, possibly before a restart.
func (s *revisionStore) storedByThisOperation(revision history.Revision) bool {
	return s.wrote(revision) && revision.Labels[labelOperation] == s.operation().ID
}

// ownerOf names the Module that last wrote to a release.
func ownerOf(revisions history.History) string {
	for _, revision := range slices.Backward(revisions) {
		if name := revision.Labels[labelModule]; name != "" {
			return name
		}
	}
	return ""
}

// ownsRelease reports whether this Module, and not an earlier one of its name, has written to a release.
func (s *revisionStore) ownsRelease(revisions history.History) bool {
	return ownerOf(revisions) == s.Module.Name && (s.operation().Revision > 0 ||
		slices.ContainsFunc(revisions, func(revision history.Revision) bool { return revision.Labels[labelUID] == string(s.Module.UID) }))
}

// installed reports whether the next revision is an upgrade. Another program's release counts as installed, whatever its status.
func (s *revisionStore) installed(revisions history.History) bool {
	return revisions.Installed() || slices.ContainsFunc(revisions.Standing(), func(revision history.Revision) bool { return !s.wrote(revision) })
}

// acquire refuses a release that is not this Module's to change, and fails a revision that another program has left pending.
func (s *revisionStore) acquire(ctx context.Context, revisions history.History) error {
	switch owner := ownerOf(revisions); {
	case len(revisions.Standing()) == 0 || s.wrote(revisions.Latest()) || s.spec.Helm == nil:
	case owner != "" && owner != s.Module.Name && s.Exists(s.Module.Namespace, owner):
		return errs.New(errs.NotOurs, "it belongs to the Module %s; choose another helm.releaseName", owner)
	case !s.spec.Helm.Adopt && !s.ownsRelease(revisions):
		return errs.New(errs.NotOurs, "it exists already; to take it over, copy its values into the Module and set helm.adopt: true")
	default:
		for _, object := range objectsOf(revisions.Standing()) {
			found, err := s.get(ctx, resources.KeyOf(object))
			if err == nil && found.object != nil {
				err = otherManager(found.object)
			}
			if err != nil {
				return err
			}
		}
	}
	s.requesting(s.releaseName())
	if latest := revisions.Latest(); latest != nil && !s.wrote(latest) && latest.Info.Status.IsPending() {
		if time.Since(latest.Info.LastDeployed) < foreignPendingTimeout {
			return fmt.Errorf("another program has left its revision %d as %s less than 5 minutes ago", latest.Version, latest.Info.Status)
		}
		latest.SetStatus(common.StatusFailed, "Left pending")
		return s.store.Update(ctx, latest)
	}
	return nil
}

// objectsOf lists the objects of some revisions, those of the newest first.
func objectsOf(revisions history.History) (all []manifests.Object) {
	for _, revision := range slices.Backward(revisions) {
		objects, _ := manifests.Parse("", []byte(revision.Manifest)) // what cannot be read is left alone
		all = append(all, objects...)
	}
	return all
}

// annotateChart stores a value with a revision's chart. An empty value removes the annotation.
func annotateChart(revision history.Revision, key, value string) {
	chart := revision.Chart.Metadata
	chart.Annotations = labels.Merge(chart.Annotations, labels.Set{key: value})
	if value == "" {
		delete(chart.Annotations, key)
	}
}

// newRevision returns the next revision, without any content yet.
func (s *revisionStore) newRevision(earlier history.History, in *inputs) history.Revision {
	now := time.Now()
	revision := &helmrelease.Release{
		Name: s.store.Name, Namespace: s.Module.Namespace, Version: 1, ApplyMethod: string(helmrelease.ApplyMethodServerSideApply),
		Info: &helmrelease.Info{FirstDeployed: now, LastDeployed: now},
	}
	if latest := earlier.Latest(); latest != nil {
		revision.Version, revision.Info.FirstDeployed = latest.Version+1, latest.Info.FirstDeployed
	}
	revision.Labels = map[string]string{
		labelModule: s.Module.Name, labelUID: string(s.Module.UID), labelOperation: s.operation().ID,
		labelNumber: strconv.Itoa(revision.Version), labelInputs: in.digest(),
	}
	return revision
}

func (s *revisionStore) save(ctx context.Context, r *rollout) error {
	if r.stored {
		return s.update(ctx, r.revision)
	}
	s.requesting(s.releaseName())
	err := s.store.Create(ctx, r.revision)
	if errors.Is(err, history.ErrExists) { // the answer to an earlier try may have been lost
		if revisions, _ := s.list(ctx); s.storedByThisOperation(revisions.Latest()) {
			return nil
		}
	}
	return err
}

// markDeployed marks a revision as deployed, and only then the earlier one as superseded, so that one is always deployed. It also
// trims the history.
func (s *revisionStore) markDeployed(ctx context.Context, r *rollout) error {
	s.requesting(s.releaseName())
	if r.fresh {
		description := "Install complete"
		if r.upgrade {
			description = "Upgrade complete"
		}
		r.revision.SetStatus(common.StatusDeployed, description)
		if recovery := s.recovery(); recovery != nil {
			r.revision.Info.Description = fmt.Sprintf("Rollback to %d", recovery.To)
			if recovery.Data != nil {
				r.revision.Info.Description += ", with the backup " + recovery.Data.ID
			}
		}
	}
	if r.fresh || r.checksChanged {
		if err := s.store.Update(ctx, r.revision); err != nil {
			return err
		}
	}
	for i, earlier := range r.earlier {
		var err error
		if i <= len(r.earlier)-keptRevisions {
			err = s.store.Delete(ctx, earlier)
		} else if earlier.Info.Status == common.StatusDeployed {
			superseded, info := *earlier, *earlier.Info
			superseded.Info = &info
			info.Status = common.StatusSuperseded
			err = s.store.Update(ctx, &superseded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
