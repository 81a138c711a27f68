package mysql

import (
	"bytes"
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// This file reads the SQL types in the documents of a JSON column, and reports those that a dump does not keep.

// jsonTypes is what the option exclude calls the types in a table's documents that cannot be kept.
const jsonTypes = "jsontypes"

func (d *dump) documents(ctx context.Context, snapshot session, table, column string) (*documents, error) {
	name := identifier(table, column)
	if d.atLeast(8, 0) {
		return &documents{types: typesQuery(name), nameTypes: nameTypes, hasTables: true, lost: map[string]bool{}}, nil
	}
	found := &paths{column: name, positions: map[string]int{}}
	err := snapshot.Raw(func(conn any) error {
		return eachRow(ctx, conn.(sqldriver.ConnPrepareContext), "SELECT "+name+" FROM "+identifier(d.name, table), found.add)
	})
	return &documents{types: "CONCAT_WS(',', ''" + found.queries.String() + ")", nameTypes: found.nameTypes, lost: map[string]bool{}}, err
}

func (d *dump) reportLostTypes(table, column string, written *documents) {
	if len(written.lost) == 0 || d.run.Options.Excludes(d.name, table, jsonTypes) {
		return
	}
	var types []string
	for _, sqlType := range slices.Sorted(maps.Keys(written.lost)) {
		types = append(types, cmp.Or(sqlType, "unknown"))
	}
	d.missf("%s has JSON documents with values whose SQL type (%s) the dump cannot make again, so they would come back with another; "+
		"replace those values, or accept that with %s",
		describe("column", d.name, table, column), strings.Join(types, ", "), d.run.Options.ExcludeOption(d.name, table, jsonTypes))
}

// typesQuery selects the type of a column's document, then those of the elements of all its arrays, then those of the members of all its objects.
func typesQuery(column string) string {
	return fmt.Sprintf(`CONCAT_WS(',', JSON_TYPE(%s), (SELECT GROUP_CONCAT(IFNULL(JSON_TYPE(v), 'NULL') ORDER BY n)
		FROM JSON_TABLE(JSON_EXTRACT(%[1]s, '$**[*]', '$**.*'), '$[*]' COLUMNS (n FOR ORDINALITY, v JSON PATH '$')) belay_values))`, column)
}

// inside appends the children of each array, or of each object, in the order of the server's path $**.
func (v *jsonValue) inside(opening byte, found []*jsonValue) []*jsonValue {
	if v.text[0] == opening {
		found = append(found, v.children...)
	}
	for _, child := range v.children {
		found = child.inside(opening, found)
	}
	return found
}

// nameTypes gives each value of a document its type, from the result of typesQuery.
func nameTypes(root *jsonValue, named []string) {
	if values := root.inside('{', root.inside('[', []*jsonValue{root})); len(values) == len(named) {
		for i, value := range values {
			value.sqlType = named[i]
		}
	}
}

// mostPaths bounds the work for each row.
const mostPaths = 2000

// paths reads the types on MySQL 5.7, which lacks JSON_TABLE. A first reading of the column finds each path at which
// some document may hide a type, and the second asks for the types at all of them.
type paths struct {
	column  string
	queries strings.Builder
	// positions has the place of each path's type in the result, from 1.
	positions map[string]int
}

func (p *paths) add(row []sqldriver.Value) error {
	text, _ := row[0].([]byte)
	if !json.Valid(text) {
		return nil
	}
	root, _ := parseJSON(text)
	root.eachInDoubt("$", func(path string, _ *jsonValue) {
		// The server refuses a path with an empty key.
		if p.positions[path] == 0 && len(p.positions) < mostPaths && !strings.Contains(path, `.""`) {
			p.positions[path] = len(p.positions) + 1
			fmt.Fprintf(&p.queries, ", IFNULL(JSON_TYPE(JSON_EXTRACT(%s, %s)), '')", p.column, literal(path))
		}
	})
	return nil
}

func (p *paths) nameTypes(root *jsonValue, named []string) {
	root.eachInDoubt("$", func(path string, value *jsonValue) {
		if position := p.positions[path]; position < len(named) {
			value.sqlType = named[position]
		}
	})
}

// eachInDoubt visits the values whose text does not show their type. It notes the type of the other strings.
func (v *jsonValue) eachInDoubt(path string, visit func(path string, value *jsonValue)) {
	if v.text[0] == '"' && !jsonTemporal.Match(v.text) && !bytes.HasPrefix(v.text, []byte(`"base64:type`)) {
		v.sqlType = "STRING"
	}
	if v.hidesType() {
		visit(path, v)
	}
	for i, child := range v.children {
		if child.key != nil {
			child.eachInDoubt(path+"."+string(child.key), visit)
		} else {
			child.eachInDoubt(path+"["+strconv.Itoa(i)+"]", visit)
		}
	}
}
