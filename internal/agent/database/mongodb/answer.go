package mongodb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/base/errs"
)

// Answer runs a command that is written as JSON. Without one, it counts the collections and views.
func (s *server) Answer(ctx context.Context, restored []string) (string, error) {
	if s.run.Options.Query == "" {
		total := 0
		for _, db := range restored {
			objects, err := s.catalog(ctx, db)
			if err != nil {
				return "", err
			}
			total += len(objects)
		}
		return strconv.Itoa(total), nil
	}
	var command bson.D
	if bson.UnmarshalExtJSON([]byte(s.run.Options.Query), false, &command) != nil || len(command) == 0 {
		return "", errs.New(errs.Invalid, `it is not a command in JSON; write one such as {"count": "orders", "query": {"paid": true}}`)
	}
	if command[0].Key == "aggregate" && !slices.ContainsFunc(command, func(e bson.E) bool { return e.Key == "cursor" }) {
		command = append(command, doc("cursor", doc())...)
	}
	db, err := s.run.QueryDatabase(restored, adminDatabase)
	if err != nil {
		return "", err
	}
	var reply bson.Raw
	if err := s.ask(ctx, cmp.Or(db, adminDatabase), command, &reply); err != nil {
		return "", err
	}
	return firstRow(command[0].Key, reply)
}

// firstRow returns the answer in a reply. A document's _id is left out if it has other fields, since $group often makes it null.
func firstRow(command string, reply bson.Raw) (string, error) {
	var columns []bson.RawValue
	switch command {
	case "count":
		columns = append(columns, reply.Lookup("n"))
	case "distinct":
		values, _ := reply.Lookup("values").ArrayOK()
		columns, _ = values.Values()
	default:
		if reply.Lookup("cursor").IsZero() {
			return "", fmt.Errorf("the command %s gives no documents; use count, distinct, find or aggregate", command)
		}
		first, _ := reply.Lookup("cursor", "firstBatch", "0").DocumentOK()
		fields, _ := first.Elements() // there may be no document
		for _, field := range fields {
			if field.Key() != "_id" || len(fields) == 1 {
				columns = append(columns, field.Value())
			}
		}
	}
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = text(column)
	}
	return strings.Join(texts, "|"), nil
}

func text(value bson.RawValue) string {
	switch value.Type {
	case bson.TypeString:
		return value.StringValue()
	case bson.TypeDecimal128:
		return value.Decimal128().String()
	}
	wrapped, _ := bson.MarshalExtJSON(doc("v", value), false, false) // any value of a reply can be written
	return strings.TrimSuffix(strings.TrimPrefix(string(wrapped), `{"v":`), "}")
}
