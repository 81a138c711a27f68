package postgres

// notesStream has the notes of each database, by its escaped name. Backups of the first format lack it.
const notesStream = "databases.json"

// notes are what a restore has to know about a dump, and cannot read from it.
type notes struct {
	// WithoutRows names the tables whose rows the dump lacks, as SCHEMA.TABLE.
	WithoutRows []string `json:"withoutRows,omitempty"`
	// Partial means that the dump also lacks some tables' definitions, on which other objects may depend.
	Partial bool `json:"partial,omitempty"`
	// Size is that of the tables and indexes in the source, by its statistics. Progress is measured against it.
	Size int64 `json:"size,omitempty"`
	// Monetary is the lc_monetary in which values of the type money are written, if there are any.
	Monetary string `json:"monetary,omitempty"`
	// FullCopies describes each table that is also stored with its generated columns, by its rowsKey.
	FullCopies map[string]fullCopy `json:"fullCopies,omitempty"`
}
