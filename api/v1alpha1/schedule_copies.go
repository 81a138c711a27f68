package v1alpha1

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// MostCopies is how many copies a Schedule can have.
	MostCopies = 4
	// LabelCopy names a Repository, on the ActionSets that a Schedule runs for its copy there.
	LabelCopy = "belay.dev/copy"
	// ConditionCopied is true while each of a Schedule's copies has its last good backup.
	ConditionCopied = "Copied"
)

// Copy is a second repository that gets each good backup of a Schedule.
type Copy struct {
	// Repository names a Repository of this namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Repository string `json:"repository"`
	// Retention says which backups stay in the copy. The default is the Schedule's own.
	// +optional
	Retention *Retention `json:"retention,omitempty"`
	// MaxWait is for how long the Schedule's own retention keeps a backup that has not been copied. The default is 7d.
	// +optional
	MaxWait Duration `json:"maxWait,omitempty"`
}

// CopyStatus reports one copy of a Schedule's backups.
type CopyStatus struct {
	Repository string `json:"repository"`
	// BehindSince is set while the copy lacks a good backup, and says since when.
	// +optional
	BehindSince *metav1.Time `json:"behindSince,omitempty"`
	// Runs reports the runs that copy. The copy has the backups and the WAL that were stored before lastSuccess.
	Runs `json:",inline"`
	// Forget reports the runs that apply the copy's retention.
	// +optional
	Forget Runs `json:"forget,omitzero"`
	// Drill reports the drills of the copy, which follow spec.drill.
	// +optional
	Drill Runs `json:"drill,omitzero"`
	// +optional
	EffectiveSchedules EffectiveSchedules `json:"effectiveSchedules,omitzero"`
}

// Repositories returns the names of the Repositories that hold the Schedule's backups. The first is that of its action.
func (s *Schedule) Repositories() []string {
	names := []string{s.Spec.Action.Repository}
	for _, each := range s.Spec.Copies {
		names = append(names, each.Repository)
	}
	return names
}

// In returns the Schedule as it applies to one of its Repositories. For a copy, that is a Schedule which backs up straight into it.
// The result shares memory with s, and must not be changed.
func (s *Schedule) In(repository string) *Schedule {
	for _, each := range s.Spec.Copies {
		if each.Repository == repository {
			seen := *s
			seen.Spec.Action.Repository = repository
			seen.Spec.Retention = cmp.Or(each.Retention, s.Spec.Retention)
			seen.Spec.Copies = nil
			seen.Labels = map[string]string{LabelCopy: repository}
			return &seen
		}
	}
	return s
}

// ScheduleReference names a Schedule of any namespace.
type ScheduleReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Maker names the Schedule that makes the backups which this one's retention and copies are for.
func (s *Schedule) Maker() ScheduleReference {
	return *cmp.Or(s.Spec.Maintains, &ScheduleReference{Namespace: s.Namespace, Name: s.Name})
}

// Repositories returns the names of the Repositories that the action uses.
func (a *Action) Repositories() []string {
	return slices.DeleteFunc([]string{a.Repository, a.CopyFrom}, func(name string) bool { return name == "" })
}

// CopyStatus returns the status of the copy in a Repository, which is empty if there is none yet.
func (s *ScheduleStatus) CopyStatus(repository string) CopyStatus {
	for _, each := range s.Copies {
		if each.Repository == repository {
			return each
		}
	}
	return CopyStatus{Repository: repository}
}
