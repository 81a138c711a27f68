package archive

import (
	"slices"
	"strings"
)

// Section is a stage of a restore.
type Section int

// The sections, with pg_dump's numbers. Grants count as PostData, since pg_restore applies them last.
const (
	PreData Section = iota + 2
	Data
	PostData
)

// Entry is one object of a dump. Its strings are in the database's encoding.
type Entry struct {
	ID int
	// Kind is such as TABLE, TABLE DATA or FK CONSTRAINT.
	Kind, Schema, Name string
	Owner, Tablespace  string
	Section            Section
	// SQL creates it, and Copy is the COPY statement of a table's data.
	SQL, Copy string
	// Needs has the IDs of the entries that it depends on.
	Needs   []int
	HasData bool
	// Rows is set by Reader.Scan.
	Rows int64

	offsetField, offset int64
}

// Is reports whether the entry is of one of the kinds.
func (e *Entry) Is(kinds ...string) bool { return slices.Contains(kinds, e.Kind) }

// IsGrant reports whether the entry sets privileges.
func (e *Entry) IsGrant() bool { return e.Is("ACL", "DEFAULT ACL") }

// OfDatabase reports whether the entry describes the database itself, and nothing in it.
func (e *Entry) OfDatabase() bool {
	return e.Is("DATABASE", "DATABASE PROPERTIES") || e.Is("ACL", "COMMENT", "SECURITY LABEL") && strings.HasPrefix(e.Name, "DATABASE ")
}

// Entries are in the order in which they can be restored.
type Entries []*Entry

// Split returns the entries that match, and the others.
func (all Entries) Split(matches func(*Entry) bool) (matching, others Entries) {
	for _, entry := range all {
		if matches(entry) {
			matching = append(matching, entry)
		} else {
			others = append(others, entry)
		}
	}
	return matching, others
}

// SplitWithDependents is Split, where an entry also matches if it depends on one that does.
func (all Entries) SplitWithDependents(matches func(*Entry) bool) (matching, others Entries) {
	taken := map[int]bool{}
	return all.Split(func(e *Entry) bool {
		taken[e.ID] = matches(e) || slices.ContainsFunc(e.Needs, func(id int) bool { return taken[id] })
		return taken[e.ID]
	})
}

// OfKind returns the entries of some kinds.
func (all Entries) OfKind(kinds ...string) Entries {
	matching, _ := all.Split(func(e *Entry) bool { return e.Is(kinds...) })
	return matching
}

// Find returns an entry, or nil.
func (all Entries) Find(kind, schema, name string) *Entry {
	for _, entry := range all {
		if entry.Kind == kind && entry.Schema == schema && entry.Name == name {
			return entry
		}
	}
	return nil
}

// Contents leaves out what describes the database itself, or the session that loads it.
func (all Entries) Contents() Entries {
	_, contents := all.Split(func(e *Entry) bool { return e.OfDatabase() || e.Is("ENCODING", "STDSTRINGS", "SEARCHPATH") })
	return contents
}

// HaveData reports whether restoring the entries takes more of the dump than its table of contents.
func (all Entries) HaveData() bool {
	return slices.ContainsFunc(all, func(e *Entry) bool { return e.HasData })
}
