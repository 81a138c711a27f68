package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Server is one OpenStack server, with at most one floating IP.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=srv,categories=belay
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name of a Server becomes a host name, so it has at most 63 characters"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.image) == has(oldSelf.spec.image) && (!has(self.spec.image) || self.spec.image == oldSelf.spec.image)",message="image cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || self.spec.flavor == oldSelf.spec.flavor",message="flavor cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.network) == has(oldSelf.spec.network) && (!has(self.spec.network) || self.spec.network == oldSelf.spec.network)",message="network cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.keyPair) == has(oldSelf.spec.keyPair) && (!has(self.spec.keyPair) || self.spec.keyPair == oldSelf.spec.keyPair)",message="keyPair cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.securityGroups) == has(oldSelf.spec.securityGroups) && (!has(self.spec.securityGroups) || self.spec.securityGroups == oldSelf.spec.securityGroups)",message="securityGroups cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.availabilityZone) == has(oldSelf.spec.availabilityZone) && (!has(self.spec.availabilityZone) || self.spec.availabilityZone == oldSelf.spec.availabilityZone)",message="availabilityZone cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.userData) == has(oldSelf.spec.userData) && (!has(self.spec.userData) || self.spec.userData == oldSelf.spec.userData)",message="userData cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.userDataFrom) == has(oldSelf.spec.userDataFrom) && (!has(self.spec.userDataFrom) || self.spec.userDataFrom == oldSelf.spec.userDataFrom)",message="userDataFrom cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?status.id.hasValue() && !oldSelf.?status.doubtUntil.hasValue() || has(self.spec.bootVolume) == has(oldSelf.spec.bootVolume) && (!has(self.spec.bootVolume) || self.spec.bootVolume == oldSelf.spec.bootVolume)",message="bootVolume cannot change, as Belay never rebuilds a server; create another Server"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Progress",type=string,JSONPath=`.status.progress.percentCompleted`
// +kubebuilder:printcolumn:name="Fixed IP",type=string,JSONPath=`.status.fixedIPs[0]`
// +kubebuilder:printcolumn:name="Floating IP",type=string,JSONPath=`.status.floatingIP`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="ID",type=string,priority=1,JSONPath=`.status.id`
type Server struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ServerSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ServerStatus `json:"status,omitzero"`
}

// SecretName returns the name of the Secret with the server's passwords and console URL.
func (s *Server) SecretName() string { return "server-" + s.Name }

// ServerSpec says what server to create, and how to manage it.
//
// +kubebuilder:validation:XValidation:rule="has(self.image) != self.?bootVolume.id.hasValue()",message="give either image, or a volume to boot from as bootVolume.id"
// +kubebuilder:validation:XValidation:rule="!has(self.userData) || !has(self.userDataFrom)",message="give userData or userDataFrom, not both"
type ServerSpec struct {
	Cloud Cloud `json:"cloud"`
	// +optional
	Image CloudName `json:"image,omitempty"`

	Flavor CloudName `json:"flavor"`
	// Network may be left out if the project has only one that is not external.
	// +optional
	Network CloudName `json:"network,omitempty"`
	// +optional
	KeyPair CloudName `json:"keyPair,omitempty"`
	// +kubebuilder:validation:MaxItems=50
	// +optional
	SecurityGroups []CloudName `json:"securityGroups,omitempty"`
	// +optional
	AvailabilityZone CloudName `json:"availabilityZone,omitempty"`
	// UserData is for cloud-init, as plain text. Whoever may view the Server can read it.
	// +kubebuilder:validation:MaxLength=49000
	// +optional
	UserData string `json:"userData,omitempty"`
	// UserDataFrom takes the user data from a Secret.
	// +optional
	UserDataFrom *UserDataSource `json:"userDataFrom,omitempty"`
	// +optional
	BootVolume *BootVolume `json:"bootVolume,omitempty"`

	// +optional
	FloatingIP FloatingIP `json:"floatingIP,omitzero"`
	// Recreate makes a new server if this one is deleted in the cloud.
	// +optional
	Recreate bool `json:"recreate,omitempty"`
	// Adopt takes over the server that this installation made for an earlier Server of this name.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// Suspend stops Belay from starting any operation but a deletion. An operation that has begun goes on.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// DeletionPolicy is Delete by default. KeepAddress deletes the server and keeps the floating IP. Orphan keeps both.
	// +kubebuilder:validation:Enum=Delete;KeepAddress;Orphan
	// +optional
	DeletionPolicy string `json:"deletionPolicy,omitempty"`
	// PollInterval makes Belay poll this server individually at this interval, in addition to the lists for its project.
	// +optional
	PollInterval Duration `json:"pollInterval,omitempty"`
	// Timeout is the time budget for all of provisioning. The default is 1h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// DeleteTimeout is the budget for deleting. The default is 10m.
	// +optional
	DeleteTimeout Duration `json:"deleteTimeout,omitempty"`
	// ServiceAccountName names the ServiceAccount that reads and writes the Server's Secrets. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
}

