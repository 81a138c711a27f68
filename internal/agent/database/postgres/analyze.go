package postgres

import (
	"context"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// analyze gathers the statistics that a dump lacks, without which the first queries crawl. It leaves the catalogs to autovacuum.
func (s *server) analyze(ctx context.Context, db string, jobs int) error {
	shares := make([]string, jobs)
	for i := range shares {
		shares[i] = strconv.Itoa(i)
	}
	_, err := database.Each(ctx, shares, jobs, func(share string) error {
		return s.inside(ctx, db, func(c conn) error {
			tables, err := c.column(ctx, `SELECT name FROM (SELECT oid::regclass name, row_number() OVER (ORDER BY oid) FROM pg_class
				WHERE oid >= 16384 AND relkind IN ('r', 'm', 'p') AND NOT relispartition) t WHERE row_number % $1 = $2`, strconv.Itoa(jobs), share)
			if len(tables) == 0 {
				return err
			}
			// ANALYZE evaluates the expressions of indexes, which may call a function that needs the usual search_path.
			if err = c.exec(ctx, "RESET search_path; SET synchronous_commit = off", "ANALYZE "+strings.Join(tables, ", ")); isRefusal(err) {
				s.run.Logf("Some tables have no statistics yet (%v).", err)
				return nil
			}
			return err
		})
	})
	return err
}
