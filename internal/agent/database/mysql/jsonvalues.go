package mysql

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file has the SQL for one value of a JSON document. Most types have a literal. The others come only from a column, so JSON_TABLE makes them.

var (
	jsonTemporal = regexp.MustCompile(`^"[-0-9:. ]+"$`)
	jsonDecimal  = regexp.MustCompile(`^-?(\d+)(?:\.(\d+))?$`)
	jsonOpaque   = regexp.MustCompile(`^"base64:type(\d+):(.*)"$`)
)

const (
	// exactDigits is the longest text of a double that the server's JSON parser is sure to read exactly.
	exactDigits = 16
	// A cast to DECIMAL takes at most these numbers of digits. A literal, and the result of a calculation, may have more.
	decimalDigits, decimalScale = 65, 30
	// negatedScale is the most digits after the point with which a minus is sure to work.
	negatedScale = 72
)

// The numbers of the column types, with which the server prints a binary value.
const (
	typeVarbinary  = 15
	typeBit        = 16
	typeEnum       = 247
	typeSet        = 248
	typeTinyBlob   = 249
	typeMediumBlob = 250
	typeLongBlob   = 251
	typeBlob       = 252
	typeBinary     = 254
)

// jsonLiteral returns SQL for a value that the server would not read back from its text, or else nothing. exact is false if neither has the value's type.
func jsonLiteral(text []byte, sqlType string) (literal string, exact bool) {
	switch sqlType {
	case "INTEGER", "UNSIGNED INTEGER":
		// The parser takes exactly the numbers above 32 bits as unsigned.
		number, err := strconv.ParseUint(string(text), 10, 64)
		if signed := sqlType == "INTEGER"; err == nil && signed == (number > math.MaxUint32) {
			return fmt.Sprintf("CAST(%d AS %s)", number, map[bool]string{true: "SIGNED", false: "UNSIGNED"}[signed]), true
		}
		return "", true
	case "DOUBLE":
		// MySQL 5.7 prints 1.0 as 1.
		number, err := strconv.ParseFloat(string(text), 64)
		if err == nil && (len(text) > exactDigits || slices.Contains(text, 'e') || !slices.Contains(text, '.')) {
			literal = strconv.FormatFloat(number, 'e', -1, 64)
		}
		return literal, err == nil
	case "DECIMAL":
		match := jsonDecimal.FindSubmatch(text)
		if match != nil && len(match[2]) <= decimalScale && len(match[1])+len(match[2]) <= decimalDigits {
			return fmt.Sprintf("CAST(%s AS DECIMAL(%d,%d))", text, decimalDigits, len(match[2])), true
		}
		if match != nil && string(match[1]) == "0" { // that digit would take the room of the last nine
			text = bytes.Replace(text, []byte("0"), nil, 1)
		}
		return string(text), match != nil && (text[0] != '-' || len(match[2]) <= negatedScale)
	case "DATE", "TIME", "DATETIME", "TIMESTAMP":
		// The literal that begins with TIMESTAMP is a DATETIME.
		if jsonTemporal.Match(text) {
			return fmt.Sprintf("%s'%s'", strings.Replace(sqlType, "DATETIME", "TIMESTAMP", 1), bytes.Trim(text, `"`)), sqlType != "TIMESTAMP"
		}
	case "BLOB":
		switch columnType, data := parseOpaque(text); columnType {
		case typeVarbinary:
			return fmt.Sprintf("_binary x'%x'", data), true
		case 0:
			// Text in UCS-2, UTF-16 or UTF-32 is stored and printed as its bytes, with nothing to tell which of them it is.
			data = unquoteJSON(text)
			return fmt.Sprintf("_ucs2 x'%x'", data), len(data)%2 == 0
		}
	}
	return "", false
}

// parseOpaque reads a binary value. columnType is 0 for any other text.
func parseOpaque(text []byte) (columnType int, data []byte) {
	match := jsonOpaque.FindSubmatch(text)
	if match == nil {
		return 0, nil
	}
	data, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(string(match[2]), `\n`, ""))
	if err == nil {
		columnType, _ = strconv.Atoi(string(match[1]))
	}
	return columnType, data
}

// typedColumn is a column of JSON_TABLE.
type typedColumn struct {
	definition string
	// computed means that the value is that of an expression over the column, to which the server gives another type or text.
	computed bool
}

