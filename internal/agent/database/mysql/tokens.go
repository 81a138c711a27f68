package mysql

import (
	"slices"
	"strings"
)

// quoting is the part of sql_mode that decides where a quotation ends.
type quoting struct{ noEscapes, ansiQuotes bool }

func quotingOf(mode string) quoting {
	return quoting{noEscapes: strings.Contains(mode, "NO_BACKSLASH_ESCAPES"), ansiQuotes: strings.Contains(mode, "ANSI_QUOTES")}
}

// escapes reports whether a backslash has a meaning between these quotes.
func (q quoting) escapes(quote byte) bool {
	return !q.noEscapes && (quote == '\'' || quote == '"' && !q.ansiQuotes)
}

// token is a word, a quotation or one other character, with its place in the statement.
type token struct {
	text     string
	from, to int
}

// tokens are those of one statement. Comments are left out, and what is in a versioned comment counts as code.
type tokens []token

func tokenize(text string, q quoting) (all tokens) {
	versioned := false
	for i := 0; i < len(text); {
		rest, end := text[i:], i+1
		switch c := text[i]; {
		case c <= ' ':
		case strings.HasPrefix(rest, "/*!"), strings.HasPrefix(rest, "/*M!"):
			versioned, end = true, len(text)-len(strings.TrimLeft(rest[strings.IndexByte(rest, '!')+1:], "0123456789"))
		case versioned && strings.HasPrefix(rest, "*/"):
			versioned, end = false, i+2
		case strings.HasPrefix(rest, "/*"):
			end = after(text, i+2, "*/")
		case startsLineComment(rest):
			end = after(text, i, "\n")
		default:
			end = tokenEnd(text, i, q)
			all = append(all, token{text[i:end], i, end})
		}
		i = end
	}
	return all
}

func startsLineComment[T string | []byte](text T) bool {
	return text[0] == '#' || len(text) > 2 && text[0] == '-' && text[1] == '-' && text[2] <= ' '
}

// after returns the place behind the next mark, or the end of the text.
func after(text string, from int, mark string) int {
	if i := strings.Index(text[from:], mark); i >= 0 {
		return from + i + len(mark)
	}
	return len(text)
}

func tokenEnd(text string, from int, q quoting) int {
	first, i := text[from], from+1
	for isWordByte(first) && i < len(text) && isWordByte(text[i]) {
		i++
	}
	if !isQuote(first) {
		return i
	}
	for ; i < len(text); i++ {
		switch {
		case text[i] == '\\' && q.escapes(first), text[i] == first && i+1 < len(text) && text[i+1] == first:
			i++
		case text[i] == first:
			return i + 1
		}
	}
	return len(text)
}

func isQuote(c byte) bool { return c == '\'' || c == '"' || c == '`' }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// at returns the token at an index, or an empty token if the index is outside the statement.
func (t tokens) at(i int) token {
	if i < 0 || i >= len(t) {
		return token{}
	}
	return t[i]
}

// is reports whether the token is one of these keywords or signs.
func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.text, word) })
}

// find returns the place of the first of the keywords from a place on, or else the number of tokens.
func (t tokens) find(from int, words ...string) int {
	for from < len(t) && !t[from].is(words...) {
		from++
	}
	return min(from, len(t))
}

// unquoted takes the quotes off a name.
func (t token) unquoted() string {
	if len(t.text) < 2 || !isQuote(t.text[0]) {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// path is a name with its qualifiers, such as `shop`.`orders`.
type path struct {
	names []string
	// from and to are its place in the statement, and next is the index of the token behind it.
	from, to, next int
}

func (t tokens) path(i int) path {
	found := path{from: t.at(i).from}
	for {
		found.names, found.to, found.next = append(found.names, t.at(i).unquoted()), t.at(i).to, i+1
		if !t.at(i + 1).is(".") {
			return found
		}
		i += 2
	}
}

func (p path) name() string { return p.names[len(p.names)-1] }

// in returns the database and the name, given the database that an unqualified name is in.
func (p path) in(database string) reference {
	if len(p.names) == 1 {
		return reference{database, p.names[0]}
	}
	return reference{p.names[0], p.names[1]}
}

// reference names a table, a view or a routine.
type reference struct{ database, name string }

// items splits what is between the parenthesis at open and its partner, at the commas.
func (t tokens) items(open int) (all []tokens) {
	depth, first := 0, open+1
	for i := open; i < len(t); i++ {
		switch {
		case t[i].is("("):
			depth++
		case depth == 1 && t[i].is(","):
			all, first = append(all, t[first:i]), i+1
		case t[i].is(")"):
			depth--
			if depth == 0 {
				return append(all, t[first:i])
			}
		}
	}
	return all
}

// source returns the text from the first token to the last.
func (t tokens) source(text string) string {
	if len(t) == 0 {
		return ""
	}
	return text[t[0].from:t[len(t)-1].to]
}

// edit replaces a part of a statement.
type edit struct {
	from, to int
	text     string
}

// apply returns the text with the edits made. It skips an edit that lies within another.
func apply(text string, edits []edit) string {
	var out strings.Builder
	done := 0
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b edit) int { return a.from - b.from }) {
		if e.from >= done {
			out.WriteString(text[done:e.from])
			out.WriteString(e.text)
			done = e.to
		}
	}
	return out.String() + text[done:]
}
