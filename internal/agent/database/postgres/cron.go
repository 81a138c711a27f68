package postgres

import (
	"context"
	"fmt"
	"time"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// schedulerPatience is how long pg_cron's scheduler gets to come back. The server restarts it after a second, if it does.
const schedulerPatience = 5 * time.Second

// splitCron separates pg_cron's entries from the others. They load only after the swap, since pg_cron refuses a database with any other name.
func splitCron(entries archive.Entries) (late, others archive.Entries) {
	extension := entries.Find("EXTENSION", "", "pg_cron")
	if extension == nil {
		return nil, entries
	}
	return entries.SplitWithDependents(func(e *archive.Entry) bool { return e == extension || e.Schema == "cron" })
}

// checkCron fails unless cron.database_name names db. If the user may not read that setting, the check passes;
// a mismatch then shows after the swap, which is undone.
func checkCron(ctx context.Context, c conn, db string) error {
	home, err := c.value(ctx, "SELECT current_setting('cron.database_name', true)")
	if codeOf(err) == insufficientPrivilege {
		return nil
	}
	if err == nil && home != db {
		return fmt.Errorf("it has pg_cron, which this server does not run for it; "+
			"start the server with pg_cron in shared_preload_libraries, and with cron.database_name = %s", literal(db))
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
