package rds

import (
	"slices"
	"strings"
)

// Belay puts these tags on everything that it creates.
const (
	installationTag = "belay.dev/installation"
	phaseTag        = "belay.dev/phase"
)

// Mark says which phase of which installation has created something.
type Mark struct{ Installation, Phase string }

// Resource is what snapshots, instances and clusters have in common.
type Resource struct {
	Noun, Name      string
	Status          string
	Engine, Version string
	Mark            Mark
	// Reason is what AWS says of a failed state.
	Reason string
	// Fraction is the progress that AWS reports for the current operation, or zero.
	Fraction float64
}

func (r Resource) String() string { return "the " + r.Noun + " " + r.Name }

// State describes the status in a sentence, with AWS's reason if there is one.
func (r Resource) State() string {
	state := r.String() + " is in the state " + r.Status
	if r.Reason != "" {
		state += " (" + strings.TrimSuffix(r.Reason, ".") + ")"
	}
	return state
}

// Ready reports whether the resource can be used.
func (r Resource) Ready() bool {
	return slices.Contains([]string{"available", "backing-up", "storage-optimization", "storage-initialization"}, r.Status)
}

// Deleting reports whether a deletion has begun. A deletion cannot be called off.
func (r Resource) Deleting() bool { return r.Status == "deleting" || r.Status == "deleted" }

// Failed reports whether the resource is in a failed state, which waiting does not end.
func (r Resource) Failed() bool {
	return strings.HasSuffix(r.Status, "failed") || strings.HasPrefix(r.Status, "incompatible-") ||
		strings.HasPrefix(r.Status, "inaccessible-") || r.Status == "restore-error" || r.Status == "insufficient-capacity"
}

// Stuck reports whether the resource will not become ready by itself.
func (r Resource) Stuck() bool {
	return r.Failed() || r.Deleting() || r.Status == "stopped" || r.Status == "storage-full"
}

// Void reports whether a database has no data left to save.
func (r Resource) Void() bool {
	return r.Status == "failed" || r.Status == "incompatible-restore" || r.Deleting()
}

// Aurora reports whether the engine is Aurora, whose databases and snapshots belong to clusters and not to instances.
func Aurora(engine string) bool { return strings.HasPrefix(strings.ToLower(engine), "aurora") }

// SameEngine reports whether two resources have the same engine. It treats "aurora", the first name of Aurora MySQL, as
// "aurora-mysql".
func (r Resource) SameEngine(other Resource) bool {
	return strings.TrimSuffix(r.Engine, "-mysql") == strings.TrimSuffix(other.Engine, "-mysql")
}

// SameFamily reports whether the parameter and option groups of one fit the other.
func (r Resource) SameFamily(other Resource) bool {
	return r.SameEngine(other) && r.majorVersion() == other.majorVersion()
}

func (r Resource) majorVersion() string {
	parts := strings.Split(r.Version, ".")
	count := 2
	if strings.Contains(r.Engine, "postgres") && parts[0] != "9" || strings.Contains(r.Engine, "oracle") {
		count = 1
	}
	return strings.Join(parts[:min(count, len(parts))], ".")
}

// Snapshot is a snapshot of an instance or of a cluster.
type Snapshot struct {
	Resource
	GiB int32
	// Storage is that of an instance when the snapshot was taken, so it fits the snapshot's size.
	Storage Storage
	// Automated means that AWS took the snapshot, and that only AWS deletes it.
	Automated bool
}

// Storage describes an instance's disk. AWS chooses the values that are left out.
type Storage struct {
	Type             string
	IOPS, Throughput int32
}

// ManagedPassword says that RDS keeps the master password in Secrets Manager. It deletes that secret along with the database.
type ManagedPassword struct {
	SecretARN string `json:"secretARN"`
	KMSKey    string `json:"kmsKey,omitempty"`
}

// Database is an instance, or a cluster with its instances.
type Database struct {
	Resource
	// Serial is the resource id, which tells the database from an earlier one of the same name.
	Serial     string
	Host, User string
	Protected  bool
	// Password is nil if the database's owner manages the master password.
	Password *ManagedPassword
	// Global names the global database that a cluster is part of.
	Global   string
	Settings Settings
	// Members are a cluster's instances, with the writer first.
	Members []Database
}

// Member returns the cluster's instance of that name, or nil.
func (d *Database) Member(name string) *Database {
	if i := slices.IndexFunc(d.Members, func(member Database) bool { return member.Name == name }); i >= 0 {
		return &d.Members[i]
	}
	return nil
}

// Settings are the properties of a database that a snapshot does not hold. AWS chooses the values that are left out.
type Settings struct {
	Name           string            `json:"name"`
	Class          string            `json:"class,omitempty"`
	SubnetGroup    string            `json:"subnetGroup,omitempty"`
	SecurityGroups []string          `json:"securityGroups,omitempty"`
	ParameterGroup string            `json:"parameterGroup,omitempty"`
	OptionGroup    string            `json:"optionGroup,omitempty"`
	Port           int32             `json:"port,omitempty"`
	Public         bool              `json:"public,omitempty"`
	MultiAZ        bool              `json:"multiAZ,omitempty"`
	IAMLogin       bool              `json:"iamLogin,omitempty"`
	MinorUpgrades  *bool             `json:"minorUpgrades,omitempty"`
	Logs           []string          `json:"logs,omitempty"`
	CopyTags       bool              `json:"copyTags,omitempty"`
	Tags           map[string]string `json:"tags,omitempty"`

	// StorageType, Capacity and Members apply to a cluster, and Tier to a member of one.
	StorageType string     `json:"storageType,omitempty"`
	Capacity    *Capacity  `json:"capacity,omitempty"`
	Members     []Settings `json:"members,omitempty"`
	Tier        *int32     `json:"tier,omitempty"`
}

// Capacity is the range within which a cluster's serverless members scale.
type Capacity struct {
	Least float64 `json:"least"`
	Most  float64 `json:"most"`
}

// WithoutGroups returns the settings without their parameter and option groups, and the names of those groups.
func (s Settings) WithoutGroups() (Settings, []string) {
	names := []string{s.ParameterGroup, s.OptionGroup}
	s.ParameterGroup, s.OptionGroup = "", ""
	s.Members = slices.Clone(s.Members)
	for i := range s.Members {
		names = append(names, s.Members[i].ParameterGroup)
		s.Members[i].ParameterGroup = ""
	}
	slices.Sort(names)
	return s, slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
