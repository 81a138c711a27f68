package wal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// Latest stands for the last moment that an archive has.
const Latest = "latest"

// ParseMoment reads a time that has its offset, in RFC 3339 or as PostgreSQL prints it. For Latest it returns the zero time.
func ParseMoment(text string) (time.Time, error) {
	if text == Latest {
		return time.Time{}, nil
	}
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02 15:04:05", "2006-01-02 15:04"} {
		for _, zone := range []string{"Z07:00", "Z07", "Z0700", " Z07:00", " Z07", " Z0700", " UTC"} {
			if moment, err := time.Parse(clock+zone, text); err == nil {
				return moment, nil
			}
		}
	}
	return time.Time{}, errs.New(errs.Invalid, "%q is not a moment; write it with its offset, like '2027-03-02 14:02:30 +01:00', or give %s", text, Latest)
}

// FormatMoment is a form that ParseMoment reads back exactly.
func FormatMoment(moment time.Time) string { return moment.UTC().Format(time.RFC3339Nano) }

// Route is the WAL that takes a base backup to a moment.
type Route struct {
	Batches []Batch
	Moment  time.Time
	// Branches are the chains of the later timelines on the way, in order.
	Branches []Chain
	// End is where that WAL ends.
	End Position
}

// Bytes returns the size of the route's WAL.
func (r Route) Bytes() (total int64) {
	for _, batch := range r.Batches {
		total += int64(batch.To - batch.From)
	}
	return total
}

// BaseOnly returns the route to the end of a base backup, which needs no archive.
func BaseOnly(base backup.Base) Route { return Route{Moment: base.Time, End: Position(base.End)} }

// Until returns the last moment of the newest chain, or the zero time.
func (l Listing) Until() time.Time {
	if len(l.Batches) == 0 {
		return time.Time{}
	}
	return l.Batches[len(l.Batches)-1].Until
}

// LastAfter returns the last moment of the chain that a base backup has ended in, even if a batch before that moment is missing.
// It returns the time of the base backup if there is no such chain.
func (l Listing) LastAfter(base backup.Base) time.Time {
	last, chains := base.Time, Chains(l.Batches)
	if i := slices.IndexFunc(chains, func(c Chain) bool { return c.extends(base) }); i >= 0 {
		for _, chain := range chains[i:] {
			if chain.ID == chains[i].ID {
				last = chain.Until
			}
		}
	}
	return last
}

// RouteTo finds the WAL from a base backup to a moment, or to the archive's end if that is zero.
func (l Listing) RouteTo(base backup.Base, moment time.Time) (_ Route, found bool) {
	if moment.IsZero() {
		if len(l.Flaws) > 0 {
			return Route{}, false
		}
		moment = l.Until()
		if !moment.After(base.Time) {
			moment = base.Time
		}
	}
	if moment.Equal(base.Time) {
		return BaseOnly(base), true
	}
	chains := Chains(l.Batches)
	for i, chain := range chains {
		if moment.Before(base.Time) || moment.Before(chain.Since) || moment.After(chain.Until) {
			continue
		}
		if legs := lineage(chains[:i+1], base); legs != nil {
			return l.along(legs, base, moment), true
		}
	}
	return Route{}, false
}

// along returns the route through each chain of a lineage, up to where the next one branches off.
func (l Listing) along(legs []Chain, base backup.Base, moment time.Time) Route {
	route := Route{Moment: moment, Branches: legs[1:]}
	for i, leg := range legs {
		last := i == len(legs)-1
		for _, batch := range l.Batches {
			if batch.ID != leg.ID || batch.To < Position(base.End) && i == 0 {
				continue
			}
			route.Batches, route.End = append(route.Batches, batch), batch.To
			if last && !batch.Until.Before(moment) || !last && batch.To >= legs[i+1].Branch {
				break
			}
		}
	}
	return route
}

// Refusal explains why there is no route to a moment, and names what the base backups of the archive can be recovered to.
func (l Listing) Refusal(bases []backup.Base, moment time.Time) error {
	const mostNamed = 5
	wanted := "its latest moment"
	if !moment.IsZero() {
		wanted = FormatMoment(moment)
	}
	if len(l.Flaws) > 0 {
		wanted += " (" + errs.Some(l.Flaws, "; ") + ")"
	}
	ranges := Ranges(bases, Chains(l.Batches))
	var named []string
	for _, each := range ranges[max(len(ranges)-mostNamed, 0):] {
		named = append(named, fmt.Sprintf("from %s to %s", FormatMoment(each.From), FormatMoment(each.To)))
	}
	cure := "restore a base backup by its id"
	if len(named) > 0 {
		cure = "give --at a moment " + strings.Join(named, " or ") + ", or " + cure
	}
	return errs.New(errs.NoMatch, "the archive lacks the WAL to recover the server to %s, so nothing was restored; %s", wanted, cure)
}
