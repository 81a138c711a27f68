package redis

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	redigo "github.com/gomodule/redigo/redis"
)

const (
	settingDatabases   = "databases"
	settingMemory      = "maxmemory"
	settingLongestWord = "proto-max-bulk-len"
	settingQueryBuffer = "client-query-buffer-limit"
	settingEvents      = "notify-keyspace-events"
	// dataMemory names the memory that the keys took. It is not a server setting, but the manifest stores it among them.
	dataMemory = "data-memory"
)

// drilledSettings decide whether a backup loads, and how much memory it takes. Every server from 6.2 on knows these names.
var drilledSettings = []string{
	settingDatabases, settingLongestWord, settingQueryBuffer, "sanitize-dump-payload",
	"hash-max-ziplist-entries", "hash-max-ziplist-value", "zset-max-ziplist-entries", "zset-max-ziplist-value",
	"set-max-intset-entries", "list-max-ziplist-size", "list-compress-depth",
}

// setting returns the value of a server setting, or the empty string if the server does not show it.
func (c *conn) setting(name string) (string, error) {
	values, err := redigo.StringMap(c.do("CONFIG", "GET", name))
	return values[name], unlessRefused(err)
}

// raised is a change that a restore makes to a setting until it ends.
type raised struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// raise makes a limit at least as high as needed, until Close. now is its value before the restore.
func (r *restore) raise(name, now string, needed int64) error {
	if max(number(now), number(r.changed[name].To)) >= needed {
		return nil
	}
	return r.change(name, now, strconv.FormatInt(needed, 10))
}

// change sets a setting until Close. It notes that in a spare database other than the reserved ones.
func (r *restore) change(name, now, to string, reserved ...int) error {
	earlier, changedBefore := r.changed[name]
	if changedBefore {
		now = earlier.From
	}
	r.changed[name] = raised{From: now, To: to} // first, since the reply may get lost
	unnoted := r.noteRaised(reserved)
	err := r.exec("CONFIG", "SET", name, to)
	if refused(err) && changedBefore {
		r.changed[name] = earlier
	} else if refused(err) {
		delete(r.changed, name)
	}
	if err != nil {
		return fmt.Errorf("cannot change %s: %w", name, err)
	}
	r.run.Logf("Changed %s from %q to %q until the restore ends.", name, now, to)
	if unnoted != nil { // a full server takes the note only now
		return unlessRefused(r.noteRaised(reserved))
	}
	return nil
}

// noteRaised writes the raised settings into a spare database, if there is one.
func (r *restore) noteRaised(reserved []int) error {
	spare := r.noted
	if spare == 0 && r.private == nil && !r.clustered() {
		about, err := r.info()
		if err != nil {
			return err
		}
		found, err := r.findUnused(about, len(reserved)+1)
		if err != nil {
			return err
		}
		found = slices.DeleteFunc(found, func(number int) bool { return slices.Contains(reserved, number) })
		spare = append(found, 0)[0]
	}
	if spare == 0 {
		return nil
	}
	// DEL shows that the user may remove the note again.
	err := r.use(spare)
	if err == nil && r.noted == 0 {
		err = r.exec("DEL", marker)
	}
	if err != nil {
		return err
	}
	r.noted = spare
	return r.exec("SET", marker, note{Run: r.id, Raised: r.changed}.String())
}

// undoSettings puts the raised settings back. It opens its own connection, since the run's may have been cancelled or cut.
func (s *server) undoSettings() {
	if len(s.changed) == 0 && s.noted == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()
	c, err := s.endpoint.dial(ctx)
	if err != nil {
		for name, change := range s.changed {
			s.warnRaised(name, change, err)
		}
		return
	}
	defer c.close()
	s.putBack(c, s.changed, s.noted)
}

// putBack gives each setting its old value, unless a person or a restart has changed it since. It then removes their note from the database noted.
func (s *server) putBack(c *conn, changed map[string]raised, noted int) {
	for _, name := range []string{settingMemory, settingLongestWord, settingQueryBuffer, settingEvents} {
		change, wasRaised := changed[name]
		if !wasRaised {
			continue
		}
		now, err := c.setting(name)
		if err == nil && (now == "" || now == change.To) {
			err = c.exec("CONFIG", "SET", name, change.From)
		}
		if err != nil {
			s.warnRaised(name, change, err)
		}
	}
	if noted != 0 && c.use(noted) == nil {
		_ = c.exec("DEL", marker) // the next restore removes a note that stays
	}
}

func (s *server) warnRaised(name string, change raised, err error) {
	s.run.Warnf("the setting %s is still changed (%v); run CONFIG SET %s %q", name, err, name, change.From)
}
