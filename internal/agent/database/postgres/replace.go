package postgres

import (
	"context"
	"fmt"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// replace loads one database beside the live one, and swaps the two. So no client sees half of it,
// and a failure at any point leaves the live one as it was.
func (r *restore) replace(ctx context.Context, db string) error {
	r.run.Logf("Loading %q.", db)
	p, swapped := replacementOf(db), false
	err := r.outside(ctx, func(c conn) error {
		unlock, err := p.lock(ctx, c)
		if err != nil {
			return err
		}
		defer unlock()
		if swapped, err = r.loadAndSwap(ctx, c, p); err != nil {
			r.abandon(ctx, p)
			return err
		}
		if err := r.discard(ctx, c, p.former); err != nil {
			return fmt.Errorf("its former data is still there (%w); drop the database %s", err, p.former)
		}
		return nil
	})
	switch {
	case err == nil:
		return nil
	case r.run.Action == database.Drill:
		return prefixed(err, "%q does not load", db)
	case swapped:
		return prefixed(err, "the restore of %q is not finished", db)
	}
	return prefixed(err, "%q is as it was", db)
}

// prefixed puts a prefix before an error's message. A permanent error keeps its reason, and any other gets errs.CommandFailed.
func prefixed(err error, format string, args ...any) error {
	reason := errs.CommandFailed
	if errs.IsPermanent(err) {
		reason = errs.From(err).Reason
	}
	return errs.New(reason, "%s: %v", fmt.Sprintf(format, args...), err)
}

func (r *restore) loadAndSwap(ctx context.Context, c conn, p replacement) (swapped bool, err error) {
	if err := checkObstacles(ctx, c, p.name); err != nil {
		return false, err
	}
	dump, err := r.fetch(ctx, p.name)
	if err != nil {
		return false, err
	}
	defer dump.remove()
	p.definition = definitionOf(dump.entries)
	l, err := r.planLoad(ctx, c, p, dump)
	if err != nil {
		return false, err
	}
	// Drop the former database that a killed restore may have left, to make room, unless it may be the only copy that has pg_cron's jobs.
	if len(l.late) == 0 {
		err = r.discard(ctx, c, p.former)
	}
	if err == nil {
		err = l.load(ctx, c)
	}
	if err == nil {
		err = r.confirm(ctx, c, p.name, l.lost)
	}
	if err == nil {
		err = r.discard(ctx, c, p.former)
	}
	if err != nil {
		return false, err
	}
	scheduler := r.watchScheduler(ctx, c, p.name)
	defer scheduler()
	if err := r.swap(ctx, c, p); err != nil {
		return codeOf(err) == "", swapError(err)
	}
	if err := l.restore(ctx, p.name, l.late, 1, "--single-transaction"); err != nil {
		stillSwapped := r.swapBack(ctx, c, p) != nil
		return stillSwapped, fmt.Errorf("pg_cron's part does not load (%w); "+
			"restore as a superuser, into a server with the same version of pg_cron", err)
	}
	l.reportSubscriptions()
	return true, nil
}

// confirm asks for consent again, since a client may have written to the database during the load.
// lost names what the load has not brought back.
func (r *restore) confirm(ctx context.Context, c conn, db string, lost []string) error {
	if r.run.Action == database.Drill {
		return nil
	}
	now, err := r.stakesOf(ctx, c, db, r.stakes[db])
	if err == nil {
		err = r.run.Consent(now.occupied, append(now.lost, lost...))
	}
	if err == nil {
		err = r.run.Overwriting()
	}
	return err
}
