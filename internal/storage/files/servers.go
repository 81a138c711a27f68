package files

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/realpath"
)

// DatabaseFiles is a directory of a database, or one of Redis's single files.
type DatabaseFiles struct {
	// Engine is the database's name for a person. Blueprint names the built-in Blueprint for it, if there is one.
	Engine, Blueprint string
	Path              string
	// Related means that it has only a log or a tablespace of a database whose main directory is elsewhere.
	Related bool

	layout *layout
}

// clues collects, from the paths of a scan, what shows where the databases are.
type clues struct {
	// candidates are the directories that may be a database's, and Redis's single files.
	candidates map[string]bool
	// data and logs have the engines whose data, and whose write-ahead log, was seen.
	data, logs map[string]bool
	// tablespaces is how many of those PostgreSQL links to, less how many were seen.
	tablespaces int
}

func newClues() *clues {
	return &clues{candidates: map[string]bool{}, data: map[string]bool{}, logs: map[string]bool{}}
}

// dataFiles has the engine for a name in the data of each database that can keep its log on another volume.
var dataFiles = map[string]string{"pg_control": "PostgreSQL", "ibdata1": mysql, "WiredTiger.wt": "MongoDB"}

func (c *clues) note(file string) {
	dir, name := filepath.Split(file)
	if isRedisFile(file) {
		c.candidates[file] = true
	}
	for i := range layouts {
		if matchesAny(layouts[i].markers[:1], name) {
			c.candidates[filepath.Clean(dir)] = true
		}
	}
	c.notePiece(file)
}

// split reports whether only a piece of a database was seen, such as its data and not its write-ahead log.
func (c *clues) split() bool { return !maps.Equal(c.data, c.logs) || c.tablespaces != 0 }

// notePiece is the part of note that split depends on.
func (c *clues) notePiece(file string) {
	dir, name := filepath.Split(file)
	switch {
	case dataFiles[name] != "":
		c.data[dataFiles[name]] = true
	case name == "archive_status":
		c.logs["PostgreSQL"] = true
	case name == "ib_logfile0", name == "#innodb_redo":
		c.logs[mysql] = true
	case strings.HasPrefix(name, "WiredTigerLog."):
		c.logs["MongoDB"] = true
	case strings.HasSuffix(dir, "/pg_tblspc/"):
		c.tablespaces++
	case matchesAny([]string{tablespace}, name):
		c.tablespaces--
	}
}

// databases lists what the clues lead to, sorted by path. It leaves out what lies inside the directory of the same engine.
func (c *clues) databases() (found []DatabaseFiles) {
	r := recognizer{layouts: map[string]*layout{}}
	for _, candidate := range slices.Sorted(maps.Keys(c.candidates)) {
		db := DatabaseFiles{Engine: "Redis", Blueprint: redis, Path: candidate, layout: r.layoutOf(candidate)}
		switch {
		case db.layout != nil:
			db.Engine, db.Blueprint, db.Related = db.layout.engine, db.layout.blueprint, db.layout.related
		case !isRegular(candidate):
			continue
		}
		inside := func(outer DatabaseFiles) bool {
			return outer.Engine == db.Engine && realpath.Within(outer.Path, db.Path) && (db.Related || db.layout == nil)
		}
		if !slices.ContainsFunc(found, inside) {
			found = append(found, db)
		}
	}
	return found
}

// incomplete names the engines in use whose data was seen without their write-ahead log, or without a tablespace.
func (c *clues) incomplete(allInUse bool) (engines []string) {
	for _, db := range c.databases() {
		needsLog := db.layout != nil && db.layout.running != "" && (allInUse || db.inUse())
		lacks := !c.logs[db.Engine] || db.Engine == "PostgreSQL" && c.tablespaces > 0
		if needsLog && lacks && !slices.Contains(engines, db.Engine) {
			engines = append(engines, db.Engine)
		}
	}
	return engines
}

// inUse reports whether a server may be running on the files. Redis leaves no sign of that.
func (db DatabaseFiles) inUse() bool {
	if db.Blueprint == redis {
		return true
	}
	info, err := os.Lstat(filepath.Join(db.Path, db.layout.running))
	return db.layout.running != "" && err == nil && info.Size() > 0
}

// serverFiles returns the files of the one running server of an engine. It returns none if there are several, since a dump is of only one.
func serverFiles(all []DatabaseFiles, blueprint string) (own []DatabaseFiles) {
	all = slices.DeleteFunc(slices.Clone(all), func(db DatabaseFiles) bool { return db.Blueprint != blueprint })
	// A log or a tablespace may be that of a server which is not running.
	alone := !slices.ContainsFunc(all, func(db DatabaseFiles) bool { return !db.Related && !db.inUse() })
	homes := map[string]bool{}
	for _, db := range all {
		switch {
		case blueprint == redis:
			homes[filepath.Dir(db.Path)] = true
		case db.inUse():
			homes[db.Path] = true
		case !db.Related || !alone:
			continue
		}
		own = append(own, db)
	}
	if len(homes) != 1 {
		return nil
	}
	return own
}

// dataPatterns returns restic's patterns for what a dump stands in for, and reports whether the directory also has files that are not the server's.
func (db DatabaseFiles) dataPatterns() (patterns []string, extras bool) {
	top := globEscaper.Replace(db.Path)
	if db.layout == nil {
		return []string{top}, false
	}
	for _, pattern := range db.layout.data {
		patterns = append(patterns, path.Join(top, pattern))
	}
	known := slices.Concat(db.layout.data, db.layout.settings, db.layout.spared)
	reserved := reservedIn(db.Path)
	entries, _ := os.ReadDir(db.Path) // restic reports a directory that cannot be read
	for _, entry := range entries {
		switch {
		case matchesAny(known, entry.Name()) || slices.Contains(reserved, "/"+entry.Name()):
		case entry.IsDir() && db.Blueprint != "postgres" && holdsTables(filepath.Join(db.Path, entry.Name())):
			patterns = append(patterns, path.Join(top, globEscaper.Replace(entry.Name())))
		default:
			extras = true
		}
	}
	return patterns, extras
}

// holdsTables reports whether a directory is one of those that MySQL and MongoDB name after a database. It may be empty.
func holdsTables(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0 || slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return matchesAny([]string{"db.opt", "*.frm", "*.ibd", "*.sdi", "*.wt", "collection"}, entry.Name())
	})
}
