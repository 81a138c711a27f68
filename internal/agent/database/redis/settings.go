package redis

import (
	"context"
	"fmt"
	"strconv"

	redigo "github.com/gomodule/redigo/redis"
)

const (
	settingDatabases   = "databases"
	settingMemory      = "maxmemory"
	settingLongestWord = "proto-max-bulk-len"
	settingQueryBuffer = "client-query-buffer-limit"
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

type raised struct {
	from string
	to   int64
}

// raise makes a limit at least as high as needed, until Close. now is its value before the restore.
func (s *server) raise(name, now string, needed int64) error {
	if number(now) >= needed {
		return nil
	}
	change, raisedBefore := s.changed[name]
	if change.to >= needed {
		return nil
	}
	s.changed[name] = raised{from: now, to: needed} // first, since the reply may get lost
	err := s.exec("CONFIG", "SET", name, strconv.FormatInt(needed, 10))
	if refused(err) && !raisedBefore {
		delete(s.changed, name)
	}
	if err != nil {
		return fmt.Errorf("cannot raise %s: %w", name, err)
	}
	s.run.Logf("Raised %s from %s to %d until the restore ends.", name, now, needed)
	return nil
}

// undoSettings puts the raised settings back. It opens its own connection, since the run's may have been cancelled or cut.
func (s *server) undoSettings() {
	if len(s.changed) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()
	c, dialErr := s.endpoint.dial(ctx)
	if dialErr == nil {
		defer c.close()
	}
	for name, change := range s.changed {
		old, err := change.from, dialErr
		if err == nil {
			err = c.exec("CONFIG", "SET", name, old)
		}
		if err != nil {
			s.run.Warnf("the setting %s is still raised (%v); run CONFIG SET %s %s", name, err, name, old)
		}
	}
}
