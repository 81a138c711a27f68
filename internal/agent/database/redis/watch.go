package redis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	redigo "github.com/gomodule/redigo/redis"
)

// watcher finds out from the server's keyspace events whether a client has changed a key in a spare database.
type watcher struct {
	*conn
	// spares has the number of each spare database, by the part of a channel's name that stands before the event.
	spares map[string]int
	// swapped has the spare databases whose marker the swap has removed. Later events there are not about the copy.
	swapped map[int]bool
	// expiredFields names the hash whose fields have just expired. If they were its last, the server reports next that it is deleted.
	expiredFields string
}

// eventPatterns match each event but those that come in great numbers with no client at work: restore, new, expired and evicted.
var eventPatterns = []string{"[^enr]*", "expire", "rename*", "rp*"}

// reportsEvents reports whether a value of notify-keyspace-events makes the server publish each change under the name of its event.
func reportsEvents(setting string) bool {
	return strings.Contains(setting, "A") && strings.Contains(setting, "E")
}

// watchSpares subscribes to the events of the spare databases, and turns events on until Close if they are off.
func (r *restore) watchSpares(ctx context.Context, spares map[int]int) (*watcher, error) {
	c, err := r.endpoint.dial(ctx)
	if err != nil {
		return nil, err
	}
	w := &watcher{conn: c, spares: map[string]int{}, swapped: map[int]bool{}, expiredFields: marker}
	var patterns []any
	for _, spare := range spares {
		channel := fmt.Sprintf("__keyevent@%d__", spare)
		w.spares[channel] = spare
		for _, event := range eventPatterns {
			patterns = append(patterns, channel+":"+event)
		}
	}
	if len(patterns) > 0 {
		err = c.exec("PSUBSCRIBE", patterns...)
	}
	if err == nil {
		err = r.turnOnEvents(slices.Collect(maps.Values(spares)))
	}
	if err == nil {
		return w, nil
	}
	c.close()
	if refused(err) {
		err = fmt.Errorf("%w: it would not show a client's writes to the copy (%s)", errNoRoom, err.Error())
	}
	return nil, err
}

// turnOnEvents does not add to the events that an application has chosen, since its subscribers would not expect the others.
func (r *restore) turnOnEvents(spares []int) error {
	now, err := r.setting(settingEvents)
	switch {
	case err != nil || reportsEvents(now):
		return err
	case now != "":
		return fmt.Errorf("%w: its %s does not show all writes of clients to the copy", errNoRoom, settingEvents)
	}
	return r.change(settingEvents, now, "AE", spares...)
}

// written returns the spare databases in which a client has changed a key since the last call.
func (w *watcher) written() ([]int, error) {
	if len(w.spares) == 0 {
		return nil, nil
	}
	// The answer to PING follows all events that the server has published so far.
	subscriber, written := redigo.PubSubConn{Conn: w.driver}, map[int]bool{}
	_ = subscriber.Ping("") // an error comes again below
	for {
		switch reply := subscriber.Receive().(type) {
		case error:
			return nil, fmt.Errorf("cannot follow what clients write to the copy (%s)", reply.Error())
		case redigo.Pong:
			return slices.Sorted(maps.Keys(written)), nil
		case redigo.Message:
			channel, event, _ := strings.Cut(reply.Channel, ":")
			if spare := w.spares[channel]; w.isWrite(spare, event, string(reply.Data)) {
				written[spare] = true
			}
		}
	}
}

// isWrite takes the events in their order, and reports whether one is a client's change to the copy.
func (w *watcher) isWrite(spare int, event, key string) bool {
	emptied := event == "del" && key == w.expiredFields
	w.expiredFields = marker // which is no hash
	switch {
	case key == marker:
		w.swapped[spare] = w.swapped[spare] || event == "del"
	case event == "hexpired":
		w.expiredFields = key
	default:
		return !emptied && !w.swapped[spare] && event != "keymiss"
	}
	return false
}

// check fails if a client has written to a spare database.
func (w *watcher) check() error {
	written, err := w.written()
	if len(written) > 0 {
		return errWritten(written)
	}
	return err
}

// checkLate is check for the time when the restore has begun to change the server.
func (w *watcher) checkLate() error {
	written, err := w.written()
	if len(written) > 0 {
		return fmt.Errorf("%w in the databases %v", errClientWrote, written)
	}
	return err
}
