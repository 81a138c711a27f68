package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/base/errs"
)

// errNoRoom means that the backup cannot be loaded beside the live keys, and that the server is as it was.
var errNoRoom = errors.New("the server cannot hold the backup beside its keys")

// loadBeside loads each database into a spare one, and then swaps them all in one transaction.
func (r *restore) loadBeside(ctx context.Context) error {
	about, err := r.awaitFreed(ctx)
	if err != nil {
		return err
	}
	ceiling, err := r.checkRoom(about)
	if err != nil {
		return err
	}
	spares, err := r.chooseSpares(about)
	if err != nil {
		return err
	}
	// If the memory estimate is too low, a server with an eviction policy evicts live keys. A rehearsal corrects the estimate first.
	if about.number(settingMemory) > 0 && about["maxmemory_policy"] != "noeviction" {
		if err := r.rehearse(ctx, true); err != nil {
			return err
		}
		if _, err := r.checkRoom(about); err != nil {
			return err
		}
	}
	if err = r.stage(ctx, spares, ceiling); err == nil {
		err = r.begin()
	}
	if err == nil {
		err = r.swap(spares)
	}
	if removeErr := r.removeLeftovers(); removeErr != nil {
		r.run.Warnf("the databases %v still hold keys that the restore no longer needs (%v); restore again, or empty them", r.leftovers, removeErr)
		if errors.Is(err, errNoRoom) {
			return removeErr
		}
	}
	if err != nil {
		return err
	}
	return r.emptyOthers(spares)
}

// checkRoom returns the memory that the server must stay below, or 0 if there is no live key to lose.
func (r *restore) checkRoom(about info) (ceiling int64, err error) {
	switch {
	case r.clustered():
		return 0, fmt.Errorf("%w: a node of a cluster does not swap databases", errNoRoom)
	case r.indexed || slices.ContainsFunc(r.wanted.numbers(), func(number int) bool { return r.wanted.databases[number].ofModule }):
		return 0, fmt.Errorf("%w: modules do not follow a swap of databases", errNoRoom)
	case len(about.keyspace()) == 0 && about.number(settingMemory) == 0:
		return 0, nil
	}
	ceiling = memoryCeiling(about, r.run.Env["BELAY_HOSTS"] != "")
	if needed := about.number("used_memory") + peakMemory(r.memory, r.wanted.largest); needed+batchMemory > ceiling {
		return 0, fmt.Errorf("%w: that takes about %d bytes of memory, and it is not known to have more than %d", errNoRoom, needed, ceiling)
	}
	return ceiling, nil
}

// batchMemory is what the two batches that are under way may add, if the server stores their keys less tightly than the source did.
const batchMemory = 8 * batchWeight

// stage loads the spare databases, and stops before the server comes to its ceiling.
func (r *restore) stage(ctx context.Context, spares map[int]int, ceiling int64) error {
	for _, spare := range spares {
		if err := r.mark(spare); err != nil {
			return err
		}
	}
	var watch func() error
	if ceiling > 0 {
		watch = func() error {
			about, err := parseInfo(r.do("INFO", "memory"))
			if err == nil && about.number("used_memory")+batchMemory > ceiling {
				return fmt.Errorf("%w: its memory has come close to %d bytes", errNoRoom, ceiling)
			}
			return err
		}
	}
	sent, err := r.load(ctx, spares, watch)
	if refusedWith(err, "OOM") {
		err = fmt.Errorf("%w: it has come to its maxmemory", errNoRoom)
	}
	if err == nil {
		err = r.checkUnused(spares, sent)
	}
	if err != nil {
		r.withdraw(ctx, spares)
	}
	return err
}

// checkUnused fails if a spare database has more keys than were sent to it. Such a database is never emptied.
func (r *restore) checkUnused(spares map[int]int, sent map[int]int64) error {
	about, err := r.info()
	if err != nil {
		return err
	}
	var used []int
	for number, spare := range spares {
		if about.keyspace()[spare].all > sent[number]+1 { // one more is the marker
			used = append(used, spare)
			r.keep(spare)
		}
	}
	if len(used) == 0 {
		return nil
	}
	slices.Sort(used)
	return errs.New(errs.InUse, "a client has written to the databases %v, which were empty and held a copy for the restore, so nothing was changed; "+
		"stop the clients, and restore again", used)
}

// withdraw removes the backup's keys from the spare databases by name, since a client may have begun to use one during the load.
// If it cannot, the databases stay among the leftovers.
func (r *restore) withdraw(ctx context.Context, spares map[int]int) {
	unloadErr := r.unload(ctx, spares)
	for _, spare := range spares {
		if unloadErr != nil && slices.Contains(r.leftovers, spare) {
			continue
		}
		r.keep(spare)
		err := r.use(spare)
		if err == nil {
			err = r.exec("DEL", marker)
		}
		if err = cmp.Or(unloadErr, err); err != nil {
			r.run.Warnf("the database %d still holds keys of the restore (%v); remove those that no client has written", spare, err)
		}
	}
}

// keep takes a database off the list of those that are to be emptied.
func (r *restore) keep(spare int) {
	r.leftovers = slices.DeleteFunc(r.leftovers, func(other int) bool { return other == spare })
}

// swap exchanges the live databases with the spare ones in one transaction. The spare ones then hold the old keys and the markers.
func (r *restore) swap(spares map[int]int) error {
	var commands [][]any
	for _, number := range slices.Sorted(maps.Keys(spares)) {
		spare := spares[number]
		if err := r.checkMarker(spare); err != nil {
			return err
		}
		commands = append(commands, []any{"SELECT", spare}, []any{"DEL", marker}, []any{"SWAPDB", number, spare}, markCommand)
		r.selected = -1 // not known if the transaction fails
	}
	if err := r.exec("MULTI"); err != nil {
		return err
	}
	for _, command := range commands {
		_ = r.driver.Send(command[0].(string), command[1:]...) // an error comes again below
	}
	replies, err := redigo.Values(r.do("EXEC"))
	for _, reply := range replies {
		if failure, failed := reply.(redigo.Error); failed {
			err = failure
		}
	}
	if errors.Is(err, redigo.ErrNil) {
		err = errStagingGone
	}
	if err != nil {
		return fmt.Errorf("cannot swap the databases (%w)", err)
	}
	r.run.Logf("Swapped in the databases %v.", r.wanted.numbers())
	return nil
}

var errStagingGone = errors.New("a client has emptied a database that held a copy for the restore")

// checkMarker checks that a spare database still has its marker, and watches the marker so that the swap fails if a client removes it.
func (r *restore) checkMarker(spare int) error {
	if err := r.use(spare); err != nil {
		return err
	}
	if err := r.exec("WATCH", marker); err != nil {
		return err
	}
	exists, err := redigo.Bool(r.do("EXISTS", marker))
	if err == nil && !exists {
		return errStagingGone
	}
	return err
}
