package mysql

import (
	"slices"
	"sync"

	"belay.dev/belay/internal/agent/database"
)

const (
	accountsStream = "accounts.sql"
	contentsStream = "contents.json"
	dumpSuffix     = ".sql"
)

// contents is what a restore has to know about the dumps before it reads them. Backups of the first format lack it.
type contents struct {
	// LongestStatement is in bytes.
	LongestStatement int `json:"longestStatement"`
	// Gaps has the databases whose dump lacks something, by their escaped names.
	Gaps map[string]gaps `json:"gaps,omitempty"`

	mu sync.Mutex
}

// gaps is what a database's dump lacks. A restore must not mistake those objects for ones that were created after the backup.
type gaps struct {
	// Tables are the tables and views that were excluded or could not be read.
	Tables []string `json:"tables,omitempty"`
	// Kinds are those of which the account could not see or read every object.
	Kinds []kind `json:"kinds,omitempty"`
}

func (g gaps) lacks(what kind) bool { return slices.Contains(g.Kinds, what) }

func (g gaps) none() bool { return len(g.Tables)+len(g.Kinds) == 0 }

func (c *contents) add(name string, lacking gaps, longest int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.LongestStatement = max(c.LongestStatement, longest)
	if !lacking.none() {
		c.Gaps[database.Escape(name)] = lacking
	}
}
