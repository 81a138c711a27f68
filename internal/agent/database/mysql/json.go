package mysql

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// MySQL stores a JSON document with SQL types inside it, as JSON_OBJECT('price', price, 'at', NOW()) makes them. Its text does not show
// those: a DECIMAL would come back as a double, and a DATETIME as a string. This file writes such a document as the expression that makes it.

// jsonValue is a part of a document.
type jsonValue struct {
	// text is as the server prints it, and so is key, which a member of an object has.
	text, key []byte
	children  []*jsonValue
	// sqlType is what JSON_TYPE says of it, or empty if that is not known.
	sqlType string
	// literal is set if the server would not read text as the same value, and rebuilt if that holds for anything in it.
	literal string
	rebuilt bool
}

// parseJSON reads the first value of the server's own output, and returns what follows it.
func parseJSON(text []byte) (value *jsonValue, rest []byte) {
	value, rest = &jsonValue{}, text[1:]
	switch text[0] {
	case '{', '[':
		for rest[0] != '}' && rest[0] != ']' {
			var key, child *jsonValue
			child, rest = parseJSON(bytes.TrimLeft(rest, ", "))
			if text[0] == '{' {
				key = child
				child, rest = parseJSON(bytes.TrimLeft(rest, ": "))
				child.key = key.text
			}
			value.children = append(value.children, child)
		}
		rest = rest[1:]
	case '"':
		for ; rest[0] != '"'; rest = rest[1:] {
			if rest[0] == '\\' {
				rest = rest[1:]
			}
		}
		rest = rest[1:]
	default:
		rest = bytes.TrimLeft(text, "+-.0123456789Eaeflnrstu")
	}
	value.text = text[:len(text)-len(rest)]
	return value, rest
}

// documents writes the documents of one column.
type documents struct {
	// types selects what nameTypes needs.
	types     string
	nameTypes func(root *jsonValue, named []string)
	// hasTables means that the server knows JSON_TABLE.
	hasTables bool
	// lost has the types that were not kept, with the empty string for those that could not be read.
	lost map[string]bool
}

// append appends a document, and returns how many calls of JSON_TABLE it takes.
func (d *documents) append(out, text []byte, types string) (_ []byte, tables int) {
	if !json.Valid(text) {
		d.lost[""] = true
		return appendLiteral(out, text, true), 0
	}
	root, _ := parseJSON(text)
	d.nameTypes(root, strings.Split(types, ","))
	var typed typedColumns
	if !d.rebuild(root, &typed) {
		return appendLiteral(out, text, true), 0
	}
	if root.literal != "" { // a cast would parse it if it is text
		root.literal = "JSON_EXTRACT(JSON_ARRAY(" + root.literal + "),'$[0]')"
	}
	if len(typed) == 0 {
		return root.appendExpression(out), 0
	}
	return append(typed.appendFrom(root.appendExpression(append(out, "(SELECT "...))), ')'), len(typed)
}

// rebuild finds SQL for each value that needs it, and reports whether any does.
func (d *documents) rebuild(v *jsonValue, typed *typedColumns) bool {
	if v.hidesType() {
		var exact bool
		if v.literal, exact = jsonLiteral(v.text, v.sqlType); !exact {
			if column, input, found := typedColumnFor(v.text, v.sqlType); found && d.hasTables {
				v.literal = typed.add(column, input)
			} else {
				d.lost[v.sqlType] = true
			}
		}
	}
	v.rebuilt = v.literal != ""
	for _, child := range v.children {
		v.rebuilt = d.rebuild(child, typed) || v.rebuilt
	}
	return v.rebuilt
}

// hidesType reports whether the server may print values of several types as this one.
func (v *jsonValue) hidesType() bool {
	switch v.text[0] {
	case '{', '[', 't', 'f', 'n':
		return false
	case '"':
		return v.sqlType != "STRING"
	}
	return true
}

func (v *jsonValue) appendExpression(out []byte) []byte {
	switch {
	case v.literal != "":
		return append(out, v.literal...)
	case !v.rebuilt:
		return append(appendLiteral(append(out, "CAST("...), v.text, true), " AS JSON)"...)
	case v.text[0] == '{':
		out = append(out, "JSON_OBJECT("...)
	default:
		out = append(out, "JSON_ARRAY("...)
	}
	for i, child := range v.children {
		if i > 0 {
			out = append(out, ',')
		}
		if child.key != nil {
			out = append(appendLiteral(out, unquoteJSON(child.key), true), ',')
		}
		out = child.appendExpression(out)
	}
	return append(out, ')')
}

var jsonEscape = regexp.MustCompile(`\\(u....|.)`)

// unquoteJSON returns the bytes of a string, also those that are not UTF-8.
func unquoteJSON(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(text[1:len(text)-1], func(escape []byte) []byte {
		var character string
		_ = json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) // the document is valid
		return []byte(character)
	})
}
