package redis

import (
	"errors"
	"io"
	"maps"
	"slices"

	"belay.dev/belay/internal/agent/database/redis/rdb"
)

// keyReader goes once through the keys of a backup. rdb.Reader explains the methods.
type keyReader interface {
	Next() (*rdb.Key, error)
	Value(out io.Writer) (rdb.Size, error)
	Functions() []byte
}

// largeValue is the size from which a value is passed on without being held in memory.
const largeValue = 1 << 20

// contents is what one reading of a backup has found.
type contents struct {
	databases map[int]*databaseContents
	functions []byte
	// largest is the size of the longest name or value, and weight that of all keys.
	largest, weight int64
}

type databaseContents struct {
	// lasting counts the keys that never expire. fading counts the hashes that have no expiry themselves, but have fields that expire.
	all, lasting, fading int64
	largest, weight      int64
	// large has the size of each large value by its key's name, since RESTORE has to send the size before the value.
	large map[string]int64
	// ofModule means that some values belong to a module.
	ofModule bool
	// marked means that the database had the marker key of an unfinished restore.
	marked bool
}

func survey(keys keyReader) (*contents, error) {
	found := &contents{databases: map[int]*databaseContents{}}
	for {
		key, err := keys.Next()
		if errors.Is(err, io.EOF) {
			found.functions = keys.Functions()
			return found, nil
		}
		if err != nil {
			return nil, err
		}
		size, err := keys.Value(nil)
		if err != nil {
			return nil, err
		}
		found.add(key, size)
	}
}

func (c *contents) add(key *rdb.Key, size rdb.Size) {
	d := c.databases[key.Database]
	if d == nil {
		d = &databaseContents{large: map[string]int64{}}
		c.databases[key.Database] = d
	}
	d.all++
	switch {
	case string(key.Name) == marker:
		d.marked = true
	case key.Expiry != 0:
	case key.ExpiringFields:
		d.fading++
	default:
		d.lasting++
	}
	if size.Payload >= largeValue {
		d.large[string(key.Name)] = size.Payload
	}
	d.largest, d.weight, d.ofModule = max(d.largest, size.Payload, int64(len(key.Name))), d.weight+size.Weight, d.ofModule || key.OfModule
	c.largest, c.weight = max(c.largest, d.largest), c.weight+size.Weight
}

// only returns the contents of some databases.
func (c *contents) only(keep func(number int) bool) *contents {
	part := &contents{databases: map[int]*databaseContents{}, functions: c.functions}
	for number, d := range c.databases {
		if keep(number) {
			part.databases[number], part.largest, part.weight = d, max(part.largest, d.largest), part.weight+d.weight
		}
	}
	return part
}

func (c *contents) numbers() []int { return slices.Sorted(maps.Keys(c.databases)) }
