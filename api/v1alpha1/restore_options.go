package v1alpha1

// RestoreOptions say what a restore writes, and where.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.delete) && self.delete && has(self.include))",message="delete works only on a whole restore, not with include"
type RestoreOptions struct {
	// To is the destination: a directory or, in a cluster, pvc/NAME. A Restore also takes a workload, or namespace/NAME.
	// The default is the data's original location.
	// +optional
	To string `json:"to,omitempty"`
	// Include restores only what matches one of these patterns. Of a volume or a directory, they choose files.
	// Of a namespace or its objects, each is KIND, KIND/NAME with * as a wildcard, or a label selector such as app=web.
	// +optional
	Include []string `json:"include,omitempty"`
	// Exclude leaves out the objects of a namespace that match one of these patterns, and their data. It takes precedence over include.
	// +optional
	Exclude []string `json:"exclude,omitempty"`
	// Overwrite allows the restore to replace files, PVCs, databases and keys that hold data, and objects that have changed.
	// An empty or missing destination does not need it.
	// +optional
	Overwrite bool `json:"overwrite,omitempty"`
	// Delete removes files that are not in the backup.
	// +optional
	Delete bool `json:"delete,omitempty"`
	// Sparse writes runs of zeros as holes.
	// +optional
	Sparse bool `json:"sparse,omitempty"`
	// SkipVerify writes without reading the backup back first.
	// +optional
	SkipVerify bool `json:"skipVerify,omitempty"`
	// AllowIncomplete accepts a backup that is not good.
	// +optional
	AllowIncomplete bool `json:"allowIncomplete,omitempty"`
	// StorageClasses maps the name of a storage class in the backup to the one that new PVCs get.
	// +optional
	StorageClasses map[string]string `json:"storageClasses,omitempty"`
	// Patches change the objects of a namespace before they are created, in order.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	Patches []ObjectPatch `json:"patches,omitempty"`
}

// ObjectPatch changes the saved objects that match a pattern.
type ObjectPatch struct {
	// Target is a pattern, as in include.
	// +kubebuilder:validation:MinLength=1
	Target string `json:"target"`
	// Patch is YAML or JSON. A list is a JSON patch. A map is a strategic merge patch or, for a custom resource, a merge patch.
	// +kubebuilder:validation:MinLength=1
	Patch string `json:"patch"`
}
