package postgres

import (
	"context"
	"errors"
	"fmt"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
)

// listRoots has each partition's schema and name, and the table at the top of its tree.
const listRoots = `WITH RECURSIVE up (leaf, oid) AS (SELECT oid, oid FROM pg_class WHERE relispartition AND relkind = 'r'
		UNION ALL SELECT leaf, inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid)
	SELECT nspname, c.relname, up.oid::regclass FROM up JOIN pg_class root ON root.oid = up.oid AND NOT root.relispartition
		JOIN pg_class c ON c.oid = leaf JOIN pg_namespace n ON n.oid = c.relnamespace`

// loadThroughParents lets the server choose each row's partition, which is another one if a collation or the key's function has changed.
func (s *steps) loadThroughParents(ctx context.Context, data archive.Entries) error {
	partitions, err := s.c.query(ctx, listRoots)
	if err != nil {
		return err
	}
	targets := map[*archive.Entry]string{}
	for _, partition := range partitions {
		if rows := data.Find("TABLE DATA", partition[0], partition[1]); rows != nil {
			targets[rows] = partition[2]
		}
	}
	err = s.loadData(ctx, data, targets)
	if codeOf(err) == checkViolation {
		return fmt.Errorf("a table that is partitioned by hash does not take its rows (%w); add its missing partitions, and back it up again", err)
	}
	return err
}

// warnOfMoves names the partitions that have more rows than they had in the source.
func (s *steps) warnOfMoves(ctx context.Context) error {
	partitions, err := s.c.query(ctx, listRoots)
	var grown []string
	for _, partition := range partitions {
		recorded, known := s.recorded[rowsKey(partition[0], partition[1])]
		if !known {
			continue
		}
		loaded, countErr := countRows(ctx, s.c, ident(partition[0], partition[1]))
		if loaded > recorded {
			grown = append(grown, s.c.readable(ctx, partition[0]+"."+partition[1]))
		}
		err = errors.Join(err, countErr)
	}
	if len(grown) > 0 {
		s.run.Warnf("in %q, rows have moved to %s, since a collation or the function of a partition key has changed; a DEFAULT partition also has "+
			"each row for which that function fails, so correct the function, delete such rows there, and insert them into its parent",
			s.into.name, errs.Some(grown, ", "))
	}
	return err
}

// strayPartition is a DEFAULT partition that the source did not have.
type strayPartition struct{ name, parent, owner string }

// listWithoutDefault has each partitioned table that could have a DEFAULT partition and has none, with a name for one and the table's owner.
const listWithoutDefault = `SELECT format('%s.belay_strays_%s', relnamespace::regnamespace, oid), oid::regclass, relowner::regrole
	FROM pg_partitioned_table JOIN pg_class ON oid = partrelid WHERE partdefid = 0 AND partstrat <> 'h' ORDER BY oid`

// addStrayPartitions gives each partitioned table a partition for the rows that no other takes.
func (s *steps) addStrayPartitions(ctx context.Context) error {
	tables, err := s.c.query(ctx, listWithoutDefault)
	for _, table := range tables {
		stray := strayPartition{name: table[0], parent: table[1], owner: table[2]}
		s.strays = append(s.strays, stray)
		if err == nil {
			err = s.c.exec(ctx, "CREATE TABLE "+stray.name+" PARTITION OF "+stray.parent+" DEFAULT", "ALTER TABLE "+stray.name+" OWNER TO "+stray.owner)
		}
	}
	return err
}

// detachStrays drops the added partitions that have no rows. It detaches the others, since the dump has no indexes for them,
// and an index of their parent would stay invalid.
func (s *steps) detachStrays(ctx context.Context) error {
	added := s.strays
	s.strays = nil
	for _, stray := range added {
		found, err := s.c.value(ctx, "SELECT 1 FROM "+stray.name+" LIMIT 1")
		statement := "DROP TABLE " + stray.name
		if found != "" {
			s.strays = append(s.strays, stray)
			statement = "ALTER TABLE " + stray.parent + " DETACH PARTITION " + stray.name
		}
		if err == nil {
			err = s.c.exec(ctx, statement)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// attachStrays attaches the added partitions again, which gives them the indexes of their parents.
func (s *steps) attachStrays(ctx context.Context) error {
	for _, stray := range s.strays {
		attach := "ALTER TABLE " + stray.parent + " ATTACH PARTITION " + stray.name + " DEFAULT"
		if err := s.c.whileChanged(ctx, func() error { return s.c.exec(ctx, attach) }, listGuards); err != nil {
			return fmt.Errorf("attaching the rows that no partition of %s takes: %w", stray.parent, err)
		}
		s.run.Warnf("in %q, no partition of %s takes some of its rows any more, so they are in the new DEFAULT partition %s",
			s.into.name, s.c.readable(ctx, stray.parent), s.c.readable(ctx, stray.name))
	}
	return nil
}
