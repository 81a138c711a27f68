package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Keys of a Repository's Secret. Every other key is a variable for restic.
const (
	SecretKeyPassword = "password"
	SecretKeyCA       = "ca.crt"
	// SuffixNext and SuffixPrevious follow the key of the password, for the keys that hold the other password during a rotation.
	SuffixNext     = ".next"
	SuffixPrevious = ".previous"
)

// Repository is a restic repository and the credentials that open it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=repo,categories=belay
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.url`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Prune",type=string,priority=1,JSONPath=`.status.nextPrune`
// +kubebuilder:printcolumn:name="Check",type=string,priority=1,JSONPath=`.status.nextCheck`
// +kubebuilder:printcolumn:name="Locked until",type=string,priority=1,JSONPath=`.status.lock.protectedUntil`
// +kubebuilder:printcolumn:name="ID",type=string,priority=1,JSONPath=`.status.id`
type Repository struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec RepositorySpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status RepositoryStatus `json:"status,omitzero"`
}

// RepositorySpec locates a repository.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) || has(self.envFrom) && size(self.envFrom) > 0 || has(self.keysFrom) && self.keysFrom.exists(k, k.name == 'password')",message="nothing gives the password; set secretRef or envFrom, or add the name password to keysFrom"
// +kubebuilder:validation:XValidation:rule="!has(self.keysFrom) || self.keysFrom.exists(k, k.name == 'tls.crt') == self.keysFrom.exists(k, k.name == 'tls.key')",message="keysFrom needs both of tls.crt and tls.key, or neither"
// +kubebuilder:validation:XValidation:rule="!has(self.lock) || self.url.startsWith('s3:') && !has(self.asOf)",message="lock needs a URL that begins with s3:, and no asOf"
// +kubebuilder:validation:XValidation:rule="!has(self.asOf) || self.url.matches('^(s3|rest):')",message="asOf needs a URL that begins with s3:, or that of a BackupPolicy's gateway"
// +kubebuilder:validation:XValidation:rule="has(self.asOf) == has(oldSelf.asOf) && (!has(self.asOf) || self.asOf == oldSelf.asOf)",message="asOf cannot be changed; create another Repository"
type RepositorySpec struct {
	// URL is the location in restic's syntax or, in a cluster, claim:NAME[/DIRECTORY].
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/|local:/|(s3|rest|sftp|gs|azure|b2|swift|rclone|claim):.)')",message="must be an absolute path, or begin with s3:, rest:, sftp:, gs:, azure:, b2:, swift:, rclone: or claim:"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(rest|s3):[a-z+]+://[^/]*:[^/]*@')",message="must not hold a password; put the backend's variables into the Secret"
	URL string `json:"url"`
	// SecretRef names a Secret with password, the backend's variables and, optionally, ca.crt.
	// +optional
	SecretRef LocalReference `json:"secretRef,omitzero"`
	// EnvFrom takes RESTIC_PASSWORD and the backend's variables from whole Secrets and ConfigMaps.
	// It takes precedence over secretRef, and a later entry takes precedence over an earlier one.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	EnvFrom []EnvSource `json:"envFrom,omitempty"`
	// KeysFrom takes single values from keys of any name. It takes precedence over secretRef and envFrom.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	KeysFrom []KeySource `json:"keysFrom,omitempty"`
	// Options are restic's extended options, such as s3.region.
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// ServiceAccountName names the ServiceAccount that Belay uses to open the repository in a cluster. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
	// CopyOf names a Repository of this namespace. If this repository has to be created, it cuts files as that one does,
	// so that later backups into it share their data with the copies.
	// +optional
	CopyOf string `json:"copyOf,omitempty"`
	// +optional
	Lock *Lock `json:"lock,omitempty"`
	// AsOf shows a versioned bucket as it was at a time, by the store's clock. Such a Repository can only be read.
	// +optional
	AsOf *metav1.MicroTime `json:"asOf,omitempty"`
	// +optional
	Tenant *Tenant `json:"tenant,omitempty"`
}

// LocalReference names an object of the same namespace.
type LocalReference struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// RepositoryStatus reports what Belay knows of a repository.
type RepositoryStatus struct {
	CommonStatus `json:",inline"`

	// ID is restic's id of the repository. Once the id is known, a missing repository is never created again.
	// +optional
	ID string `json:"id,omitempty"`
	// Place is a hash of the location where the repository was found.
	// Repository objects with the same id and place point at one repository. It is internal bookkeeping, not for programs.
	// +optional
	Place string `json:"place,omitempty"`
	// NextPrune is when the global prune is due.
	// It is left out while no Schedule uses the repository, or while the repository is damaged.
	// +optional
	NextPrune *metav1.Time `json:"nextPrune,omitempty"`
	// NextCheck is when the global check is due.
	// +optional
	NextCheck *metav1.Time `json:"nextCheck,omitempty"`
	// LastPrune is when a prune last succeeded, whoever started it.
	// +optional
	LastPrune *metav1.Time `json:"lastPrune,omitempty"`
	// LastCheck is when a check last passed, whoever started it.
	// +optional
	LastCheck *metav1.Time `json:"lastCheck,omitempty"`
	// DamageFoundBy names, as NAMESPACE/NAME, the ActionSet that has found the damage which the condition Damaged reports.
	// +optional
	DamageFoundBy string `json:"damageFoundBy,omitempty"`
	// Drills lists the results of the latest drills, one for each backup, oldest first.
	// +optional
	Drills []DrillResult `json:"drills,omitempty"`
	// ChangedAt is when a run last changed the repository. A listing from before then is out of date.
	// It is internal bookkeeping, not for programs.
	// +optional
	ChangedAt *metav1.MicroTime `json:"changedAt,omitempty"`
	// Listing is left out until Belay has listed the repository.
	// +optional
	Listing *Listing `json:"listing,omitempty"`
	// +optional
	Lock *LockStatus `json:"lock,omitempty"`
	// +optional
	Tenant *TenantStatus `json:"tenant,omitempty"`
	// Access describes the last attempt to open the repository. It is internal bookkeeping, not for programs.
	// +optional
	Access RepositoryAccess `json:"access,omitzero"`
}

// RepositoryAccess is the state of the last attempt to open a repository.
type RepositoryAccess struct {
	// AskedAt is when the last attempt began.
	// +optional
	AskedAt *metav1.MicroTime `json:"askedAt,omitempty"`
	// SettledAsk is the start time of the last attempt that has ended.
	// +optional
	SettledAsk *metav1.MicroTime `json:"settledAsk,omitempty"`
	// Deadline is set while an attempt is under way.
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// Creating means that the location was found empty, and is about to be initialised.
	// +optional
	Creating bool `json:"creating,omitempty"`
	// Unseen means that the worker which may initialise the location is also the first to look at it.
	// +optional
	Unseen bool `json:"unseen,omitempty"`
	// ReceivedAt is when the repository last opened.
	// +optional
	ReceivedAt *metav1.MicroTime `json:"receivedAt,omitempty"`
	// CreatedAt is set if this object created the repository.
	// +optional
	CreatedAt *metav1.MicroTime `json:"createdAt,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
	// +optional
	ErrorAt *metav1.MicroTime `json:"errorAt,omitempty"`
	// Inputs identifies the versions of the spec and its Secrets that were tried.
	// +optional
	Inputs string `json:"inputs,omitempty"`
	// Refresh is the value of the annotation belay.dev/refresh that the attempt answers.
	// +optional
	Refresh string `json:"refresh,omitempty"`
	// Waiting says what the attempt's worker is waiting for.
	// +optional
	Waiting *Wait `json:"waiting,omitempty"`
}

// RepositoryList is a list of Repositories.
//
// +kubebuilder:object:root=true
type RepositoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Repository `json:"items"`
}

// ShortID returns as much of a repository's id as fits into a label.
func ShortID(id string) string { return id[:min(len(id), 32)] }
