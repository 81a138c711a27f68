package mysql

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MySQL stores a JSON document with SQL types inside it, as JSON_OBJECT('price', price, 'at', NOW()) makes them. Its text does not show
// those: a DECIMAL would come back as a double, and a DATETIME as a string. This file writes such a document as the expression that makes it.

// typesQuery selects the type of a column's document, then those of the elements of all its arrays, then those of the members of all its objects.
func typesQuery(column string) string {
	return fmt.Sprintf(`CONCAT_WS(',', JSON_TYPE(%s), (SELECT GROUP_CONCAT(IFNULL(JSON_TYPE(v), 'NULL') ORDER BY n)
		FROM JSON_TABLE(JSON_EXTRACT(%[1]s, '$**[*]', '$**.*'), '$[*]' COLUMNS (n FOR ORDINALITY, v JSON PATH '$')) belay_values))`, column)
}

// jsonValue is a part of a document.
type jsonValue struct {
	// text is as the server prints it, and so is key, which a member of an object has.
	text, key []byte
	children  []*jsonValue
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

// appendJSON appends a document with the types that typesQuery has returned. exact is false if some value is written as its text after all.
func appendJSON(out, text []byte, types string) (_ []byte, exact bool) {
	if !json.Valid(text) {
		return appendLiteral(out, text, true), false
	}
	root, _ := parseJSON(text)
	values, named := root.inside('{', root.inside('[', []*jsonValue{root})), strings.Split(types, ",")
	if len(values) != len(named) {
		return appendLiteral(out, text, true), false
	}
	exact = true
	for i, value := range values {
		literal, known := jsonLiteral(value.text, named[i])
		value.literal, exact = literal, exact && known
	}
	if !root.markRebuilt() {
		return appendLiteral(out, text, true), exact
	}
	return append(root.appendExpression(append(out, "CAST("...)), " AS JSON)"...), exact
}

func (v *jsonValue) markRebuilt() bool {
	v.rebuilt = v.literal != ""
	for _, child := range v.children {
		v.rebuilt = child.markRebuilt() || v.rebuilt
	}
	return v.rebuilt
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
			out = append(appendLiteral(append(out, "JSON_UNQUOTE("...), child.key, true), "),"...)
		}
		out = child.appendExpression(out)
	}
	return append(out, ')')
}

var (
	jsonTemporal = regexp.MustCompile(`^"[-0-9:. ]+"$`)
	jsonDecimal  = regexp.MustCompile(`^-?\d+(?:\.(\d+))?$`)
)

// exactDigits is the longest text of a double that the server's JSON parser is sure to read exactly.
const exactDigits = 16

// jsonLiteral returns SQL for a value that the server would not read back from its text, or else nothing. known is false if no SQL makes the value.
func jsonLiteral(text []byte, sqlType string) (literal string, known bool) {
	switch sqlType {
	case "OBJECT", "ARRAY", "STRING", "BOOLEAN", "NULL":
		return "", true
	case "INTEGER", "UNSIGNED INTEGER":
		// The parser takes exactly the numbers above 32 bits as unsigned.
		number, err := strconv.ParseUint(string(text), 10, 64)
		if signed := sqlType == "INTEGER"; err == nil && signed == (number > math.MaxUint32) {
			return fmt.Sprintf("CAST(%d AS %s)", number, map[bool]string{true: "SIGNED", false: "UNSIGNED"}[signed]), true
		}
		return "", true
	case "DOUBLE":
		number, err := strconv.ParseFloat(string(text), 64)
		if err == nil && (len(text) > exactDigits || slices.Contains(text, 'e')) {
			literal = strconv.FormatFloat(number, 'e', -1, 64)
		}
		return literal, err == nil
	case "DECIMAL":
		if match := jsonDecimal.FindSubmatch(text); match != nil {
			return fmt.Sprintf("CAST(%s AS DECIMAL(65,%d))", text, len(match[1])), true
		}
	case "DATE", "TIME", "DATETIME", "TIMESTAMP":
		if jsonTemporal.Match(text) {
			return fmt.Sprintf("%s'%s'", strings.Replace(sqlType, "DATETIME", "TIMESTAMP", 1), bytes.Trim(text, `"`)), true
		}
	case "BLOB":
		// The number is that of the column type which the value came from. A literal has the one of VARBINARY.
		var printed string
		if json.Unmarshal(text, &printed) == nil && strings.HasPrefix(printed, "base64:type15:") {
			if data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(printed, "base64:type15:")); err == nil {
				return fmt.Sprintf("x'%x'", data), true
			}
		}
	}
	return "", false
}
