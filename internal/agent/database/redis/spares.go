package redis

import (
	"fmt"
	"regexp"

	redigo "github.com/gomodule/redigo/redis"
)

const defaultDatabases = 16

// chooseSpares finds a spare database for each of the backup's.
func (r *restore) chooseSpares(about info) (map[int]int, error) {
	if err := r.checkSwapping(); refused(err) {
		return nil, fmt.Errorf("%w: %s", errNoRoom, err.Error())
	} else if err != nil {
		return nil, err
	}
	numbers := r.wanted.numbers()
	found, err := r.findUnused(about, len(numbers))
	if err != nil {
		return nil, err
	}
	if len(found) < len(numbers) {
		return nil, fmt.Errorf("%w: it has too few databases that are not in use", errNoRoom)
	}
	spares := map[int]int{}
	for i, number := range numbers {
		spares[number] = found[i]
	}
	return spares, nil
}

// findUnused finds up to so many empty databases, from the last down. It passes over those that an application is known to use.
func (r *restore) findUnused(about info, wanted int) (found []int, err error) {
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
	occupied := about.keyspace()
	for spare := last; spare > 0 && len(found) < wanted; spare-- {
		if used[spare] || occupied[spare].all > 0 || r.source.databases[spare] != nil || r.excluded(spare) {
			continue
		}
		if err := r.use(spare); err == nil {
			found = append(found, spare)
		} else if !refused(err) {
			return nil, err
		}
	}
	return found, nil
}

// checkSwapping checks that the server allows the commands of a swap and of withdraw, by running them with arguments that change nothing.
func (r *restore) checkSwapping() error {
	if err := r.exec("SWAPDB", "none", "none"); !refusedWith(err, "invalid first DB index") {
		return err
	}
	trial, err := r.trialName()
	for _, command := range [][]any{
		{"SET", trial, "", "XX"}, {"GET", trial}, {"EXISTS", trial}, {"DUMP", trial}, {"PTTL", trial}, {"DEL", trial}, {"DBSIZE"},
		{"EVAL", "return", 0}, {"WATCH", trial}, {"MULTI"}, {"EXEC"},
	} {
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

// mark takes a spare database for the copy of one of the backup's.
func (r *restore) mark(spare, number int) error {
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
	r.spares[number] = spare
	return r.exec("SET", marker, r.noteOn(number))
}
