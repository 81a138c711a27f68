package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

const (
	evictionPause = 50 * time.Millisecond
	// A slot's client may hold it for a moment each time that it reconnects.
	dropAttempts = 20
)

// replacement holds a database's name, the staged name under which its copy is loaded, and the former name under which the old one waits to be dropped.
// The last two are derived from the first, so that a restore finds what a killed restore has left.
type replacement struct {
	name, staged, former string
	definition           definition
}

func replacementOf(name string) replacement {
	sum := sha256.Sum256([]byte(name))
	digest := hex.EncodeToString(sum[:16])
	return replacement{name: name, staged: "belay_new_" + digest, former: "belay_old_" + digest}
}

// lock keeps another restore, such as one from another installation, off the same names until unlock is called or the session ends.
func (p replacement) lock(ctx context.Context, c conn) (unlock func(), err error) {
	key := "(hashtext('belay'), hashtext(" + literal(p.staged) + "))"
	// The session of a killed restore holds the lock until its last statement has ended.
	if err := c.exec(ctx, "SET LOCAL lock_timeout = '1min'; SELECT pg_advisory_lock"+key); err != nil {
		return nil, fmt.Errorf("another restore is replacing it (%w); wait for that to end", err)
	}
	return func() { _ = c.exec(ctx, "SELECT pg_advisory_unlock"+key) }, nil
}

// stage creates the empty database to load into.
func (s *server) stage(ctx context.Context, c conn, p replacement, keepTablespace bool) error {
	if err := s.discard(ctx, c, p.staged); err != nil {
		return err
	}
	if err := c.exec(ctx, p.definition.createAs(p.staged, keepTablespace)); err != nil {
		return fmt.Errorf("cannot create a database like it (%w); "+
			"the server needs its locale and its owner, and the user needs CREATEDB and membership of that owner", err)
	}
	return nil
}

// swap gives the staged databases their names and properties, all in one transaction.
func (s *server) swap(ctx context.Context, c conn, replacements ...replacement) error {
	var names []string
	for _, p := range replacements {
		names = append(names, p.name, p.staged)
	}
	return s.evicting(ctx, c, names, func() error {
		for _, p := range replacements {
			// An extension may have changed the settings of the database that it was created in.
			if err := c.exec(ctx, "ALTER DATABASE "+p.staged+" RESET ALL"); err != nil {
				return err
			}
			if err := rename(ctx, c, p.name, p.former, p.staged, p.name); err != nil {
				return err
			}
			if err := p.definition.applyProperties(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
}

func swapError(err error) error {
	if codeOf(err) == "" {
		return fmt.Errorf("the swap was cut off (%w), and may or may not have taken effect; run the restore again", err)
	}
	return fmt.Errorf("cannot swap the loaded copy in (%w); stop the clients of the live one, or restore as a superuser", err)
}

// swapBack undoes swap.
func (s *server) swapBack(ctx context.Context, c conn, replacements ...replacement) error {
	var names, pairs []string
	for _, p := range replacements {
		names, pairs = append(names, p.name, p.former), append(pairs, p.name, p.staged, p.former, p.name)
	}
	return s.evicting(ctx, c, names, func() error { return rename(ctx, c, pairs...) })
}

// rename takes pairs of a name and a new name, and passes over a database that does not exist.
func rename(ctx context.Context, c conn, pairs ...string) error {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		oid, err := oidOf(ctx, c, pairs[0])
		if oid != "" {
			err = c.exec(ctx, "ALTER DATABASE "+ident(pairs[0])+" RENAME TO "+ident(pairs[1]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// evicting runs a transaction while it ends the sessions of some databases. RENAME keeps new sessions out, and waits five seconds for the others.
func (s *server) evicting(ctx context.Context, c conn, names []string, do func() error) error {
	for i, name := range names {
		names[i] = literal(name)
	}
	// Sessions are found by their database's oid, since the transaction renames the databases.
	oids, err := c.column(ctx, "SELECT oid FROM pg_database WHERE datname IN ("+strings.Join(names, ", ")+")")
	if err != nil {
		return err
	}
	return c.transaction(ctx, func() error {
		done, ended := make(chan struct{}), make(chan struct{})
		go func() {
			defer close(ended)
			for {
				select {
				case <-done:
					return
				case <-time.After(evictionPause):
					_ = s.outside(ctx, func(c conn) error { return evict(ctx, c, oids...) }) // RENAME reports the sessions that stay
				}
			}
		}()
		err := do()
		close(done)
		<-ended
		return err
	})
}

// evict terminates the sessions in some databases. It skips autovacuum workers, which have no user and which the server stops itself.
func evict(ctx context.Context, c conn, oids ...string) error {
	_, err := c.query(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datid = ANY ($1) AND usename IS NOT NULL",
		"{"+strings.Join(oids, ",")+"}")
	return err
}

// discard drops a staged or a former database, if it exists, with its slots and subscriptions.
func (s *server) discard(ctx context.Context, c conn, name string) error {
	rows, err := c.query(ctx, `SELECT oid, datistemplate OR NOT datallowconn, EXISTS (SELECT subname FROM pg_subscription WHERE subdbid = d.oid)
		FROM pg_database d WHERE datname = $1`, name)
	if len(rows) == 0 {
		return err
	}
	oid, guarded, subscribed := rows[0][0], rows[0][1] == "t", rows[0][2] == "t"
	if guarded {
		err = c.exec(ctx, "ALTER DATABASE "+name+" IS_TEMPLATE false ALLOW_CONNECTIONS true")
	}
	if subscribed && err == nil {
		err = s.inside(ctx, name, func(c conn) error { return dropSubscriptions(ctx, c, oid) })
	}
	if err != nil {
		return err
	}
	for range dropAttempts {
		_ = evict(ctx, c, oid) // DROP reports the sessions that stay
		if err = c.exec(ctx, "DROP DATABASE IF EXISTS "+name); codeOf(err) != objectInUse {
			break
		}
		time.Sleep(evictionPause)
	}
	return err
}

// dropSubscriptions drops a database's subscriptions without contacting the publishers, since the restored subscriptions name the same slots.
func dropSubscriptions(ctx context.Context, c conn, oid string) error {
	names, err := c.column(ctx, "SELECT subname FROM pg_subscription WHERE subdbid = $1", oid)
	for _, name := range names {
		if err == nil {
			err = c.exec(ctx,
				"ALTER SUBSCRIPTION "+ident(name)+" DISABLE",
				"ALTER SUBSCRIPTION "+ident(name)+" SET (slot_name = NONE)",
				"DROP SUBSCRIPTION "+ident(name))
		}
	}
	return err
}

// abandon drops a staged database, even if the run has been stopped. If that fails, the next restore does it.
func (s *server) abandon(ctx context.Context, p replacement) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	if err := s.outside(ctx, func(c conn) error { return s.discard(ctx, c, p.staged) }); err != nil {
		s.run.Warnf("the unfinished copy of %q is still there (%v); drop the database %s", p.name, err, p.staged)
	}
}
