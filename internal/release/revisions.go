package release

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"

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

func (t *task) releaseName() string { return "release " + t.store.Name }

// wrote reports whether this Module made a revision.
func (t *task) wrote(revision history.Revision) bool {
	return revision != nil && revision.Labels[labelModule] == t.Module.Name && revision.Labels[labelNumber] == strconv.Itoa(revision.Version)
}

// storedByThisOperation reports whether the current operation stored a revision, possibly before a restart.
func (t *task) storedByThisOperation(revision history.Revision) bool {
	return t.wrote(revision) && revision.Labels[labelOperation] == t.operation().ID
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
func (t *task) ownsRelease(revisions history.History) bool {
	return ownerOf(revisions) == t.Module.Name && (t.operation().Revision > 0 ||
		slices.ContainsFunc(revisions, func(revision history.Revision) bool { return revision.Labels[labelUID] == string(t.Module.UID) }))
}

// installed reports whether the next revision is an upgrade. Another program's release counts as installed, whatever its status.
func (t *task) installed(revisions history.History) bool {
	return revisions.Installed() || slices.ContainsFunc(revisions.Standing(), func(revision history.Revision) bool { return !t.wrote(revision) })
}

// acquireRelease refuses a release that is not this Module's to change, and fails a revision that another program has left pending.
func (t *task) acquireRelease(ctx context.Context, revisions history.History) error {
	switch owner := ownerOf(revisions); {
	case len(revisions.Standing()) == 0 || t.wrote(revisions.Latest()) || t.spec.Helm == nil:
	case owner != "" && owner != t.Module.Name && t.Exists(t.Module.Namespace, owner):
		return errs.New(errs.NotOurs, "it belongs to the Module %s; choose another helm.releaseName", owner)
	case !t.spec.Helm.Adopt && !t.ownsRelease(revisions):
		return errs.New(errs.NotOurs, "it exists already; to take it over, copy its values into the Module and set helm.adopt: true")
	default:
		for _, object := range objectsOf(revisions.Standing()) {
			found, err := t.get(ctx, resources.KeyOf(object))
			if err == nil && found.object != nil {
				err = otherManager(found.object)
			}
			if err != nil {
				return err
			}
		}
	}
	t.requesting(t.releaseName())
	if latest := revisions.Latest(); latest != nil && !t.wrote(latest) && latest.Info.Status.IsPending() {
		if time.Since(latest.Info.LastDeployed) < foreignPendingTimeout {
			return fmt.Errorf("another program has left its revision %d as %s less than 5 minutes ago", latest.Version, latest.Info.Status)
		}
		latest.SetStatus(common.StatusFailed, "Left pending")
		return t.store.Update(ctx, latest)
	}
	return nil
}

// failPending marks this Module's pending revisions as failed. Each stays pending until its hooks are stopped, so that a failure to
// stop them is retried.
func (t *task) failPending(ctx context.Context, revisions history.History, why string) error {
	for _, revision := range revisions {
		if t.wrote(revision) && revision.Info.Status.IsPending() {
			if err := t.stopHooks(ctx, revision, startedBy(revision.Labels[labelOperation])); err != nil {
				return err
			}
			revision.SetStatus(common.StatusFailed, why)
			if err := t.store.Update(ctx, revision); err != nil {
				return err
			}
		}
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
