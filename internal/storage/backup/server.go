package backup

import (
	"slices"
	"strings"

	"belay.dev/belay/internal/storage/dbserver"
)

// ServerAddress is the canonical address of the database server that the backup is of.
// It is empty for any other backup, and for an older one that has neither a server nor a record.
func (b Backup) ServerAddress() dbserver.Address {
	return dbserver.Parse(b.Server).Canonical(b.clusterNamespace())
}

// SameSource reports whether two backups are of one source and, if both name a database server, of the same server.
func (b Backup) SameSource(other Backup) bool {
	return b.Host == other.Host && b.Source == other.Source && b.ServerAddress().Matches(other.ServerAddress())
}

// clusterNamespace is the namespace in which the backup's worker ran, or nothing for a backup of one machine.
func (b Backup) clusterNamespace() string {
	if b.Host == b.Namespace || b.workload() != "" {
		return b.Host
	}
	return ""
}

// workload is the backup's source, if that is a workload or a pod.
func (b Backup) workload() string {
	kind, _, _ := strings.Cut(b.Source, "/")
	if slices.Contains([]string{"statefulset", "deployment", "daemonset", "pod"}, kind) || strings.HasPrefix(kind, "deploymentconfig") {
		return b.Source
	}
	return ""
}

// assumeServers gives a server to each database backup whose record is from before records named one. The backups are oldest first.
func assumeServers(backups []Backup) {
	recorded := Filter(backups, func(b Backup) bool { return b.Server != "" && b.Record != "" })
	for i, b := range backups {
		if engine, isDatabase := dbserver.Engines[b.Blueprint]; isDatabase && b.Server == "" && b.Record != "" {
			backups[i].Server, backups[i].ServerAssumed = b.assumedServer(engine, recorded), true
		}
	}
}

// assumedServer goes by the backup's options. Those miss what variables or the workload supplied,
// so where later backups were made in the same way, their server is the better answer.
func (b Backup) assumedServer(engine dbserver.Engine, recorded []Backup) string {
	successors := Filter(recorded, func(later Backup) bool {
		return later.Host == b.Host && later.Source == b.Source && later.Blueprint == b.Blueprint && sameServerOptions(b, later)
	})
	switch {
	case b.workload() != "":
	case b.Schedule != "":
		successors = Filter(successors, func(later Backup) bool { return later.Schedule == b.Schedule && later.Namespace == b.Namespace })
		successors = successors[:min(len(successors), 1)] // the Schedule may have been pointed elsewhere since
	case b.Purpose == PurposePreUpgrade:
		successors = Filter(successors, func(later Backup) bool { return later.Purpose != PurposeManual })
	default:
		successors = nil // a person may pass other variables each time
	}
	if len(servers(successors)) == 1 {
		return successors[0].Server
	}
	given, _ := engine.Given(dbserver.Settings{Options: b.Options, HasPods: b.workload() != ""}) // options that are not valid say nothing
	return engine.Complete(given, b.workload()).String()
}

func sameServerOptions(a, b Backup) bool {
	keys := []string{dbserver.OptionHost, dbserver.OptionPort, dbserver.OptionPod}
	return !slices.ContainsFunc(keys, func(key string) bool { return a.Options[key] != b.Options[key] })
}

// servers lists the different servers of some backups. An address with no port counts as any that has its host.
func servers(backups []Backup) []dbserver.Address {
	var found []dbserver.Address
	for _, b := range backups {
		address := b.ServerAddress()
		switch i := slices.IndexFunc(found, address.Matches); {
		case b.Server == "":
		case i < 0:
			found = append(found, address)
		default:
			found[i] = found[i].Or(address)
		}
	}
	return found
}

// Origin names the backup's source for a person, with the server if there is one.
func (b Backup) Origin() string {
	if b.Server == "" || dbserver.Parse(b.Server).Host == b.Source {
		return b.Source
	}
	return b.Source + " at " + b.Server
}
