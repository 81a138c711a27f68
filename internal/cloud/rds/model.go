package rds

import (
	"slices"
	"strings"
)

// The tags on all that Belay creates.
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
	// Fraction is AWS's own figure for what it is doing, or zero.
	Fraction float64
}

func (r Resource) String() string { return "the " + r.Noun + " " + r.Name }

// State is a sentence, with AWS's reason if it gives one.
func (r Resource) State() string {
	state := r.String() + " is in the state " + r.Status
	if r.Reason != "" {
		state += " (" + strings.TrimSuffix(r.Reason, ".") + ")"
	}
	return state
}

// Ready holds in the states in which it can be used.
func (r Resource) Ready() bool {
	return slices.Contains([]string{"available", "backing-up", "storage-optimization", "storage-initialization"}, r.Status)
}

// Deleting cannot be called off.
func (r Resource) Deleting() bool { return r.Status == "deleting" || r.Status == "deleted" }

// Failed holds in the states that waiting does not cure.
func (r Resource) Failed() bool {
	return strings.HasSuffix(r.Status, "failed") || strings.HasPrefix(r.Status, "incompatible-") ||
		strings.HasPrefix(r.Status, "inaccessible-") || r.Status == "restore-error" || r.Status == "insufficient-capacity"
}

// Stuck means that it will not become ready by itself.
func (r Resource) Stuck() bool {
	return r.Failed() || r.Deleting() || r.Status == "stopped" || r.Status == "storage-full"
}

// Void holds for a database that has no data left to save.
func (r Resource) Void() bool {
	return r.Status == "failed" || r.Status == "incompatible-restore" || r.Deleting()
}

// Aurora tells a cluster, or its snapshot, from an instance or its snapshot.
func Aurora(engine string) bool { return strings.HasPrefix(strings.ToLower(engine), "aurora") }

// SameEngine allows for the name that Aurora MySQL had at first.
func (r Resource) SameEngine(other Resource) bool {
	return strings.TrimSuffix(r.Engine, "-mysql") == strings.TrimSuffix(other.Engine, "-mysql")
}

// SameFamily reports whether the parameter and option groups of one fit the other.
func (r Resource) SameFamily(other Resource) bool {
	return r.SameEngine(other) && r.majorVersion() == other.majorVersion()
}

func (r Resource) majorVersion() string {
	parts, count := strings.Split(r.Version, "."), 2
	if strings.Contains(r.Engine, "postgres") && parts[0] != "9" || strings.Contains(r.Engine, "oracle") {
		count = 1
	}
	return strings.Join(parts[:min(count, len(parts))], ".")
}

// Snapshot is that of an instance or of a cluster.
type Snapshot struct {
	Resource
	GiB int32
	// Storage is that of an instance when the snapshot was taken, so it fits the snapshot's size.
	Storage Storage
	// Automated ones are AWS's to delete.
	Automated bool
}

// Storage is an instance's. AWS chooses what is left out.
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
	// Serial tells it from another that has had its name.
	Serial     string
	Host, User string
	Protected  bool
	// Password is nil if the database's owner manages the master password.
	Password *ManagedPassword
	// Global names the global database that a cluster is part of.
	Global   string
	Settings Settings
	// Members come with the writer first.
	Members []Database
}

// Member is nil if the cluster has none of that name.
func (d *Database) Member(name string) *Database {
	if i := slices.IndexFunc(d.Members, func(member Database) bool { return member.Name == name }); i >= 0 {
		return &d.Members[i]
	}
	return nil
}

// Settings are what a snapshot does not hold. AWS chooses those that are left out.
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

	// StorageType, Capacity and Members are a cluster's, and Tier is a member's.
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

// WithoutGroups leaves out the parameter and option groups, and names them.
func (s Settings) WithoutGroups() (Settings, []string) {
	names := []string{s.ParameterGroup, s.OptionGroup}
	s.ParameterGroup, s.OptionGroup, s.Members = "", "", slices.Clone(s.Members)
	for i := range s.Members {
		names, s.Members[i].ParameterGroup = append(names, s.Members[i].ParameterGroup), ""
	}
	slices.Sort(names)
	return s, slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
