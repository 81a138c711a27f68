package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// The server describes its tables in utf8mb3, so it shows a character such as an emoji as a question mark in the members of
// an ENUM or a SET, and MariaDB also in a default. A temporary table with the same column gives the true values.

// spelling has a column's members and its default, in hex. The default is empty if the server shows it as it is.
type spelling struct {
	members   []string
	byDefault string
}

func (c column) mayHideMembers() bool { return c.hasMembers() && strings.Contains(c.fullType, "?") }

func (c column) mayHideDefault() bool { return strings.Contains(c.byDefault, "?") }

func (c column) mayHideCharacters() bool {
	narrow := []string{"", "ascii", "latin1", "utf8", "utf8mb3"}
	return c.generated == "" && !slices.Contains(narrow, c.charset) && (c.mayHideMembers() || c.mayHideDefault())
}

func (d *dump) findHiddenCharacters(ctx context.Context) error {
	d.spellings = map[string]map[string]spelling{}
	for _, table := range d.planned.of(kindTable) {
		for _, c := range d.columnsOf[table.name] {
			if !c.mayHideCharacters() {
				continue
			}
			found, err := d.spell(ctx, table.name, c)
			if refused(err) {
				d.missf("the definition of %s may have characters that the server shows as ?, and they cannot be read (%v); run %s",
					describe("column", d.name, table.name, c.name), err, d.grantCure(d.name, "CREATE TEMPORARY TABLES"))
				continue
			}
			if err != nil {
				return err
			}
			if d.spellings[table.name] == nil {
				d.spellings[table.name] = map[string]spelling{}
			}
			d.spellings[table.name][c.name] = found
		}
	}
	return nil
}

func (d *dump) spell(ctx context.Context, table string, c column) (found spelling, err error) {
	probe, name := identifier(d.name, "belay_spelling"), identifier(c.name)
	conn, err := d.session(ctx, fmt.Sprintf("CREATE TEMPORARY TABLE %s (belay_place INT) SELECT %s FROM %s LIMIT 0", probe, name, identifier(d.name, table)))
	if err != nil {
		return found, err
	}
	defer conn.Close()
	rows := []string{"(0, DEFAULT)"}
	if c.mayHideMembers() {
		for i := range tokenize(c.fullType, quoting{}).items(1) {
			value := uint64(i + 1)
			if c.dataType == "set" {
				value = 1 << i
			}
			rows = append(rows, fmt.Sprintf("(%d, %d)", i+1, value))
		}
	}
	if err := conn.exec(ctx, fmt.Sprintf("INSERT INTO %s (belay_place, %s) VALUES %s", probe, name, strings.Join(rows, ", "))); err != nil {
		return found, err
	}
	values, err := conn.list(ctx, fmt.Sprintf("SELECT HEX(CONCAT(%s)) FROM %s ORDER BY belay_place", name, probe))
	if err != nil {
		return found, err
	}
	found.members = values[1:]
	if c.mayHideDefault() {
		found.byDefault = values[0]
	}
	return found, nil
}

// respell returns a CREATE TABLE with the true values in place of those that have a question mark.
func respell(create statement, columns map[string]spelling) string {
	var edits []edit
	replace := func(t token, hex string) {
		if hex != "" && strings.HasPrefix(t.text, "'") && strings.Contains(t.text, "?") {
			edits = append(edits, edit{t.from, t.to, "x'" + hex + "'"})
		}
	}
	for _, definition := range create.definitions() {
		found, known := columns[definition.at(0).unquoted()]
		if !known || !strings.HasPrefix(definition.at(0).text, "`") {
			continue
		}
		if members := definition.items(2); len(members) == len(found.members) {
			for i, member := range members {
				replace(member.at(0), found.members[i])
			}
		}
		replace(definition.at(definition.find(0, "DEFAULT")+1), found.byDefault)
	}
	return apply(create.text, edits)
}
