package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/redis/rdb"
)

// openLoaded has a private server load a snapshot that the package rdb cannot parse.
func openLoaded(ctx context.Context, run *database.Run, manifest database.Manifest, path string) (*source, error) {
	copied, err := startPrivate(ctx, run, manifest, filepath.Base(path))
	if err != nil {
		return nil, fmt.Errorf("cannot load the snapshot, which takes the memory, version and modules of the server that made it: %w", err)
	}
	s := &source{close: copied.Close, read: func(use func(keyReader) error) error {
		keys, err := newLoadedReader(copied.conn)
		if err != nil {
			return lostTemporary(err)
		}
		return use(keys)
	}}
	if err := s.survey(); err != nil {
		copied.Close()
		return nil, fmt.Errorf("%w; %s", err, temporaryCure)
	}
	return s, nil
}

// loadedReader is a keyReader for a server that nobody writes to.
type loadedReader struct {
	*conn
	functions []byte
	// databases are those that have not been read to their end, and cursor is the place in the first.
	databases []int
	cursor    string
	// names are found and not yet read. seen has all of this database, since SCAN may repeat one.
	names []string
	seen  map[string]bool

	key   rdb.Key
	value []byte
}

func newLoadedReader(c *conn) (*loadedReader, error) {
	about, err := c.info()
	if err != nil {
		return nil, err
	}
	r := &loadedReader{conn: c, databases: slices.Sorted(maps.Keys(about.keyspace()))}
	exist, err := c.hasFunctions()
	if exist {
		r.functions, err = redigo.Bytes(c.do("FUNCTION", "DUMP"))
	}
	return r, err
}

func (r *loadedReader) Next() (*rdb.Key, error) {
	for {
		for len(r.names) == 0 {
			if err := r.scan(); err != nil {
				return nil, err
			}
		}
		name := r.names[0]
		r.names = r.names[1:]
		if r.seen[name] {
			continue
		}
		r.seen[name] = true
		if exists, err := r.fetch(name); exists || err != nil {
			return &r.key, err
		}
	}
}

func (r *loadedReader) scan() (err error) {
	if r.cursor == "0" {
		r.databases, r.cursor = r.databases[1:], ""
	}
	if len(r.databases) == 0 {
		return io.EOF
	}
	if r.cursor == "" {
		r.cursor, r.seen, r.key.Database = "0", map[string]bool{}, r.databases[0]
		if err := r.use(r.key.Database); err != nil {
			return lostTemporary(err)
		}
	}
	r.cursor, r.names, err = r.scanKeys(r.cursor)
	return lostTemporary(err)
}

// fetch reports false for a key that has expired since it was found.
func (r *loadedReader) fetch(name string) (exists bool, err error) {
	for _, command := range []string{"TYPE", "PEXPIRETIME", "DUMP"} {
		_ = r.driver.Send(command, name) // an error comes again below
	}
	replies, err := redigo.Values(r.do(""))
	var kind string
	var expiry int64
	r.value = nil
	if err == nil {
		_, err = redigo.Scan(replies, &kind, &expiry, &r.value)
	}
	// Any hash may have fields that expire, and any type that is not known here may be a module's.
	r.key = rdb.Key{
		Database: r.key.Database, Name: []byte(name), Expiry: max(expiry, 0), Idle: -1, Frequency: -1,
		ExpiringFields: kind == "hash", OfModule: !slices.Contains([]string{"string", "list", "set", "zset", "hash", "stream", "array"}, kind),
	}
	return r.value != nil, lostTemporary(err)
}

const temporaryCure = "give the worker more memory"

var errTemporary = errors.New("the temporary server failed")

// lostTemporary keeps the io.EOF of a lost connection from being mistaken for the end of the keys.
func lostTemporary(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", errTemporary, err.Error())
}

func (r *loadedReader) Value(out io.Writer) (size rdb.Size, err error) {
	if out != nil {
		_, err = out.Write(r.value)
	}
	const keyOverhead = 64
	return rdb.Size{Payload: int64(len(r.value)), Weight: int64(len(r.value) + len(r.key.Name) + keyOverhead)}, err
}

func (r *loadedReader) Functions() []byte { return r.functions }
