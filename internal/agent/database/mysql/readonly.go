package mysql

import (
	"context"
	"fmt"
	"strings"
)

// readOnlyMark is how MySQL shows a read-only database in its CREATE DATABASE, and so in a dump. A load passes over it.
const readOnlyMark = "/* READ ONLY = 1 */"

// beginOverwriting records that live data is about to change, and makes a read-only database writable. It refuses to do that for one table.
func (l *load) beginOverwriting(ctx context.Context) error {
	rows, err := l.query(ctx, "SHOW CREATE DATABASE "+identifier(l.name))
	if err != nil && !refused(err) { // the server refuses for a database that does not exist yet
		return l.failure(err, "")
	}
	readOnly := len(rows) > 0 && strings.Contains(rows[0][1], readOnlyMark)
	if readOnly && l.table != "" {
		return l.failure(fmt.Errorf("%s is read-only", describe(kindDatabase, l.name)), "run "+l.readOnly(0)+", and restore again")
	}
	if err := l.run.Overwriting(); err != nil || !readOnly {
		return err
	}
	if err := l.exec(ctx, l.readOnly(0)); err != nil {
		return l.failure(err, "")
	}
	l.unlocked = true
	return nil
}

func (l *load) readOnly(value int) string {
	return fmt.Sprintf("ALTER DATABASE %s READ ONLY = %d", identifier(l.name), value)
}

// relock makes the database read-only if it was so in the backup, or if it was so before a restore that failed without replacing its tables.
func (l *load) relock(ctx context.Context) {
	restored := l.err == nil && l.table == "" && strings.Contains(l.options, readOnlyMark)
	if !restored && (!l.unlocked || l.touched) {
		return
	}
	if err := l.exec(ctx, l.readOnly(1)); err != nil {
		l.run.Warnf("%s is not read-only, as it was (%v); run %s", describe(kindDatabase, l.name), err, l.readOnly(1))
	}
}
