package redis

import (
	"context"
	"io"
	"strconv"
	"time"

	"belay.dev/belay/internal/agent/database/redis/rdb"
	"belay.dev/belay/internal/base/errs"
)

// pass reads the backup once, and calls send for each key of the databases in into.
// It opens its own connection, since a failure leaves the connection in the middle of a command.
func (r *restore) pass(ctx context.Context, into map[int]int, afterBatch func() error, send func(*pipeline, keyReader, *rdb.Key) error) error {
	c, err := r.endpoint.dial(ctx)
	if err != nil {
		return err
	}
	defer c.hangUp()
	p := newPipeline(c)
	p.afterBatch = afterBatch
	return r.source.read(func(keys keyReader) error {
		return p.each(keys, into, func(key *rdb.Key) error { return send(p, keys, key) })
	})
}

// hangUp waits until the server has run all that was sent, so that no key arrives after its database has been emptied.
func (c *conn) hangUp() {
	defer c.close()
	if socket, canHalfClose := c.socket.(interface{ CloseWrite() error }); canHalfClose && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(loginTimeout))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

const progressSteps = 1000

// load sends each database to the one that into names, and checks that all keys are there. It returns how many it has sent of each.
func (r *restore) load(ctx context.Context, into map[int]int, afterBatch func() error) (sent map[int]int64, err error) {
	before, err := r.info()
	if err != nil {
		return nil, err
	}
	sent = map[int]int64{}
	var count, total int64
	for _, d := range r.wanted.databases {
		total += d.all
	}
	defer r.source.loaded(1)
	// In a spare database, a key that exists is a client's.
	replace := len(r.spares) == 0
	err = r.pass(ctx, into, afterBatch, func(p *pipeline, keys keyReader, key *rdb.Key) error {
		sent[key.Database]++
		count++
		if count%(total/progressSteps+1) == 0 {
			r.source.loaded(float64(count) / float64(total))
		}
		_, err := p.restore(keys, key.Name, key.Expiry, r.largeSize(key), loadOptions(key, replace)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	after, err := r.info()
	if err != nil {
		return nil, err
	}
	if evicted := after.number("evicted_keys") - before.number("evicted_keys"); evicted > 0 {
		return nil, errs.New(errs.CommandFailed, "the server has evicted %d keys during the load; raise maxmemory, and restore again", evicted)
	}
	for _, number := range r.wanted.numbers() {
		held, lasting := after.keyspace()[into[number]].all, r.wanted.databases[number].lasting
		if held < lasting {
			return nil, errs.New(errs.Disturbed, "the database %d has %d keys after the load, and should have at least %d; stop the clients, and restore again",
				into[number], held, lasting)
		}
		r.run.Logf("Loaded %d keys of the database %d.", sent[number], number)
	}
	return sent, nil
}

// largeSize returns the size of a key's value if the value is too large to hold in memory, and otherwise 0.
func (r *restore) largeSize(key *rdb.Key) int64 {
	return r.source.databases[key.Database].large[string(key.Name)]
}

var plainOptions = []string{"ABSTTL", "REPLACE"}

func loadOptions(key *rdb.Key, replace bool) []string {
	options := plainOptions
	if !replace {
		options = options[:1:1]
	}
	switch {
	case key.Idle >= 0:
		return append(options, "IDLETIME", strconv.FormatInt(key.Idle, 10))
	case key.Frequency >= 0:
		return append(options, "FREQ", strconv.FormatInt(key.Frequency, 10))
	}
	return options
}
