package mysql

import (
	"bytes"
	"strings"
)

// kind is a kind of object, spelled as in SQL.
type kind string

const (
	kindDatabase    kind = "DATABASE"
	kindTable       kind = "TABLE"
	kindSequence    kind = "SEQUENCE"
	kindView        kind = "VIEW"
	kindTrigger     kind = "TRIGGER"
	kindEvent       kind = "EVENT"
	kindFunction    kind = "FUNCTION"
	kindProcedure   kind = "PROCEDURE"
	kindPackage     kind = "PACKAGE"
	kindPackageBody kind = "PACKAGE BODY"
	kindLibrary     kind = "LIBRARY"
	// kindRoutine stands for the five before it.
	kindRoutine kind = "ROUTINE"
)

var kindKeywords = []string{"DATABASE", "TABLE", "SEQUENCE", "VIEW", "TRIGGER", "EVENT", "FUNCTION", "PROCEDURE", "PACKAGE", "LIBRARY"}

func (k kind) class() kind {
	switch k {
	case kindFunction, kindProcedure, kindPackage, kindPackageBody, kindLibrary:
		return kindRoutine
	case kindSequence:
		return kindTable
	}
	return k
}

// statement is what a statement of a dump does.
type statement struct {
	// verb is the first word, in capitals.
	verb string
	// kind and name are those of what it creates, alters or fills.
	kind kind
	name path
	// table is the table that a trigger belongs to.
	table path
	// rows is the number of rows in an INSERT.
	rows int64
	// placeholder marks the stand-in that a dump creates for a view until its tables exist.
	placeholder bool
	// text and tokens cover only the beginning of an INSERT.
	text   string
	tokens tokens
}

// insertHead is enough for the name of any table: 64 characters of 3 bytes.
const insertHead = 256

// statement describes the current statement.
func (s *scanner) statement() statement {
	text := s.text()
	if !bytes.HasPrefix(text, []byte("INSERT ")) {
		return parse(string(text), s.quoting)
	}
	insert := parse(string(text[:min(len(text), insertHead)]), s.quoting)
	insert.rows = s.groups
	if insert.tokens.at(insert.name.next).is("(") {
		insert.rows-- // the list of columns
	}
	return insert
}

func parse(text string, q quoting) statement {
	t := tokenize(text, q)
	s := statement{verb: strings.ToUpper(t.at(0).text), text: text, tokens: t}
	switch {
	case s.verb == "INSERT":
		s.kind, s.name = kindTable, t.path(t.find(0, "INTO")+1)
	case t.at(1).is("SETVAL"):
		s.kind, s.name = kindSequence, t.path(3)
	case s.verb == "CREATE", s.verb == "ALTER", s.verb == "ANALYZE":
		s.parseObject()
	}
	return s
}

func (s *statement) parseObject() {
	t := s.tokens
	i := t.find(0, kindKeywords...)
	s.kind = kind(strings.ToUpper(t.at(i).text))
	if s.kind == kindPackage && t.at(i+1).is("BODY") {
		s.kind, i = kindPackageBody, i+1
	}
	if t.at(i+1).is("IF") && t.at(i+2).is("NOT") {
		i += 3
	}
	s.name = t.path(i + 1)
	if s.kind == kindTrigger {
		s.table = t.path(t.find(s.name.next, "ON") + 1)
	}
	s.placeholder = strings.HasPrefix(s.text, "/*!50001 CREATE VIEW") || strings.HasPrefix(s.text, "/*!50001 CREATE TABLE")
}

func (s statement) creates(what kind) bool {
	return s.verb == "CREATE" && s.kind.class() == what && !s.placeholder
}

// tail returns what follows the name, such as the options of a database.
func (s statement) tail() string { return s.text[s.name.to:] }

// definitions returns the columns, keys and constraints of a CREATE TABLE.
func (s statement) definitions() []tokens {
	if s.kind != kindTable {
		return nil
	}
	return s.tokens.items(s.name.next)
}
