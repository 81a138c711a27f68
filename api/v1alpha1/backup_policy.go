package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// KindBackupPolicy is the kind of BackupPolicy.
	KindBackupPolicy = "BackupPolicy"
	// LabelBackupPolicy names a BackupPolicy, on each object that is created for it.
	LabelBackupPolicy = "belay.dev/backup-policy"
	// LabelTenant names a protected namespace, on the objects that a BackupPolicy has for it in Belay's own namespace.
	LabelTenant = "belay.dev/tenant"
	// GatewayPrefix is followed by a BackupPolicy's name in that of its gateway's Deployment, Service and Secret.
	GatewayPrefix = "belay-gateway-"
	// TenantSecretPrefix is followed by a BackupPolicy's name in that of the Secret which each of its namespaces gets.
	TenantSecretPrefix = "belay-policy-"
	// ConditionServing is true while a BackupPolicy's store works and its gateway is up.
	ConditionServing = "Serving"
)

// BackupPolicy protects every namespace that matches, without giving any of them the keys of the store.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=belay
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9-]{1,40}$')",message="the name has at most 40 characters, and no dot"
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.spec.store.url`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaces`
// +kubebuilder:printcolumn:name="Protected",type=integer,JSONPath=`.status.protected`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type BackupPolicy struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec BackupPolicySpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BackupPolicyStatus `json:"status,omitzero"`
}

// BackupPolicySpec says which namespaces are protected, where and when.
//
// +kubebuilder:validation:XValidation:rule="!has(self.retention) || !has(self.retention.adopt)",message="retention.adopt is for a Schedule"
// +kubebuilder:validation:XValidation:rule="!has(self.lock) || self.store.url.startsWith('s3:')",message="lock needs a store that begins with s3:"
type BackupPolicySpec struct {
	// NamespaceSelector chooses namespaces by their labels. An empty one chooses all. Belay's own namespace is never chosen.
	NamespaceSelector metav1.LabelSelector `json:"namespaceSelector"`
	Store             PolicyStore          `json:"store"`
	// Schedule has the syntax of a Schedule's. With a random form, each namespace has a time of its own.
	// +kubebuilder:default="@daily-random"
	// +kubebuilder:validation:MaxLength=400
	// +optional
	Schedule string `json:"schedule,omitempty"`
	// TimeZone is a name such as Europe/Zurich. The default is UTC.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// Window limits a random form to some hours of the day, such as 22:00-05:00.
	// +optional
	Window string `json:"window,omitempty"`
	// Suspend stops all backups, and their retention.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Options are passed to the backup of each namespace.
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// Retention is applied in Belay's own namespace. Without it, all backups stay.
	// +optional
	Retention *Retention `json:"retention,omitempty"`
	// +optional
	Drill *Drill `json:"drill,omitempty"`
	// Copies name Repositories of Belay's own namespace. Each namespace is copied to URL/NAMESPACE, with that Repository's password, keys and lock.
	// +kubebuilder:validation:MaxItems=4
	// +listType=map
	// +listMapKey=repository
	// +optional
	Copies []Copy `json:"copies,omitempty"`
	// +optional
	Lock *Lock `json:"lock,omitempty"`
	// Adopt lists the namespaces that get the backups of an earlier namespace of the same name.
	// +listType=map
	// +listMapKey=namespace
	// +optional
	Adopt []NamespaceConsent `json:"adopt,omitempty"`
}

// PolicyStore is a bucket, or a prefix in one, that has a repository for each namespace.
type PolicyStore struct {
	// URL is the location in restic's syntax. The repository of a namespace is at URL/NAMESPACE.
	// +kubebuilder:validation:MaxLength=1900
	// +kubebuilder:validation:XValidation:rule="self.matches('^(s3|gs|azure):.')",message="must begin with s3:, gs: or azure:"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^s3:[a-z+]+://[^/]*@')",message="must not hold keys; put them into the Secret"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create another BackupPolicy"
	URL string `json:"url"`
	// SecretRef names a Secret in Belay's own namespace, with password, the backend's variables and, optionally, ca.crt.
	SecretRef LocalReference `json:"secretRef"`
	// Options are restic's extended options, such as s3.region.
	// +optional
	Options map[string]string `json:"options,omitempty"`
}

// NamespaceConsent names one namespace, and not a later one of the same name.
type NamespaceConsent struct {
	Namespace string `json:"namespace"`
	// UID is the namespace's metadata.uid.
	UID string `json:"uid"`
}

// BackupPolicyStatus reports how many namespaces are protected.
type BackupPolicyStatus struct {
	CommonStatus `json:",inline"`
	// Namespaces counts the namespaces that match.
	// +optional
	Namespaces int32 `json:"namespaces"`
	// Protected counts those whose Repository and Schedule work, and whose first backup has succeeded.
	// +optional
	Protected int32 `json:"protected"`
	// Unprotected lists the first 20 namespaces that have a problem. It leaves out those that are still being set up.
	// +optional
	Unprotected []UnprotectedNamespace `json:"unprotected,omitempty"`
}

// UnprotectedNamespace says what keeps a namespace from being backed up.
type UnprotectedNamespace struct {
	Namespace string `json:"namespace"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// BackupPolicyList is a list of BackupPolicies.
//
// +kubebuilder:object:root=true
type BackupPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []BackupPolicy `json:"items"`
}

// Tenant gives a namespace a key of its own to a repository. In a copy, uid is the id of the original repository, and nobody gets the key.
// A BackupPolicy sets it. It is internal bookkeeping, not for programs.
type Tenant struct {
	NamespaceConsent `json:",inline"`
	// Adopts means that the namespace may have the backups of an earlier one.
	// +optional
	Adopts bool `json:"adopts,omitempty"`
	// Guest means that the policy has not been resumed since it adopted the backups, so another cluster keeps its key.
	// +optional
	Guest bool `json:"guest,omitempty"`
	// Gateway names the Secret from which the namespace's password is derived, and Seed is a fingerprint of that.
	Gateway string `json:"gateway"`
	Seed    string `json:"seed"`
	// URL is where the namespace reaches the repository.
	// +optional
	URL string `json:"url,omitempty"`
}

// TenantStatus is the result of giving a namespace its key. It is internal bookkeeping, not for programs.
type TenantStatus struct {
	// For identifies the namespace and the seed.
	For string `json:"for"`
	// Key is the id of the namespace's key in the repository.
	// +optional
	Key string `json:"key,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// Identity returns the value of TenantStatus.For.
func (t *Tenant) Identity() string {
	if t.Guest {
		return t.UID + "." + t.Seed + ".guest"
	}
	return t.UID + "." + t.Seed
}

// TenantKey returns the id of the key that the namespace in the spec has to the repository, or nothing if it has none yet.
func (r *Repository) TenantKey() string {
	if r.Spec.Tenant == nil || r.Status.Tenant == nil || r.Status.Tenant.For != r.Spec.Tenant.Identity() {
		return ""
	}
	return r.Status.Tenant.Key
}
