package postgres

import (
	"context"
	"fmt"
	"strconv"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/wal"
)

const (
	slotPrefix = "belay_wal_"
	slotLimit  = "max_slot_wal_keep_size"
	// limitMarker has the same value as slotLimit while that is Belay's own setting.
	limitMarker = "belay.slot_limit"
)

// slot is the replication slot that keeps WAL on the server until the archive has it.
type slot struct {
	name string
	// limit is how many bytes of WAL it may keep.
	limit int64
}

func (s slot) drop(ctx context.Context, c conn, condition string) (dropped bool, _ error) {
	rows, err := c.query(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1 AND "+condition, s.name)
	return len(rows) > 0, err
}

func (s slot) exists(ctx context.Context, c conn) (bool, error) {
	rows, err := c.query(ctx, "SELECT FROM pg_replication_slots WHERE slot_name = $1", s.name)
	return len(rows) > 0, err
}

// ensure creates the slot, also in place of one that has lost its WAL.
func (s slot) ensure(ctx context.Context, c conn) error {
	if _, err := s.drop(ctx, c, "(wal_status = 'lost' OR restart_lsn IS NULL)"); err != nil {
		return err
	}
	_, err := c.query(ctx, `SELECT pg_create_physical_replication_slot($1::name, true)
		WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1::name)`, s.name)
	return err
}

// advance lets the server remove the segments before the one that has a position.
func (s slot) advance(ctx context.Context, c conn, to wal.Position) error {
	_, err := c.query(ctx, "SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots WHERE slot_name = $1 AND restart_lsn < $2",
		s.name, to.String())
	return err
}

// slotFacts are what decides about the server's limit for slots.
type slotFacts struct {
	// own counts the slots of Belay's collectors, and foreign counts those of other programs.
	own, foreign int
	unlimited    bool
	// setting is the limit in postgresql.auto.conf, and marker is the value of limitMarker.
	setting, marker string
}

func readSlotFacts(ctx context.Context, c conn) (facts slotFacts, _ error) {
	const inAutoConf = "(SELECT max(setting) FROM pg_file_settings WHERE sourcefile LIKE '%postgresql.auto.conf' AND name = "
	rows, err := c.query(ctx, `SELECT count(*) FILTER (WHERE starts_with(slot_name, $1)), count(*) FILTER (WHERE NOT starts_with(slot_name, 'belay_')),
		current_setting($2) = '-1', `+inAutoConf+"$2), "+inAutoConf+"$3) FROM pg_replication_slots", slotPrefix, slotLimit, limitMarker)
	if err != nil {
		return facts, err
	}
	row := rows[0]
	facts = slotFacts{unlimited: row[2] == "t", setting: row[3], marker: row[4]}
	_, err = fmt.Sscan(row[0]+" "+row[1], &facts.own, &facts.foreign)
	return facts, err
}

func (f slotFacts) limitIsOwn() bool { return f.marker != "" && f.marker == f.setting }

// wantedMarker returns the limit that Belay should have set, or nothing. The limit binds every slot, so it is only for a server that has no other.
func (f slotFacts) wantedMarker(limit string) string {
	switch {
	case f.foreign > 0, !f.limitIsOwn() && (!f.unlimited || f.setting != ""):
		return ""
	case f.own == 1:
		return limit
	case f.limitIsOwn():
		return f.marker
	}
	return ""
}

// setLimit makes the limit Belay's own or, if it is empty, undoes that. The marker is there whenever Belay's limit is.
func (f slotFacts) setLimit(ctx context.Context, c conn, limit string) error {
	// Before version 17, ALTER SYSTEM takes only a parameter that the session knows.
	scripts := []string{"SET " + limitMarker + " = ''"}
	if f.limitIsOwn() {
		scripts = append(scripts, "ALTER SYSTEM RESET "+slotLimit)
	}
	if limit == "" {
		scripts = append(scripts, "ALTER SYSTEM RESET "+limitMarker)
	} else {
		scripts = append(scripts, "ALTER SYSTEM SET "+limitMarker+" = '"+limit+"'", "ALTER SYSTEM SET "+slotLimit+" = '"+limit+"'")
	}
	return c.exec(ctx, append(scripts, "SELECT pg_reload_conf()")...)
}

// guard keeps the slot from filling the server's disk. It drops a slot that keeps too much, and has the server do the same
// while no collector runs, where that affects no other slot.
func (s slot) guard(ctx context.Context, c conn, run *database.Run) error {
	dropped, err := s.drop(ctx, c, "pg_current_wal_lsn() - restart_lsn > "+strconv.FormatInt(s.limit, 10))
	if err != nil {
		return err
	}
	if dropped {
		run.Logf("Dropped the slot %s, since it kept more than %d MB of WAL.", s.name, s.limit>>20)
	}
	facts, err := readSlotFacts(ctx, c)
	if err != nil {
		return err
	}
	limit := facts.wantedMarker(fmt.Sprintf("%dMB", s.limit>>20))
	if limit == facts.marker && (limit == "" || facts.limitIsOwn()) {
		return nil
	}
	return facts.setLimit(ctx, c, limit)
}

// Release drops the slot of an archive, and undoes the limit that was set for it.
func Release(ctx context.Context, run *database.Run, archive string) error {
	s, err := connectPhysical(ctx, run)
	if errs.Is(err, errs.Invalid) || errs.Is(err, errs.Forbidden) {
		run.Logf("Nothing was released: %v", err) // No collector could have created a slot with these options.
		return nil
	}
	if err != nil {
		return err
	}
	return s.inside(ctx, s.entrance, func(c conn) error {
		if _, err := (slot{name: slotPrefix + archive}).drop(ctx, c, "true"); err != nil {
			return err
		}
		run.Logf("The server no longer has the slot %s.", slotPrefix+archive)
		facts, err := readSlotFacts(ctx, c)
		if err != nil || facts.own > 0 || facts.marker == "" {
			return err
		}
		return facts.setLimit(ctx, c, "")
	})
}
