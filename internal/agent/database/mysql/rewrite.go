package mysql

import "strings"

// This file has the changes that make a definition work in the staging database.

// pendingSequence stands in for the sequences in defaults until the swap, since a default names its sequence's database for good.
// The sequence is exhausted, so a client that inserts too early gets an error instead of a wrong number.
const pendingSequence = "belay_pending"

// sequenceDefault is a column whose default has to be set after the swap.
type sequenceDefault struct {
	table, definition string
	sequences         []reference
}

var sequenceFunctions = []string{"nextval", "lastval", "setval"}

func postponeSequences(create statement, live, staging string) (edits []edit, defaults []sequenceDefault) {
	for _, definition := range create.definitions() {
		var sequences []reference
		for i, t := range definition {
			if t.is(sequenceFunctions...) && definition.at(i+1).is("(") {
				sequence := definition.path(i + 2)
				sequences = append(sequences, sequence.in(live))
				edits = append(edits, edit{sequence.from, sequence.to, identifier(staging, pendingSequence)})
			}
		}
		if len(sequences) > 0 {
			defaults = append(defaults, sequenceDefault{create.name.name(), definition.source(create.text), sequences})
		}
	}
	return edits, defaults
}

// qualifyParents returns the edits that point a foreign key at the live database if its parent table is not loaded.
func qualifyParents(create statement, live string, loaded func(table string) bool) (edits []edit) {
	for i, t := range create.tokens {
		if !t.is("REFERENCES") {
			continue
		}
		if parent := create.tokens.path(i + 1); len(parent.names) == 1 && !loaded(parent.name()) {
			edits = append(edits, edit{parent.from, parent.to, identifier(live, parent.name())})
		}
	}
	return edits
}

// detach makes a table a copy that can stand beside the original: it gets no foreign keys, which would bind the live tables,
// and its checks get no names, which MySQL wants to be unique in a database.
func detach(create statement) (edits []edit) {
	definitions := create.definitions()
	for i, definition := range definitions {
		switch {
		case i == 0 || !definition.at(0).is("CONSTRAINT"):
		case definition.at(2).is("FOREIGN"):
			previous := definitions[i-1]
			comma := after(create.text, previous[len(previous)-1].to, ",") - 1
			edits = append(edits, edit{comma, definition[len(definition)-1].to, ""})
		case definition.at(2).is("CHECK"):
			edits = append(edits, edit{definition[0].from, definition[2].from, ""})
		}
	}
	return edits
}

// generalTablespace returns the shared tablespace of a MySQL table, which no dump creates, and the edit that takes the table out of it.
func generalTablespace(create statement) (removal edit, name string) {
	i := create.tokens.find(0, "TABLESPACE")
	name = create.tokens.at(i + 1).unquoted()
	if name == "" || name == "=" || strings.HasPrefix(name, "innodb_") {
		return edit{}, ""
	}
	return edit{create.tokens[i].from, create.tokens[i+1].to, "ENGINE=InnoDB"}, name
}

// unqualified takes the database off the names in an object's heading. MariaDB keeps a trigger as it was typed.
func unqualified(s statement) (edits []edit) {
	for _, p := range []path{s.name, s.table} {
		if len(p.names) > 1 {
			edits = append(edits, edit{p.from, p.to, identifier(p.name())})
		}
	}
	return edits
}

// disabled keeps an event from running.
func disabled(event statement) []edit {
	if t := event.tokens.at(event.tokens.find(event.name.next, "ENABLE", "DO")); t.is("ENABLE") {
		return []edit{{t.from, t.to, "DISABLE"}}
	}
	return nil
}

// asInvoker lets other views be made from a view although its definer has no rights yet.
func asInvoker(view statement) []edit {
	if i := view.tokens.find(0, "SECURITY", "VIEW"); view.tokens.at(i).is("SECURITY") {
		return []edit{{view.tokens[i+1].from, view.tokens[i+1].to, "INVOKER"}}
	}
	return nil
}

// use is a place where a view names a table, another view, a sequence or a function.
type use struct {
	path
	what     reference
	function bool
}

// usesOf lists what a view uses. It relies on the form in which the server prints a view: every name is quoted, and tables are joined with JOIN.
func usesOf(view statement, database string) (uses []use) {
	t, aliases := view.tokens, map[reference]reference{}
	for i := view.name.next; i < len(t); i++ {
		if !strings.HasPrefix(t[i].text, "`") {
			continue
		}
		p, before := t.path(i), i-1
		for t.at(before).is("(") {
			before--
		}
		function := t.at(p.next).is("(") && t.at(p.next).from == p.to
		if function || len(p.names) == 3 || t.at(before).is("from", "join", "straight_join") || t.at(before).is(sequenceFunctions...) {
			uses = append(uses, use{p, p.in(database), function})
			if alias := t.at(p.next); len(p.names) < 3 && strings.HasPrefix(alias.text, "`") {
				aliases[reference{p.in(database).database, alias.unquoted()}] = p.in(database)
			}
		}
		i = p.next - 1
	}
	// MySQL qualifies a column with its table's database also if the table has an alias.
	for i, u := range uses {
		if table, aliased := aliases[u.what]; aliased && len(u.names) == 3 {
			uses[i].what = table
		}
	}
	return uses
}

// movedTo points a use at another database.
func (u use) movedTo(database string) edit {
	names := u.names
	if len(names) > 1 {
		names = names[1:]
	}
	return edit{u.from, u.to, identifier(append([]string{database}, names...)...)}
}

func orReplace(view statement) []edit {
	return []edit{{view.tokens[0].to, view.tokens[0].to, " OR REPLACE"}}
}
