package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// restore is one run of Restore.
type restore struct {
	*server
	source   *source
	manifest database.Manifest
	// wanted is the part of the backup that is to be loaded.
	wanted *contents
	// memory is an estimate of what the wanted keys take in the server.
	memory int64
	// id names this run, and backup the backup, in the markers.
	id, backup string
	// spares has, by the number of a database in the backup, the spare one that the restore has marked for it.
	spares map[int]int
	// indexed means that the server has search indexes, which FLUSHDB drops and SWAPDB leaves stale.
	indexed bool
	// flushes means that databases are emptied with FLUSHDB, and not key by key.
	flushes bool
	// rehearsed means that the server has accepted every value.
	rehearsed bool
	// began means that live data may have changed.
	began bool
}

// Restore stages the backup beside the live keys if the server has room. If not, it rehearses and then loads in place.
func (s *server) Restore(ctx context.Context, from *streams.Reader, manifest database.Manifest) (restored []string, err error) {
	if err := s.checkNamed(); err != nil {
		return nil, err
	}
	r := &restore{server: s, manifest: manifest, id: rand.Text(), backup: from.From.ID, spares: map[int]int{}}
	if r.source, err = openSource(ctx, s.run, from, manifest); err != nil {
		return nil, fmt.Errorf("nothing was changed, since the backup cannot be read: %w", err)
	}
	defer r.source.close()
	if err = r.prepare(ctx); err == nil {
		if err = r.loadBeside(ctx); errors.Is(err, errNoRoom) {
			s.run.Logf("Rehearsing, and then loading in place, since %v.", err)
			err = r.loadInPlace(ctx)
		}
	}
	if err != nil {
		return nil, r.explain(ctx, err)
	}
	s.restored = r.wanted
	for _, number := range r.wanted.numbers() {
		restored = append(restored, strconv.Itoa(number))
	}
	return restored, nil
}

// whole reports whether the whole server is restored. The restore then also replaces the functions, and empties the databases that the backup lacks.
func (r *restore) whole() bool { return r.run.Options.Database == "" }

// replaces reports whether a database of the server is to become as in the backup.
func (r *restore) replaces(number int) bool {
	if !r.whole() {
		return strconv.Itoa(number) == r.run.Options.Database
	}
	return !r.excluded(number)
}

func (r *restore) excluded(number int) bool {
	name := strconv.Itoa(number)
	return slices.Contains(r.manifest.Excluded, name) || r.run.Options.Excludes(name)
}

// prepare checks for obstacles that do not depend on the keys' values, such as missing rights. It changes no data without consent.
func (r *restore) prepare(ctx context.Context) error {
	r.wanted = r.source.only(r.replaces)
	if !r.whole() && len(r.wanted.databases) == 0 {
		return errs.New(errs.NoMatch, "the backup has no keys in the database %s, so nothing was changed; it has some in: %s",
			r.run.Options.Database, strings.Trim(fmt.Sprint(r.source.numbers()), "[]"))
	}
	r.memory = estimateMemory(r.source.contents, r.wanted, number(r.manifest.Settings[dataMemory]))
	for _, number := range r.wanted.numbers() {
		if err := r.use(number); refused(err) {
			return errs.New(errs.CommandFailed, "the server has no database %d (%v), so nothing was changed; "+
				"raise its setting \"databases\", and allow the user SELECT", number, err)
		} else if err != nil {
			return err
		}
	}
	if err := r.removeLeftovers(ctx); err != nil {
		return err
	}
	for _, step := range []func() error{r.consent, r.chooseEmptying, r.checkFunctions, r.admitLargest} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// occupied lists the databases that have keys which the restore would remove.
func (r *restore) occupied() ([]int, error) {
	about, err := r.info()
	keyspace, spares := about.keyspace(), slices.Collect(maps.Values(r.spares))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(keyspace)), func(number int) bool {
		return !r.replaces(number) || slices.Contains(spares, number) || r.noted != 0 && number == r.noted && keyspace[number].all == 1
	}), err
}

func (r *restore) consent() error {
	numbers, err := r.occupied()
	if err != nil {
		return err
	}
	var occupied []string
	for _, number := range numbers {
		occupied = append(occupied, fmt.Sprintf("the keys of the database %d", number))
	}
	if r.whole() {
		if exist, err := r.hasFunctions(); err != nil {
			return err
		} else if exist {
			occupied = append(occupied, "the functions")
		}
	}
	return r.run.Consent(occupied, nil)
}

// begin is the last step before live keys change. The functions come first, since the server replaces them all or none.
func (r *restore) begin() error {
	if err := r.consent(); err != nil {
		return err
	}
	if err := r.run.Overwriting(); err != nil {
		return err
	}
	err := r.replaceFunctions()
	r.began = !refused(err)
	return err
}

// emptyOthers empties the databases that the restore replaces, except those that it has loaded.
func (r *restore) emptyOthers(loaded map[int]int) error {
	numbers, err := r.occupied()
	for _, number := range numbers {
		if _, isLoaded := loaded[number]; !isLoaded && err == nil {
			err = r.empty(number)
		}
	}
	return err
}

// explain adds to an error the state in which the server is left, and how to fix the cause.
func (r *restore) explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errs.IsPermanent(err):
		return err
	case r.began:
		return fmt.Errorf("%w, so the restore is not finished; %s, and run `belay retry`", err, r.cure(err))
	}
	return fmt.Errorf("%w, so nothing was changed; %s", err, r.cure(err))
}

func (r *restore) cure(err error) string {
	switch {
	case errors.Is(err, errClientWrote):
		return "stop that client"
	case errors.Is(err, errTemporary):
		return temporaryCure
	case refusedWith(err, "payload version"), refusedWith(err, "Bad data format"):
		return "restore into a server with the version and modules of the backup's" + strings.TrimSuffix(", "+r.manifest.Version, ", ")
	case refusedWith(err, "OOM"):
		return "raise maxmemory"
	case refusedWith(err, "MOVED"), refusedWith(err, "CLUSTERDOWN"), refusedWith(err, "ASK "):
		return "name the node that serves the backup's slots with --option pod=NAME or --option host=HOST"
	case refusedWith(err, "NOPERM"), refusedWith(err, "unknown command"):
		return "allow the user that command, on all keys"
	case refused(err) && !refusedWith(err, "Protocol error"): // that reply comes before the server hangs up on a large key
		return "remove that cause"
	case r.wanted.largest >= largeValue:
		return fmt.Sprintf("check that the server runs, and that its %s and %s are above the %d bytes of the largest key",
			settingLongestWord, settingQueryBuffer, r.wanted.largest)
	}
	return "check that the server runs"
}
