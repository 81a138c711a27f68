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
	clients, err := r.watchSpares(ctx, spares)
	if err != nil {
		return err
	}
	defer clients.close()
	if err = r.stage(ctx, spares, ceiling, clients); err == nil {
		err = r.begin()
	}
	if err == nil {
		err = r.swap(clients)
	}
	if err == nil {
		// A client may still have written between the last check and the swap.
		return cmp.Or(clients.checkLate(), r.emptyOthers(spares))
	}
	if !r.withdraw(ctx) && errors.Is(err, errNoRoom) {
		return errors.New(err.Error()) // the copy takes the room of a load in place
	}
	return err
}

// checkRoom returns the memory that the server must stay below, or 0 if there is no live key to lose.
func (r *restore) checkRoom(about info) (ceiling int64, err error) {
	switch {
	case r.clustered():
		return 0, fmt.Errorf("%w: a node of a cluster does not swap databases", errNoRoom)
	case r.indexed || slices.ContainsFunc(r.wanted.numbers(), func(number int) bool { return r.wanted.databases[number].ofModule }):
		return 0, fmt.Errorf("%w: modules do not follow a swap of databases", errNoRoom)
	case !r.flushes && slices.ContainsFunc(r.wanted.numbers(), func(number int) bool { return about.keyspace()[number].all > mostSwept }):
		return 0, fmt.Errorf("%w: without FLUSHDB it would stand still for too long to remove the old keys", errNoRoom)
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

// stage loads the spare databases. It stops before the server comes to its ceiling, and when a client writes to one of them.
func (r *restore) stage(ctx context.Context, spares map[int]int, ceiling int64, clients *watcher) error {
	for number, spare := range spares {
		if err := r.mark(spare, number); err != nil {
			return err
		}
	}
	sent, err := r.load(ctx, spares, func() error { return cmp.Or(clients.check(), r.checkCeiling(ceiling)) })
	switch refusal, _ := errors.AsType[*keyRefusal](err); {
	case refusedWith(err, "OOM"):
		return fmt.Errorf("%w: it has come to its maxmemory", errNoRoom)
	case refusal != nil && refusedWith(err, "BUSYKEY"):
		return errWritten([]int{spares[refusal.database]})
	case err != nil:
		return err
	}
	return cmp.Or(r.checkUnused(sent), clients.check())
}

func (r *restore) checkCeiling(ceiling int64) error {
	if ceiling == 0 {
		return nil
	}
	about, err := parseInfo(r.do("INFO", "memory"))
	if err == nil && about.number("used_memory")+batchMemory > ceiling {
		return fmt.Errorf("%w: its memory has come close to %d bytes", errNoRoom, ceiling)
	}
	return err
}

// checkUnused fails if a spare database has more keys than were sent to it, or more without an expiry, since those with one may be gone.
// That finds the keys that a client has added with RESTORE, whose events the watcher passes over.
func (r *restore) checkUnused(sent map[int]int64) error {
	about, err := r.info()
	if err != nil {
		return err
	}
	var used []int
	for number, spare := range r.spares {
		// One more is the marker.
		if held, ours := about.keyspace()[spare], r.wanted.databases[number]; held.all > sent[number]+1 || held.lasting > ours.lasting+ours.fading+1 {
			used = append(used, spare)
		}
	}
	if len(used) == 0 {
		return nil
	}
	return errWritten(used)
}

var errClientWrote = errors.New("a client has written to the copy of the backup")

func errWritten(spares []int) error {
	slices.Sort(spares)
	return errs.New(errs.InUse, "a client has written to the databases %v, which were empty and held a copy for the restore, so nothing was changed; "+
		"stop the clients, and restore again", spares)
}

const (
	// sweepScript empties a database in one step, on a server that has no FLUSHDB. The server does nothing else meanwhile.
	sweepScript = `local cursor = '0' repeat
		local found = redis.call('SCAN', cursor, 'COUNT', 1000)
		for _, name in ipairs(found[2]) do redis.call('UNLINK', name) end
		cursor = found[1]
	until cursor == '0'`
	// mostSwept keeps that to a fraction of a second for each database.
	mostSwept = 100_000
)

// swap exchanges the live databases with the spare ones in one transaction. That also removes the old keys,
// since nothing could tell them later from those that a client has written to a spare database.
func (r *restore) swap(clients *watcher) error {
	empty := []any{"EVAL", sweepScript, 0}
	if r.flushes {
		empty = []any{"FLUSHDB", "ASYNC"}
	}
	var commands [][]any
	for _, number := range slices.Sorted(maps.Keys(r.spares)) {
		spare := r.spares[number]
		if err := r.checkMarker(spare, number); err != nil {
			return err
		}
		commands = append(commands, []any{"SELECT", spare}, []any{"DEL", marker}, []any{"SWAPDB", number, spare}, empty)
		r.selected = -1 // not known if the transaction fails
	}
	if err := clients.checkLate(); err != nil {
		return err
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

var errStagingGone = errors.New("a client or another restore has taken a database that held a copy for the restore")

// checkMarker checks that a spare database still has its marker, and watches the marker so that the swap fails if a client removes it.
func (r *restore) checkMarker(spare, number int) error {
	if err := r.use(spare); err != nil {
		return err
	}
	if err := r.exec("WATCH", marker); err != nil {
		return err
	}
	value, err := redigo.String(r.do("GET", marker))
	if errors.Is(err, redigo.ErrNil) || err == nil && value != r.noteOn(number) {
		return errStagingGone
	}
	return err
}
