package redis

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"slices"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/agent/database/redis/rdb"
)

// A client may write to a spare database at any time, also under the name of one of the backup's keys. So no such database is ever emptied.
// This file removes a key only if its name, value and expiry are those that the restore has sent.

// marker is the key that says what a restore has put into a spare database. Its value is a note, as JSON.
const marker = "belay:restore-in-progress"

type note struct {
	// Run tells one restore's marker from another's.
	Run string `json:"run"`
	// Backup and Database name what the database holds a copy of.
	Backup   string `json:"backup,omitempty"`
	Database int    `json:"database"`
	// Raised is set instead in the database that notes the raised settings.
	Raised map[string]raised `json:"raised,omitempty"`
}

func (n note) String() string {
	text, _ := json.Marshal(n) // it has only strings and numbers
	return string(text)
}

// noteOn returns the marker's value for the copy of one of the backup's databases.
func (r *restore) noteOn(number int) string {
	return note{Run: r.id, Backup: r.backup, Database: number}.String()
}

// findNotes returns the notes by their databases. One that cannot be understood is empty.
func (r *restore) findNotes() (map[int]note, error) {
	about, err := r.info()
	if err != nil || r.clustered() {
		return nil, err
	}
	notes := map[int]note{}
	for number := range about.keyspace() {
		var text any
		if err = r.use(number); err == nil {
			text, err = r.do("GET", marker)
		}
		if unlessRefused(err) != nil {
			return nil, err
		}
		if value, marked := text.([]byte); marked {
			var found note
			_ = json.Unmarshal(value, &found)
			notes[number] = found
		}
	}
	return notes, nil
}

// removeLeftovers undoes what killed restores have left. Only the same backup shows which keys are theirs,
// so the copy of another stays, and so does one that a client has selected. Both count as data.
func (r *restore) removeLeftovers(ctx context.Context) error {
	notes, err := r.findNotes()
	if err != nil || len(notes) == 0 {
		return err
	}
	used, err := r.selectedByClients()
	if err != nil {
		return err
	}
	for _, spare := range slices.Sorted(maps.Keys(notes)) {
		found := notes[spare]
		_, taken := r.spares[found.Database]
		switch {
		case found.Raised != nil:
			r.putBack(r.conn, found.Raised, spare)
		case found.Backup == r.backup && !used[spare] && !taken && r.takeOver(spare, found.Database) == nil:
			r.spares[found.Database] = spare
		default:
			r.run.Warnf("the database %d holds keys of an interrupted restore of the backup %q, and counts as data, since clients may have keys there too; "+
				"restore that backup while no client has the database selected, or empty it", spare, found.Backup)
		}
	}
	if len(r.spares) == 0 {
		return nil
	}
	if err := r.admitLargest(); err != nil {
		return err
	}
	r.withdraw(ctx)
	return nil
}

// takeOver takes a marker over, so that its restore swaps nothing in if it still runs. A script that deletes first may write above maxmemory.
func (r *restore) takeOver(spare, number int) error {
	if err := r.use(spare); err != nil {
		return err
	}
	return r.exec("EVAL", "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], ARGV[1])", 1, marker, r.noteOn(number))
}

//go:embed withdraw.lua
var withdrawScript string

// withdraw removes the backup's keys and the markers from the spare databases, and reports whether it could.
// A marker stays while some of those keys may.
func (r *restore) withdraw(ctx context.Context) (withdrawn bool) {
	if len(r.spares) == 0 {
		return true
	}
	passErr := r.pass(ctx, r.spares, nil, func(p *pipeline, keys keyReader, key *rdb.Key) error {
		p.script = withdrawScript
		_, err := p.restore(keys, key.Name, key.Expiry, r.largeSize(key))
		return err
	})
	withdrawn = true
	for _, spare := range slices.Sorted(maps.Values(r.spares)) {
		if err := r.unmark(spare, passErr); err != nil {
			r.run.Warnf("the database %d still holds keys of the restore (%v); restore this backup again, or remove those that no client has written", spare, err)
			withdrawn = false
		}
	}
	clear(r.spares)
	return withdrawn
}

// unmark removes a marker. After a failed pass it does so only if no other key is left, as when the pass has ended at the same key as the load.
func (r *restore) unmark(spare int, passErr error) error {
	if err := r.use(spare); err != nil {
		return err
	}
	keys, err := redigo.Int(r.do("DBSIZE"))
	switch {
	case err != nil:
		return err
	case keys > 1 && passErr != nil:
		return passErr
	case keys > 1:
		r.run.Logf("The database %d keeps %d keys that are not the restore's.", spare, keys-1)
	}
	return r.exec("DEL", marker)
}
