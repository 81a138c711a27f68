package maintenance

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
)

const (
	firstRest   = time.Minute
	longestRest = 24 * time.Hour
)

// wantedPlaces has those that a Repository names, and those with damage, which deleting an object must not clear.
// It is empty if there is nothing to remember.
func (f *facts) wantedPlaces() []repostate.Endpoint {
	wanted := repostate.State{Endpoints: slices.Clone(f.ledger.Endpoints)}
	named := map[string]bool{}
	for _, h := range f.hosts {
		if !named[h.place()] {
			named[h.place()] = true
			wanted.List(h.place())
		}
	}
	// They stay through a run, whose Repository may be the one that has gone.
	places := slices.DeleteFunc(wanted.Endpoints, func(p repostate.Endpoint) bool { return !named[p.Key] && !p.Health.Damaged() && !f.busy() })
	if !f.busy() && len(f.scheduledSites()) == 0 && !slices.ContainsFunc(places, func(p repostate.Endpoint) bool { return p.Health != repostate.Health{} || len(p.Drills) > 0 }) {
		return nil
	}
	return places
}

func (f *facts) misplaced() bool {
	return !slices.EqualFunc(f.wantedPlaces(), f.ledger.Endpoints, func(a, b repostate.Endpoint) bool { return a.Key == b.Key })
}

func listPlaces(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Endpoints = f.wantedPlaces()
	return rules.Acted()
}

func (f *facts) hostAt(place string) (host, bool) {
	return f.findHost(func(h host) bool { return h.place() == place && opens(h.repository) })
}

// participants are the places that can be reached. Only one with a Schedule or with damage is written to.
func (f *facts) participants() (writers, others []string) {
	for _, place := range f.ledger.Endpoints {
		switch h, found := f.hostAt(place.Key); {
		case !found || f.now.Before(place.RestUntil):
		case h.schedule != nil || place.Health.Damaged() && (place.Wrote || !f.siteHasWriter(place.Physical)):
			writers = append(writers, place.Key)
		default:
			others = append(others, place.Key)
		}
	}
	return writers, others
}

func (f *facts) siteHasWriter(site string) bool {
	return slices.ContainsFunc(f.ledger.Endpoints, func(p repostate.Endpoint) bool { return p.Physical == site && p.Wrote })
}

func (f *facts) unsettled() bool { return f.ledger.Unsettled(f.participants()) }

func (f *facts) inRound() bool { return f.ledger.Round != nil }

// roundTooOld means that a prune may have removed its marks.
func (f *facts) roundTooOld() bool {
	return f.inRound() && f.now.Sub(f.ledger.Round.Began) >= backup.MarkLife
}

func (f *facts) roundOver() bool { return f.inRound() && len(f.ledger.Round.Steps) == 0 }

func beginRound(_ context.Context, f *facts) (rules.Outcome, error) {
	writers, others := f.participants()
	f.ledger.Round = repostate.NewRound(rand.String(16), f.now, writers, others)
	return rules.Acted()
}

func abandonRound(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Round = nil
	return rules.Acted()
}

func concludeRound(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Conclude()
	return rules.Acted()
}

func nameStep(_ context.Context, f *facts) (rules.Outcome, error) {
	place := f.ledger.Round.Steps[0].Place
	if h, found := f.hostAt(place); found {
		f.name(repostate.Identify, h, f.ledger.Round.Began)
	} else {
		f.ledger.Round.Drop(place)
	}
	return rules.Acted()
}

// dropOut lets the round go on without a place, which until a later one counts as a repository of its own.
func (f *facts) dropOut(key string) {
	f.ledger.Round.Drop(key)
	for i := range f.ledger.Endpoints {
		if place := &f.ledger.Endpoints[i]; place.Key == key {
			place.RestUntil = f.now.Add(loop.Backoff(firstRest, 2*place.Dropouts, longestRest))
			place.Dropouts++
		}
	}
}
