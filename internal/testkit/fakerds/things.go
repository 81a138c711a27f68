package fakerds

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"
)

// Kind is as the API spells it.
type Kind string

// The kinds.
const (
	Instance        Kind = "DBInstance"
	Cluster         Kind = "DBCluster"
	Snapshot        Kind = "DBSnapshot"
	ClusterSnapshot Kind = "DBClusterSnapshot"
	SubnetGroup     Kind = "DBSubnetGroup"
)

// Thing is of any kind, and leaves empty what does not apply to that.
type Thing struct {
	Kind                  Kind
	Name, Status          string
	Engine, Version       string
	Class, ParameterGroup string
	SubnetGroup           string
	SecurityGroups        []string
	Tags                  map[string]string
	Protected, Automated  bool
	Storage               Storage
	// Secret is the ARN of a managed master password, and SecretKey its KMS key.
	Secret, SecretKey string
	// Cluster is the one that an instance is a member of.
	Cluster string
	// Data stands for the contents, and passes through snapshots.
	Data string

	serial string
	since  time.Time
}

// Storage is as the API spells it.
type Storage struct{ Type, IOPS, Throughput string }

// Put adds things, available unless they say otherwise, in place of any of their names.
func (s *Server) Put(things ...Thing) {
	defer s.lock()()
	for _, thing := range things {
		thing.Status, thing.since = cmp.Or(thing.Status, "available"), s.now()
		thing.serial = cmp.Or(thing.serial, rand.Text())
		old := s.find(thing.Kind, thing.Name)
		s.things = append(slices.DeleteFunc(s.things, func(each *Thing) bool { return each == old }), &thing)
	}
}

// All lists those of a kind, the oldest first.
func (s *Server) All(kind Kind) []Thing {
	defer s.lock()()
	var all []Thing
	for _, thing := range s.things {
		if thing.Kind == kind {
			all = append(all, *thing)
		}
	}
	return all
}

func (s *Server) find(kind Kind, name string) *Thing {
	if i := slices.IndexFunc(s.things, func(thing *Thing) bool { return thing.Kind == kind && thing.Name == name }); i >= 0 {
		return s.things[i]
	}
	return nil
}

func (s *Server) members(cluster *Thing) []*Thing {
	return slices.DeleteFunc(slices.Clone(s.things), func(thing *Thing) bool { return cluster.Kind != Cluster || thing.Cluster != cluster.Name })
}

func (s *Server) age() {
	over := func(thing *Thing, status string) bool {
		return thing.Status == status && s.now().Sub(thing.since) >= Takes
	}
	s.things = slices.DeleteFunc(s.things, func(thing *Thing) bool { return over(thing, "deleting") })
	for _, thing := range s.things {
		if over(thing, "creating") {
			thing.Status = cmp.Or(s.fates[thing.Kind], "available")
		}
	}
}

// xml has the fields of all kinds, since a client passes over those that it does not know.
func (s *Server) xml(t *Thing) string {
	var tags, groups, members string
	for key, value := range t.Tags {
		tags += nest("Tag", text("Key", key), text("Value", value))
	}
	for _, id := range t.SecurityGroups {
		groups += nest("VpcSecurityGroupMembership", text("VpcSecurityGroupId", id), text("Status", "active"))
	}
	for i, member := range s.members(t) {
		members = nest("DBClusterMember", text("DBInstanceIdentifier", member.Name), text("IsClusterWriter", i == 0)) + members
	}
	own := text("DBSubnetGroup", t.SubnetGroup) + text("Endpoint", t.Name+".invalid") + text("Port", 5432)
	switch t.Kind {
	case Instance:
		own = nest("DBSubnetGroup", text("DBSubnetGroupName", t.SubnetGroup))
		if t.Status != "creating" {
			own += nest("Endpoint", text("Address", t.Name+".invalid"), text("Port", 5432))
		}
	case Snapshot, ClusterSnapshot:
		own = text("PercentProgress", min(100, int(100*s.now().Sub(t.since)/Takes))) + text("SnapshotType", map[bool]string{false: "manual", true: "automated"}[t.Automated])
	}
	if t.Secret != "" {
		own += nest("MasterUserSecret", text("SecretArn", t.Secret), text("KmsKeyId", t.SecretKey))
	}
	own += text("StorageType", t.Storage.Type) + text("Iops", cmp.Or(t.Storage.IOPS, "0")) + text("StorageThroughput", cmp.Or(t.Storage.Throughput, "0"))
	return nest(string(t.Kind), own,
		text(string(t.Kind)+"Identifier", t.Name), text("Status", t.Status), text("DBInstanceStatus", t.Status), text("Engine", t.Engine), text("EngineVersion", t.Version),
		text("DbiResourceId", t.serial), text("DbClusterResourceId", t.serial), text("DBInstanceClass", t.Class), text("MasterUsername", "master"),
		text("AllocatedStorage", 20), text("DeletionProtection", t.Protected), text("DBClusterParameterGroup", t.ParameterGroup),
		nest("DBParameterGroups", nest("DBParameterGroup", text("DBParameterGroupName", t.ParameterGroup))),
		nest("TagList", tags), nest("VpcSecurityGroups", groups), nest("DBClusterMembers", members))
}
