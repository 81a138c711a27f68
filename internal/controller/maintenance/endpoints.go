package maintenance

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
)

const (
	firstDropoutPause   = time.Minute
	longestDropoutPause = 24 * time.Hour
)

// wantedEndpoints returns the endpoints that a Repository names, and the damaged ones, since deleting a Repository must not clear
// damage. It returns nil if there is nothing to remember.
func (f *facts) wantedEndpoints() []repostate.Endpoint {
	wanted := repostate.State{Endpoints: slices.Clone(f.state.Endpoints)}
	named := map[string]bool{}
	for _, h := range f.hosts {
		if !named[h.endpoint()] {
			named[h.endpoint()] = true
			wanted.Add(h.endpoint())
		}
	}
	// No endpoint is dropped during a run, because the deleted Repository may be the run's own.
	endpoints := slices.DeleteFunc(wanted.Endpoints, func(e repostate.Endpoint) bool { return !named[e.Key] && !e.Health.Damaged() && !f.busy() })
	hasFindings := func(e repostate.Endpoint) bool { return e.Health != repostate.Health{} || len(e.Drills) > 0 }
	if !f.busy() && len(f.scheduledRepositories()) == 0 && !slices.ContainsFunc(endpoints, hasFindings) {
		return nil
	}
	return endpoints
}

func (f *facts) endpointsChanged() bool {
	return !slices.EqualFunc(f.wantedEndpoints(), f.state.Endpoints, func(a, b repostate.Endpoint) bool { return a.Key == b.Key })
}

func updateEndpoints(f *facts) { f.state.Endpoints = f.wantedEndpoints() }

func (f *facts) hostAt(endpoint string) (host, bool) {
	return f.findHost(func(h host) bool { return h.endpoint() == endpoint && usable(h.repository) })
}

// participants returns the reachable endpoints, which take part in a round. Only an endpoint with a Schedule or with damage is written
// to.
func (f *facts) participants() (writers, others []string) {
	for _, endpoint := range f.state.Endpoints {
		h, found := f.hostAt(endpoint.Key)
		switch {
		case !found || f.now.Before(endpoint.RestUntil):
		case h.schedule != nil || endpoint.Health.Damaged() && (endpoint.Wrote || !f.hasWriter(endpoint.Physical)):
			writers = append(writers, endpoint.Key)
		default:
			others = append(others, endpoint.Key)
		}
	}
	return writers, others
}

func (f *facts) hasWriter(physical string) bool {
	return slices.ContainsFunc(f.state.Endpoints, func(e repostate.Endpoint) bool { return e.Physical == physical && e.Wrote })
}

func (f *facts) needsRound() bool { return f.state.Unsettled(f.participants()) }

func (f *facts) inRound() bool { return f.state.Round != nil }

// roundTooOld reports whether a prune may have removed the round's marker snapshots.
func (f *facts) roundTooOld() bool {
	return f.inRound() && f.now.Sub(f.state.Round.Began) >= backup.MarkLife
}

func (f *facts) roundOver() bool { return f.inRound() && len(f.state.Round.Steps) == 0 }

func beginRound(f *facts) {
	writers, others := f.participants()
	f.state.Round = repostate.NewRound(rand.String(16), f.now, writers, others)
}

func abandonRound(f *facts) { f.state.Round = nil }

func concludeRound(f *facts) { f.state.Conclude() }

func nameStep(f *facts) {
	endpoint := f.state.Round.Steps[0].Endpoint
	if h, found := f.hostAt(endpoint); found {
		f.nameChild(repostate.Identify, h, f.state.Round.Began)
	} else {
		f.state.Round.Drop(endpoint)
	}
}

// dropOut lets the round continue without an endpoint. Until a later round, the endpoint counts as a separate repository.
func (f *facts) dropOut(key string) {
	f.state.Round.Drop(key)
	for i := range f.state.Endpoints {
		if endpoint := &f.state.Endpoints[i]; endpoint.Key == key {
			endpoint.RestUntil = f.now.Add(loop.Backoff(firstDropoutPause, 2*endpoint.Dropouts, longestDropoutPause))
			endpoint.Dropouts++
		}
	}
}
