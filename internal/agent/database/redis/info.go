package redis

import (
	"fmt"
	"strconv"
	"strings"

	redigo "github.com/gomodule/redigo/redis"
)

// info has the fields of a reply to INFO.
type info map[string]string

func parseInfo(reply any, err error) (info, error) {
	text, err := redigo.String(reply, err)
	if refusedWith(err, "NOPERM") {
		return nil, fmt.Errorf("%w, so allow the user INFO", err)
	}
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, isField := strings.Cut(strings.TrimSpace(line), ":"); isField {
			fields[name] = value
		}
	}
	return fields, err
}

func (c *conn) info() (info, error) { return parseInfo(c.do("INFO")) }

// number returns a numeric field, or 0 if the server lacks the field.
func (i info) number(name string) int64 { return number(i[name]) }

func number(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return value
}

// keyCount is how many keys a database has, and how many of those have no expiry.
type keyCount struct{ all, lasting int64 }

// keyspace has an entry for each database that has keys.
func (i info) keyspace() map[int]keyCount {
	counts := map[int]keyCount{}
	for name, value := range i {
		var database int
		var keys, expiring int64
		if _, err := fmt.Sscanf(name+":"+value, "db%d:keys=%d,expires=%d", &database, &keys, &expiring); err == nil && keys > 0 {
			counts[database] = keyCount{all: keys, lasting: keys - expiring}
		}
	}
	return counts
}

// dataMemory is what the keys take, with the tables that hold them.
func (i info) dataMemory() int64 {
	memory := i.number("used_memory")
	for _, other := range []string{"used_memory_startup", "mem_replication_backlog", "mem_clients_slaves", "mem_clients_normal", "mem_aof_buffer"} {
		memory -= i.number(other)
	}
	return max(memory, 0)
}

// searchIndexes counts the server's search indexes. It returns 0 on a server without a search module.
func (c *conn) searchIndexes() (int, error) {
	names, err := redigo.Values(c.do("FT._LIST"))
	return len(names), unlessRefused(err)
}
