package postgres

import (
	"regexp"
	"strings"
)

// ident quotes a name, with a dot between its parts.
func ident(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// literal quotes a string so that standard_conforming_strings makes no difference.
func literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// token is a word, a quoted name, a string or one other character of SQL.
type token struct {
	// text is without quotes.
	text   string
	quoted bool
	// start and end locate it in the SQL.
	start, end int
}

func (t token) is(word string) bool { return !t.quoted && t.text == word }

var tokenPattern = regexp.MustCompile(`(?s)E'(?:[^'\\]|''|\\.)*'|'(?:[^']|'')*'|"(?:[^"]|"")*"|-?[\w$[:^ascii:]]+|\S`)

// tokenize splits what pg_dump, format() or this package has written. It knows neither comments nor dollar quotes.
func tokenize(sql string) (tokens []token) {
	for _, at := range tokenPattern.FindAllStringIndex(sql, -1) {
		t := token{text: sql[at[0]:at[1]], start: at[0], end: at[1]}
		if strings.HasPrefix(t.text, "E'") {
			t.text = strings.ReplaceAll(t.text[1:], `\\`, `\`)
		}
		if quote := t.text[:1]; len(t.text) > 1 && (quote == `"` || quote == "'") {
			t.text, t.quoted = strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote), true
		}
		tokens = append(tokens, t)
	}
	return tokens
}

// match reports whether the tokens begin with a pattern's words. It returns what stands at each ?, and the tokens that follow.
func match(tokens []token, pattern string) (values []string, rest []token, ok bool) {
	words := strings.Fields(pattern)
	if len(tokens) < len(words) {
		return nil, tokens, false
	}
	for i, word := range words {
		if word == "?" {
			values = append(values, tokens[i].text)
		} else if !tokens[i].is(word) {
			return nil, tokens, false
		}
	}
	return values, tokens[len(words):], true
}

// find is match at the first place where the pattern fits. It returns nil if there is none.
func find(tokens []token, pattern string) (values []string, at []token) {
	for i := range tokens {
		if values, _, ok := match(tokens[i:], pattern); ok {
			return values, tokens[i:]
		}
	}
	return nil, nil
}