var blobColumns = map[int]string{typeTinyBlob: "TINYBLOB", typeBlob: "BLOB", typeMediumBlob: "MEDIUMBLOB", typeLongBlob: "LONGBLOB"}

const (
	// longestMember is the most bytes in a BINARY column, and in a member of an ENUM or a SET.
	longestMember = 255
	mostMembers   = 64

	// A document has a TIMESTAMP in the time zone of the session that made it. A dump is loaded in UTC, where these are the limits of the type.
	zeroTimestamp, firstTimestamp, lastTimestamp = `"0000-00-00 00:00:00.000000"`, `"1970-01-01 00:00:01.000000"`, `"2038-01-19 03:14:07.999999"`
)

// typedColumnFor returns the column that makes a value, and the SQL of what it has to be given.
func typedColumnFor(text []byte, sqlType string) (column typedColumn, input string, found bool) {
	if at := string(text); sqlType == "TIMESTAMP" {
		return typedColumn{definition: "TIMESTAMP(6)"}, "'" + strings.Trim(at, `"`) + "'", at == zeroTimestamp || firstTimestamp <= at && at <= lastTimestamp
	}
	switch columnType, data := parseOpaque(text); {
	case sqlType == "": // it may be a string
	case blobColumns[columnType] != "":
		return typedColumn{definition: blobColumns[columnType]}, fmt.Sprintf("x'%x'", data), true
	case columnType == typeBinary && len(data) <= longestMember:
		return typedColumn{definition: fmt.Sprintf("BINARY(%d)", len(data))}, fmt.Sprintf("x'%x'", data), true
	case columnType == typeBit && len(data) > 0 && len(data) <= 8:
		return typedColumn{definition: fmt.Sprintf("BIT(%d)", 8*len(data))}, fmt.Sprintf("CAST(x'%x' AS UNSIGNED)", data), true
	case columnType == typeBit:
		// An expression gives the digits of the number.
		number, err := strconv.ParseUint(string(data), 10, 64)
		return typedColumn{"BIT(64)", true}, string(data), err == nil && strconv.FormatUint(number, 10) == string(data)
	case columnType == typeEnum:
		return typedColumn{fmt.Sprintf("ENUM(x'%x') CHARSET binary", data), true}, "1", len(data) <= longestMember
	case columnType == typeSet, columnType == typeBinary:
		var members []string
		for member := range bytes.SplitSeq(data, []byte(",")) {
			members = append(members, fmt.Sprintf("x'%x'", member))
		}
		all := strconv.FormatUint(1<<len(members)-1, 10)
		return typedColumn{"SET(" + strings.Join(members, ",") + ") CHARSET binary", columnType == typeSet}, all, len(members) <= mostMembers
	}
	return column, "", false
}

// typedColumns makes the values of one document. All that need the same column share one call of JSON_TABLE, which bounds the server's memory.
type typedColumns []typedValues

type typedValues struct {
	typedColumn
	inputs []string
}

// add returns the SQL for a value, in a query that ends with appendFrom.
func (t *typedColumns) add(column typedColumn, input string) string {
	i := slices.IndexFunc(*t, func(other typedValues) bool { return other.typedColumn == column })
	if i < 0 {
		i, *t = len(*t), append(*t, typedValues{typedColumn: column})
	}
	values := &(*t)[i]
	values.inputs = append(values.inputs, input)
	return fmt.Sprintf(`JSON_EXTRACT(belay_%d,'$."%d"')`, i, len(values.inputs))
}

func (t typedColumns) appendFrom(out []byte) []byte {
	var selected []string
	for i, values := range t {
		value := "v"
		if values.computed {
			value = "COALESCE(v)"
		}
		selected = append(selected, fmt.Sprintf("(SELECT JSON_OBJECTAGG(n,%s) FROM JSON_TABLE(JSON_ARRAY(%s),'$[*]' "+
			"COLUMNS(n FOR ORDINALITY,v %s PATH '$' ERROR ON ERROR)) t) belay_%d", value, strings.Join(values.inputs, ","), values.definition, i))
	}
	return fmt.Appendf(out, " FROM (SELECT %s) t", strings.Join(selected, ","))
}
