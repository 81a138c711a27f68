package fakerds

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type request struct{ url.Values }

func (r request) action() string { return r.Get("Action") }

func (r request) name(kind Kind) string {
	if kind == SubnetGroup {
		return r.Get("DBSubnetGroupName")
	}
	return r.Get(string(kind) + "Identifier")
}

func (r request) list(format string) []string {
	var values []string
	for i := 1; r.Has(fmt.Sprintf(format, i)); i++ {
		values = append(values, r.Get(fmt.Sprintf(format, i)))
	}
	return values
}

// code is spelled as AWS does, which ends only some with Fault.
func code(kind Kind, name string) string {
	if kind == Instance || kind == Snapshot {
		return name
	}
	return name + "Fault"
}

func notFound(kind Kind) *Fault {
	return &Fault{Status: http.StatusNotFound, Code: code(kind, string(kind)+"NotFound")}
}

func busy(kind Kind) *Fault { return badRequest(code(kind, "Invalid"+string(kind)+"State")) }

func badRequest(code string) *Fault { return &Fault{Status: http.StatusBadRequest, Code: code} }

func (s *Server) answer(r request) (string, *Fault) {
	switch action := r.action(); {
	case strings.HasPrefix(action, "AssumeRole"):
		return nest("Credentials", text("AccessKeyId", "assumed"), text("SecretAccessKey", "dummy"), text("SessionToken", "dummy"), text("Expiration", "2999-01-01T00:00:00Z")), nil
	case action == "DescribeEvents":
		return nest("Events", nest("Event", text("Message", "The fake has doomed it."))), nil
	case strings.HasPrefix(action, "Describe"):
		kind := Kind(strings.TrimSuffix(strings.TrimPrefix(action, "Describe"), "s"))
		if thing := s.find(kind, r.name(kind)); thing != nil {
			return nest(string(kind)+"s", s.xml(thing)), nil
		}
		return "", notFound(kind)
	case strings.HasPrefix(action, "Delete"):
		return "", s.delete(r, Kind(strings.TrimPrefix(action, "Delete")))
	case strings.HasPrefix(action, "Modify"):
		return "", s.modify(r, Kind(strings.TrimPrefix(action, "Modify")))
	case action == "CreateDBSnapshot":
		return "", s.create(r, Snapshot, Instance, r.name(Instance))
	case action == "CreateDBClusterSnapshot":
		return "", s.create(r, ClusterSnapshot, Cluster, r.name(Cluster))
	case action == "CreateDBInstance":
		return "", s.create(r, Instance, Cluster, r.name(Cluster))
	case action == "RestoreDBInstanceFromDBSnapshot":
		return "", s.create(r, Instance, Snapshot, r.name(Snapshot))
	case action == "RestoreDBClusterFromSnapshot":
		return "", s.create(r, Cluster, ClusterSnapshot, r.Get("SnapshotIdentifier"))
	}
	return "", badRequest("InvalidAction")
}

// create makes a thing from another, as every kind is made here.
func (s *Server) create(r request, kind, sourceKind Kind, sourceName string) *Fault {
	name, source := r.name(kind), s.find(sourceKind, sourceName)
	switch {
	case len(name) > 63 || strings.Contains(name, "--"):
		return badRequest("InvalidParameterValue")
	case s.find(kind, name) != nil:
		return badRequest(code(kind, string(kind)+"AlreadyExists"))
	case source == nil:
		return notFound(sourceKind)
	case source.Status != "available":
		return busy(sourceKind)
	}
	made := s.derive(kind, name, source)
	made.Class, made.SubnetGroup, made.SecurityGroups = r.Get("DBInstanceClass"), r.name(SubnetGroup), r.list("VpcSecurityGroupIds.VpcSecurityGroupId.%d")
	made.ParameterGroup = cmp.Or(r.Get("DBParameterGroupName"), r.Get("DBClusterParameterGroupName"))
	made.Storage = Storage{r.Get("StorageType"), r.Get("Iops"), r.Get("StorageThroughput")}
	if kind == Instance && sourceKind == Cluster {
		made.Cluster = sourceName
	}
	values := r.list("Tags.Tag.%d.Value")
	for i, key := range r.list("Tags.Tag.%d.Key") {
		made.Tags[key] = values[i]
	}
	s.changes = append(s.changes, r.action()+" "+name)
	return nil
}

func (s *Server) derive(kind Kind, name string, source *Thing) *Thing {
	made := &Thing{Kind: kind, Name: name, Status: "creating", Engine: source.Engine, Version: source.Version, Data: source.Data, Tags: map[string]string{}, serial: rand.Text(), since: s.now()}
	s.things = append(s.things, made)
	return made
}

func (s *Server) modify(r request, kind Kind) *Fault {
	thing := s.find(kind, r.name(kind))
	switch {
	case thing == nil:
		return notFound(kind)
	case thing.Status != "available":
		return busy(kind)
	case r.Get("ManageMasterUserPassword") == "true":
		thing.Secret, thing.SecretKey = "arn:secret:"+thing.serial, r.Get("MasterUserSecretKmsKeyId")
	}
	s.changes = append(s.changes, r.action()+" "+thing.Name)
	return nil
}

func (s *Server) delete(r request, kind Kind) *Fault {
	thing, final := s.find(kind, r.name(kind)), r.Get("FinalDBSnapshotIdentifier")
	switch {
	case thing == nil:
		return notFound(kind)
	case thing.Protected:
		return badRequest("InvalidParameterCombination")
	case thing.Status == "deleting", thing.Automated, thing.Status == "creating" && kind != Instance, final != "" && thing.Status != "available",
		slices.ContainsFunc(s.members(thing), func(member *Thing) bool { return member.Status != "deleting" }):
		return busy(kind)
	}
	if final != "" {
		s.derive(map[Kind]Kind{Instance: Snapshot, Cluster: ClusterSnapshot}[kind], final, thing)
	}
	thing.Status, thing.since = "deleting", s.now()
	s.changes = append(s.changes, r.action()+" "+thing.Name)
	return nil
}