// DeletionKeepAddress is the deletion policy that leaves a Server's floating IP allocated.
const DeletionKeepAddress = "KeepAddress"

// CloudName is the name or the id of something in a cloud.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=255
type CloudName string

// Cloud says where the credentials are.
type Cloud struct {
	// SecretName names a Secret with OS_ variables as its keys, or with the key clouds.yaml.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SecretName string `json:"secretName"`
	// Name picks an entry of clouds.yaml, if the file has several.
	// +optional
	Name string `json:"name,omitempty"`
}

// UserDataSource is a key of a Secret.
type UserDataSource struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	SecretName string `json:"secretName"`
	// Key is userData by default.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Key string `json:"key,omitempty"`
}

// UserDataKey is the default for UserDataSource.Key.
const UserDataKey = "userData"

// BootVolume is a new volume that is filled from the image, or an existing volume.
//
// +kubebuilder:validation:XValidation:rule="has(self.id) != has(self.sizeGiB)",message="give either sizeGiB for a new volume, or the id of one that exists"
// +kubebuilder:validation:XValidation:rule="!has(self.id) || !has(self.type)",message="type is for a new volume; leave it out"
type BootVolume struct {
	// +kubebuilder:validation:Minimum=1
	// +optional
	SizeGiB int32 `json:"sizeGiB,omitempty"`
	// +optional
	Type CloudName `json:"type,omitempty"`
	// Keep keeps a new volume when the server is deleted.
	// +optional
	Keep bool `json:"keep,omitempty"`
	// ID is the id of an existing bootable volume. Belay never deletes that volume.
	// +optional
	ID CloudName `json:"id,omitempty"`
}

// The modes of a floating IP.
const (
	FloatingIPAutomatic = "Automatic"
	FloatingIPAlways    = "Always"
	FloatingIPNever     = "Never"
	FloatingIPReuse     = "Reuse"
)

// FloatingIP says whether a server gets a floating IP, and which one.
//
// +kubebuilder:validation:XValidation:rule="has(self.address) == (self.?mode.orValue(\"\") == 'Reuse')",message="the mode Reuse and an address go together; give both, or neither"
type FloatingIP struct {
	// Mode is Automatic by default, which gives a floating IP to a server that has only private IPv4 addresses.
	// +kubebuilder:validation:Enum=Automatic;Always;Never;Reuse
	// +optional
	Mode string `json:"mode,omitempty"`
	// Address is one of the project's floating IPs, or its id. It is attached and detached, and never released.
	// +optional
	Address CloudName `json:"address,omitempty"`
	// Network is the external network to allocate from.
	// The default is the only external network, or the one that the server's network is routed to.
	// +optional
	Network CloudName `json:"network,omitempty"`
}

// ServerList is a list of Servers.
//
// +kubebuilder:object:root=true
type ServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Server `json:"items"`
}
