package mysql

import (
	"bufio"
	"context"
	"fmt"
	"strings"
)

// ownEvents reports whether the events have to be dumped here. mariadb-dump fails on them if the database's name needs escaping.
func (d *dump) ownEvents() bool {
	return d.flavor == mariaDB && strings.ContainsAny(d.name, "'\"\\\n\r\x1a")
}

// writeEvents appends the events to the dump if ownEvents says so, in the form that the vendor's program gives them.
func (d *dump) writeEvents(ctx context.Context, out *bufio.Writer) error {
	events := d.planned.of(kindEvent)
	if !d.ownEvents() || len(events) == 0 {
		return nil
	}
	conn, err := d.session(ctx, "USE "+identifier(d.name), "SET character_set_results = binary")
	if err != nil {
		return err
	}
	defer conn.Close()
	usual, err := conn.value(ctx, "SELECT @@collation_database")
	if err != nil {
		return err
	}
	for _, event := range events {
		rows, err := conn.query(ctx, "SHOW CREATE EVENT "+identifier(event.name))
		if err != nil {
			return fmt.Errorf("reading %s: %w", describe(kindEvent, d.name, event.name), err)
		}
		mode, zone, text, charset, collation, ofDatabase := rows[0][1], rows[0][2], rows[0][3], rows[0][4], rows[0][5], rows[0][6]
		fmt.Fprintf(out, "DROP EVENT IF EXISTS %s;\nALTER DATABASE %s COLLATE %s;\n", identifier(event.name), identifier(d.name), ofDatabase)
		for _, setting := range []string{
			"sql_mode = " + literal(mode), "time_zone = " + literal(zone), "character_set_client = " + charset, "collation_connection = " + collation,
		} {
			fmt.Fprintf(out, "/*!50003 SET %s */ ;\n", setting)
		}
		fmt.Fprintf(out, "DELIMITER ;;\n%s\n;;\nDELIMITER ;\n", text)
		fmt.Fprintf(out, "/*!50003 SET sql_mode = '' */ ;\nSET NAMES utf8mb4;\nALTER DATABASE %s COLLATE %s;\n", identifier(d.name), usual)
		d.seen[entry{kind: kindEvent, name: event.name}] = true
	}
	return nil
}
