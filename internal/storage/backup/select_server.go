package backup

import (
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/dbserver"
)

// latestOfServer is Latest for a source whose backups may be of several database servers.
// It takes the destination's own backups, or else those of a sole server.
func latestOfServer(candidates []Backup, query Query) (Backup, error) {
	own := query.ofDestination(candidates)
	chosen, err := latestWithOptions(own, query)
	if !errs.Is(err, errs.NoMatch) || len(own) == len(candidates) {
		return chosen, err
	}
	// The destination may have older backups after all, whose records do not say that they are its own.
	if older := Filter(candidates, func(b Backup) bool { return query.mayBeOfDestination(b, candidates) }); len(older) > 0 {
		return latestWithOptions(older, query)
	}
	return chosen, err
}

// givenServer is what the query says about the server, for backups like this one.
func (q Query) givenServer(b Backup) dbserver.Address {
	given, stated := q.Servers[b.Blueprint]
	if !stated {
		given, _ = dbserver.Engines[b.Blueprint].Given(dbserver.Settings{Options: q.Options, HasPods: b.workload() != ""})
	}
	return given.Canonical(b.clusterNamespace())
}

// ofDestination drops the backups of other servers, if the destination has any of its own.
// A host or a port alone first means what it would for a backup, and failing that any server that has it.
func (q Query) ofDestination(candidates []Backup) []Backup {
	oneSource := len(sources(candidates)) == 1
	hasDestination := func(b Backup) bool {
		return b.Server != "" && (q.givenServer(b) != dbserver.Address{} || oneSource && b.workload() != "")
	}
	for _, destination := range []func(Backup) dbserver.Address{
		func(b Backup) dbserver.Address {
			return dbserver.Engines[b.Blueprint].Complete(q.givenServer(b), b.workload())
		},
		q.givenServer,
	} {
		own := Filter(candidates, func(b Backup) bool { return !hasDestination(b) || destination(b).Matches(b.ServerAddress()) })
		if slices.ContainsFunc(own, hasDestination) {
			return own
		}
	}
	return candidates
}

// mayBeOfDestination holds for a backup whose options fit the destination, and whose assumed server no record confirms.
func (q Query) mayBeOfDestination(b Backup, all []Backup) bool {
	stated := Query{Options: b.Options}.givenServer(b)
	return b.ServerAssumed && stated.Matches(q.givenServer(b)) &&
		!slices.ContainsFunc(all, func(other Backup) bool { return other.Server != "" && !other.ServerAssumed && other.SameSource(b) })
}

// requireOneServer refuses to choose a database backup from among those of several servers.
func requireOneServer(chosen Backup, candidates []Backup) error {
	found := servers(Filter(candidates, func(b Backup) bool { return b.Blueprint == chosen.Blueprint }))
	if len(found) < 2 {
		return nil
	}
	var names []string
	for _, server := range found[:min(len(found), 10)] {
		names = append(names, server.String())
	}
	return errs.New(errs.Ambiguous, "the repository has the backups of %d servers (%s); "+
		"name a backup by its id from `belay backups`, or aim at one of those servers with the option host, port or pod",
		len(found), strings.Join(names, ", "))
}
