package postgres

import (
	"context"
	"strconv"
	"time"
)

const (
	growthPoll = 500 * time.Millisecond
	// usualGrowth is how much larger than its dump a database is taken to be, if the backup does not say.
	usualGrowth = 1.5
)

// followGrowth reports how large the staged database is against its source, until stop is called. pg_restore itself reports no progress.
func (l *loader) followGrowth(ctx context.Context) (stop func()) {
	if l.dump.loaded == nil {
		return func() {}
	}
	dumped, _ := l.rows.from.Size(l.dump.stream)
	expected := float64(l.rows.notes.Size)
	if expected < float64(dumped)/10 { // the statistics were missing or stale
		expected = usualGrowth * float64(dumped)
	}
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for pause := growthPoll; ; {
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
			asked := time.Now()
			_ = l.outside(ctx, func(c conn) error { // without an answer, progress only stands still
				answer, err := c.value(ctx, "SELECT pg_database_size($1::name)", l.into.staged)
				size, _ := strconv.ParseFloat(answer, 64)
				l.dump.loaded(size / expected)
				return err
			})
			pause = max(growthPoll, 10*time.Since(asked)) // the server looks at each of the database's files
		}
	}()
	return func() {
		close(done)
		<-ended
		l.dump.loaded(1)
	}
}
