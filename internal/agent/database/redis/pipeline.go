package redis

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database/redis/rdb"
)

// A batch ends when it reaches either of these limits. The server works on one batch while the next is written.
const (
	batchCommands = 1000
	batchWeight   = 1 << 20
)

// pipeline sends commands without waiting for each reply.
type pipeline struct {
	*conn
	out request
	// sent and written have the database of each command that awaits its reply: sent for the previous batch, and written for the current one.
	sent, written []int
	weight        int64
	// database is the number, in the backup, of the database whose keys are being written.
	database int
	value    bytes.Buffer
	// script, if it is set, gets the arguments in place of RESTORE.
	script string
	// afterBatch may stop the work with an error.
	afterBatch func() error
}

func newPipeline(c *conn) *pipeline {
	return &pipeline{conn: c, out: request{bufio.NewWriterSize(c.socket, bufferSize)}}
}

// keyRefusal is the server's error reply to a command for one key. It does not name the key, which may be a secret such as a session id.
type keyRefusal struct {
	database int
	reply    error
}

func (e *keyRefusal) Error() string {
	reply, _, _ := strings.Cut(e.reply.Error(), ", with args") // for an unknown command it quotes the key and its value
	return fmt.Sprintf("the server refuses a key of the database %d (%s)", e.database, reply)
}

func (e *keyRefusal) Unwrap() error { return e.reply }

// command writes a command whose only argument is a key's name.
func (p *pipeline) command(verb string, name []byte) error {
	p.out.begin(2)
	p.out.words(verb)
	p.out.bytes(name)
	return p.count(0)
}

// restore writes RESTORE for the reader's current value. large is its size if that is known, and else 0.
func (p *pipeline) restore(keys keyReader, name []byte, expiry, large int64, options ...string) (size rdb.Size, err error) {
	if large == 0 {
		p.value.Reset()
		if size, err = keys.Value(&p.value); err != nil {
			return size, err
		}
		return size, p.restoreHeld(name, expiry, size.Weight, options...)
	}
	p.beginRestore(name, expiry, options)
	p.out.head('$', large)
	if size, err = keys.Value(p.out); err == nil && size.Payload != large {
		err = errors.New("a value has changed its size between two readings of the backup")
	}
	if err != nil {
		return size, err
	}
	p.out.endWord()
	p.out.words(options...)
	return size, p.count(size.Weight)
}

// restoreHeld writes RESTORE for the last value that was not large.
func (p *pipeline) restoreHeld(name []byte, expiry, weight int64, options ...string) error {
	p.beginRestore(name, expiry, options)
	p.out.bytes(p.value.Bytes())
	p.out.words(options...)
	return p.count(weight)
}

func (p *pipeline) beginRestore(name []byte, expiry int64, options []string) {
	if p.script == "" {
		p.out.begin(4 + len(options))
		p.out.words("RESTORE")
	} else {
		p.out.begin(6 + len(options))
		p.out.words("EVAL", p.script, "1")
	}
	p.out.bytes(name)
	p.out.words(strconv.FormatInt(expiry, 10))
}

// count notes that a command has been written.
func (p *pipeline) count(weight int64) error {
	p.written, p.weight = append(p.written, p.database), p.weight+weight
	if len(p.written) < batchCommands && p.weight < batchWeight {
		return nil
	}
	return p.endBatch()
}

func (p *pipeline) endBatch() error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	for _, database := range p.sent {
		if _, err := p.driver.Receive(); refused(err) {
			return &keyRefusal{database, err}
		} else if err != nil {
			return err
		}
	}
	p.sent, p.written, p.weight = p.written, p.sent[:0], 0
	if p.afterBatch == nil {
		return nil
	}
	return p.afterBatch()
}

// drain waits for all replies.
func (p *pipeline) drain() error {
	if err := p.endBatch(); err != nil {
		return err
	}
	return p.endBatch()
}

// each calls send for the keys of the databases in into, with the server's database for that key selected.
func (p *pipeline) each(keys keyReader, into map[int]int, send func(*rdb.Key) error) error {
	selected := -1
	for {
		key, err := keys.Next()
		if errors.Is(err, io.EOF) {
			return p.drain()
		}
		if err != nil {
			return err
		}
		target, wanted := into[key.Database]
		if !wanted || string(key.Name) == marker {
			continue
		}
		if target != selected {
			// Wait for the reply to SELECT, since after a failed one the keys would go into the previous database.
			if err := p.drain(); err != nil {
				return err
			}
			if err := p.use(target); err != nil {
				return err
			}
		}
		selected, p.database = target, key.Database
		if err := send(key); err != nil {
			return err
		}
	}
}

// use selects a database unless it is selected already. So database 0 also works in a cluster, and for a user who may not run SELECT.
func (c *conn) use(database int) error {
	if c.selected == database {
		return nil
	}
	err := c.exec("SELECT", database)
	if err == nil {
		c.selected = database
	}
	return err
}
