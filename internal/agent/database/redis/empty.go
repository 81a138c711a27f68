package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/base/errs"
)

// chooseEmptying finds out which commands the user may empty a database with.
// Its probes delete nothing: their arguments are invalid, or name a key that does not exist.
func (r *restore) chooseEmptying() error {
	indexes, err := r.searchIndexes()
	if err != nil {
		return err
	}
	r.indexed = indexes > 0
	// Bitnami's chart disables FLUSHDB.
	r.flushes = !r.indexed && refusedWith(r.exec("FLUSHDB", "NEVER"), "syntax error")
	if r.flushes {
		return nil
	}
	trial, err := r.trialName()
	if err != nil {
		return err
	}
	if err = errors.Join(r.exec("SCAN", 0, "COUNT", 1), r.exec("UNLINK", trial)); refused(err) {
		return errs.New(errs.CommandFailed, "the server does not let the user delete keys (%v), so nothing was changed; allow it FLUSHDB, or SCAN and UNLINK",
			err)
	}
	return err
}

func (r *restore) empty(number int) error {
	err := r.use(number)
	if err == nil && r.flushes {
		err = r.exec("FLUSHDB", "ASYNC")
	} else if err == nil {
		err = r.sweep()
	}
	if err != nil {
		return fmt.Errorf("cannot empty the database %d (%w)", number, err)
	}
	return nil
}

// sweep empties the selected database key by key.
// Each command names one key, since a cluster refuses a command whose keys are in different slots.
func (r *restore) sweep() error {
	for cursor := "0"; ; {
		next, names, err := r.scanKeys(cursor)
		if err != nil {
			return err
		}
		for i, name := range names {
			if i < len(names)-1 {
				_ = r.driver.Send("UNLINK", name) // exec returns the first error among the replies that are due
			} else if err := r.exec("UNLINK", name); err != nil {
				return err
			}
		}
		cursor = next
		if cursor == "0" {
			return nil
		}
	}
}

func (c *conn) scanKeys(cursor string) (next string, names []string, err error) {
	reply, err := redigo.Values(c.do("SCAN", cursor, "COUNT", batchCommands))
	if err == nil {
		_, err = redigo.Scan(reply, &next, &names)
	}
	return next, names, err
}

const (
	freeingPause    = 10 * time.Millisecond
	freeingPatience = time.Minute
)

// awaitFreed waits for the memory of deleted keys, which the server frees in the background. It returns the server's INFO after that.
func (c *conn) awaitFreed(ctx context.Context) (info, error) {
	ctx, cancel := context.WithTimeout(ctx, freeingPatience)
	defer cancel()
	for {
		about, err := c.info()
		if err != nil || about.number("lazyfree_pending_objects") == 0 {
			return about, err
		}
		select {
		case <-ctx.Done(): // other clients may delete all the time
			return about, nil
		case <-time.After(freeingPause):
		}
	}
}
