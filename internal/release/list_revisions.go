package release

import (
	"context"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"belay.dev/belay/api/v1alpha1"
)

// PastRevision is one line of a Module's history. Programs read its JSON, so the field names must stay.
type PastRevision struct {
	Revision int32     `json:"revision"`
	Time     time.Time `json:"time"`
	// Status is Helm's word, such as deployed, superseded or failed.
	Status      string `json:"status"`
	Version     string `json:"version,omitempty"`
	Description string `json:"description,omitempty"`
	// RollbackTo is the revision that this one rolled back to.
	RollbackTo int32 `json:"rollbackTo,omitempty"`
	// Backups hold the data as this revision left it.
	Backups []PastBackup `json:"backups,omitempty"`
}

// PastBackup is a backup that a Module has taken.
type PastBackup struct {
	ID      string           `json:"id"`
	Time    time.Time        `json:"time"`
	Purpose v1alpha1.Purpose `json:"purpose"`
	// State is as `belay backups` shows it, or "gone" if the repository no longer has the backup.
	// It is left out if it is not known.
	State string `json:"state,omitempty"`
}

// Good reports whether the revision was ever deployed.
func (r PastRevision) Good() bool {
	return r.Status == common.StatusDeployed.String() || r.Status == common.StatusSuperseded.String()
}

// Past lists a Module's revisions, oldest first.
func Past(ctx context.Context, secrets corev1client.SecretInterface, module *v1alpha1.Module) ([]PastRevision, error) {
	revisions, err := storeOf(module, secrets).List(ctx)
	past := make([]PastRevision, len(revisions))
	for i, revision := range revisions {
		line := PastRevision{
			Revision: int32(revision.Version), Time: revision.Info.LastDeployed, Status: revision.Info.Status.String(),
			Description: revision.Info.Description,
		}
		if revision.Chart != nil && revision.Chart.Metadata != nil {
			line.Version = revision.Chart.Metadata.Version
		}
		// The helm command copies labels to the next revision, so they count only on the revision whose number they carry.
		to, parseErr := strconv.ParseInt(revision.Labels[labelRollbackTo], 10, 32)
		if parseErr == nil && revision.Labels[labelNumber] == strconv.Itoa(revision.Version) {
			line.RollbackTo = int32(to)
		}
		for _, saved := range module.Status.Backups {
			if saved.Revision == line.Revision {
				line.Backups = append(line.Backups, PastBackup{ID: saved.ID, Time: saved.Time.Time, Purpose: saved.Purpose})
			}
		}
		past[i] = line
	}
	return past, err
}
