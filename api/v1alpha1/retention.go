package v1alpha1

// Count is how many backups a rule keeps. -1 means no limit.
//
// +kubebuilder:validation:Minimum=-1
type Count int32

// Retention says which backups stay. As in `restic forget`, a backup stays if any rule keeps it. With no rule, all backups stay.
type Retention struct {
	// +optional
	KeepLast Count `json:"keepLast,omitempty"`
	// KeepHourly keeps the newest backup in each hour, for this number of hours that have a backup.
	// The rules for longer periods work in the same way.
	// +optional
	KeepHourly Count `json:"keepHourly,omitempty"`
	// +optional
	KeepDaily Count `json:"keepDaily,omitempty"`
	// +optional
	KeepWeekly Count `json:"keepWeekly,omitempty"`
	// +optional
	KeepMonthly Count `json:"keepMonthly,omitempty"`
	// +optional
	KeepYearly Count `json:"keepYearly,omitempty"`
	// KeepWithin keeps all backups that were made within this duration of the newest.
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[0-9.]+m$')",message="m means minutes here and months to restic; write months as days, such as 180d, and minutes like 0h30m"
	// +optional
	KeepWithin Duration `json:"keepWithin,omitempty"`
	// Adopt puts snapshots that another program wrote, such as K8up, under these rules too.
	// +optional
	Adopt *Adoption `json:"adopt,omitempty"`
}

// HasRule reports whether any keep rule is set. Without one, nothing is forgotten.
func (r *Retention) HasRule() bool { return r != nil && *r != Retention{Adopt: r.Adopt} }

// Adoption picks snapshots that Belay did not write.
type Adoption struct {
	// Host is the host name of the snapshots. K8up uses the namespace as the host name.
	// +kubebuilder:validation:MinLength=1
	Host string `json:"host"`
	// Paths selects only the snapshots of these paths, such as /data/PVC. By default, all paths are selected.
	// +optional
	Paths []string `json:"paths,omitempty"`
	// Tags selects only the snapshots that have any of these tags. By default, tags do not matter.
	// +optional
	Tags []string `json:"tags,omitempty"`
}
