package redis

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	redigo "github.com/gomodule/redigo/redis"
)

// marker is a key that says that its database holds only a restore's copy, or the old keys after the swap.
// The next restore empties such a database. The marker expires, so that a database which an application has since taken over counts as data again.
const marker = "belay:restore-in-progress"

var markCommand = []any{"SET", marker, "This database is scratch space of belay restore.", "EX", 24 * 60 * 60}

const defaultDatabases = 16

// chooseSpares finds an empty database for each of the backup's, from the last down. It passes over those that an application is known to use.
func (r *restore) chooseSpares(about info) (map[int]int, error) {
	if err := r.checkSwapping(); refused(err) {
		return nil, fmt.Errorf("%w: %s", errNoRoom, err.Error())
	} else if err != nil {
		return nil, err
	}
	used, err := r.selectedByClients()
	if err != nil {
		return nil, err
	}
	count, err := r.setting(settingDatabases)
	if err != nil {
		return nil, err
	}
	last := int(number(count)) - 1
	if count == "" {
		last = defaultDatabases - 1
	}
	spares, occupied, waiting := map[int]int{}, about.keyspace(), r.wanted.numbers()
	for spare := last; spare > 0 && len(waiting) > 0; spare-- {
		if used[spare] || occupied[spare].all > 0 || r.source.databases[spare] != nil || r.excluded(spare) {
			continue
		}
		if err := r.use(spare); err == nil {
			spares[waiting[0]], waiting = spare, waiting[1:]
		} else if !refused(err) {
			return nil, err
		}
	}
	if len(waiting) > 0 {
		return nil, fmt.Errorf("%w: it has too few databases that are not in use", errNoRoom)
	}
	return spares, nil
}

// checkSwapping checks that the server allows the commands of a swap, by running them with arguments that change nothing.
func (r *restore) checkSwapping() error {
	if err := r.exec("SWAPDB", "none", "none"); !refusedWith(err, "invalid first DB index") {
		return err
	}
	trial, err := r.trialName()
	for _, command := range [][]any{{"SET", trial, "", "XX"}, {"EXISTS", trial}, {"DEL", trial}, {"WATCH", trial}, {"MULTI"}, {"EXEC"}} {
		if err == nil {
			_, err = r.do(command[0].(string), command[1:]...)
		}
	}
	return err
}

var listedClient = regexp.MustCompile(`(?m)^id=.*? name=(\S*) .*?\bdb=(\d+) `)

// selectedByClients returns the databases that other clients have selected, or none if the user may not list the clients.
func (c *conn) selectedByClients() (map[int]bool, error) {
	list, err := redigo.String(c.do("CLIENT", "LIST", "TYPE", "normal"))
	return parseClients(list), unlessRefused(err)
}

func parseClients(list string) map[int]bool {
	selected := map[int]bool{}
	for _, client := range listedClient.FindAllStringSubmatch(list, -1) {
		if client[1] != clientName {
			selected[int(number(client[2]))] = true
		}
	}
	return selected
}

func (r *restore) mark(spare int) error {
	if err := r.use(spare); err != nil {
		return err
	}
	keys, err := redigo.Int(r.do("DBSIZE"))
	if err == nil && keys > 0 {
		err = fmt.Errorf("%w: a client has begun to use the database %d", errNoRoom, spare)
	}
	if err != nil {
		return err
	}
	r.leftovers = append(r.leftovers, spare)
	return r.exec("SET", markCommand[1:]...)
}

// findLeftovers finds the databases that have a marker. A database that a client has selected is never a leftover, whatever it holds.
func (r *restore) findLeftovers() error {
	if r.clustered() {
		return nil
	}
	about, err := r.info()
	if err != nil {
		return err
	}
	used, err := r.selectedByClients()
	if err != nil {
		return err
	}
	for _, number := range slices.Sorted(maps.Keys(about.keyspace())) {
		marked := false
		if err = r.use(number); err == nil {
			marked, err = redigo.Bool(r.do("EXISTS", marker))
		}
		if unlessRefused(err) != nil {
			return err
		}
		if marked && !used[number] {
			r.leftovers = append(r.leftovers, number)
		}
	}
	return nil
}

func (r *restore) removeLeftovers() error {
	for ; len(r.leftovers) > 0; r.leftovers = r.leftovers[1:] {
		if err := r.empty(r.leftovers[0]); err != nil {
			return err
		}
	}
	return nil
}
