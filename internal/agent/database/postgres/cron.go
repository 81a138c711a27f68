package postgres

import (
	"context"
	"fmt"
	"time"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// schedulerPatience is how long pg_cron's scheduler gets to come back. The server restarts it after a second, if it does.
const schedulerPatience = 5 * time.Second

// splitCron returns the entries that load only under the database's own name, since pg_cron refuses any other, and the rest.
func splitCron(entries archive.Entries) (late, others archive.Entries) {
	extension := entries.Find("EXTENSION", "", "pg_cron")
	if extension == nil {
		return nil, entries
	}
	return entries.SplitWithDependents(func(e *archive.Entry) bool { return e == extension || e.Schema == "cron" })
}

// checkCron fails unless the server lets a database have pg_cron. A user who may not read the setting finds out after the swap, which is then undone.
func checkCron(ctx context.Context, c conn, db string) error {
	home, err := c.value(ctx, "SELECT current_setting('cron.database_name', true)")
	if codeOf(err) == insufficientPrivilege {
		return nil
	}
	if err == nil && home != db {
		return fmt.Errorf("it has pg_cron, which this server does not run for it; start the server with pg_cron in shared_preload_libraries, and with cron.database_name = %s", literal(db))
	}
	return err
}

// watchScheduler returns a function that warns if pg_cron's scheduler ran in a database, and has not come back after the swap ended its session.
func (s *server) watchScheduler(ctx context.Context, c conn, db string) func() {
	running := func() bool {
		answer, _ := c.value(ctx, "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = $1 AND application_name = 'pg_cron scheduler'", db)
		return answer == "t"
	}
	if !running() {
		return func() {}
	}
	return func() {
		for limit := time.Now().Add(schedulerPatience); !running() && ctx.Err() == nil; time.Sleep(evictionPause) {
			if time.Now().After(limit) {
				s.run.Warnf("pg_cron's scheduler stopped when %q was replaced, so no job runs; restart the server", db)
				return
			}
		}
	}
}
