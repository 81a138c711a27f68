package files

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// layout describes the directory in which a database keeps its files.
type layout struct {
	engine string
	// blueprint is the built-in Blueprint for the engine, if there is one.
	blueprint string
	// markers are patterns, each of which matches a name in the directory.
	markers []string
	// spared are patterns for the files and directories in it that the database does not need.
	spared []string
}

var (
	mysqlSpared = []string{"*.err", "*slow*.log", "*error*.log", "*general*.log", "*.pid", "ibtmp1", "#innodb_temp"}
	walSegment  = strings.Repeat("[0-9A-F]", 24)
)

var layouts = []layout{
	{"PostgreSQL", "postgres", []string{"PG_VERSION", "global"}, []string{"log", "pg_log", "*.log", "logfile", "pg_stat_tmp", "postmaster.pid"}},
	// The write-ahead log and each tablespace may be on a volume of their own.
	{"PostgreSQL", "postgres", []string{"archive_status", walSegment}, nil},
	{"PostgreSQL", "postgres", []string{"PG_[0-9]*_20[0-9]*"}, nil},
	{"MySQL or MariaDB", "mysql", []string{"ibdata1"}, mysqlSpared},
	{"MySQL or MariaDB", "mysql", []string{"ib_logfile0"}, mysqlSpared},
	{"MySQL or MariaDB", "mysql", []string{"aria_log_control"}, mysqlSpared},
	{"MongoDB", "mongodb", []string{"WiredTiger.wt"}, []string{"diagnostic.data", "*.log"}},
	{"Redis", "redis", []string{"*.aof.manifest"}, nil},
	{"etcd", "", []string{"snap", "wal"}, nil},
	{"RocksDB or LevelDB", "", []string{"CURRENT", "MANIFEST-*"}, []string{"LOG", "LOG.old*"}},
	{"Lucene", "", []string{"segments_*"}, nil},
}

// database is one that has files in a source.
type database struct {
	engine, blueprint string
	// path is its directory or its main file.
	path string
	// companions means that SQLite's other files are named after that path.
	companions bool
}

// recognizer finds the database that a file belongs to.
type recognizer struct {
	root string
	// layouts has the layout of each directory that has been looked at, or nil.
	layouts map[string]*layout
}

// databasesOf returns the databases that some of the changes are in.
func databasesOf(root string, changes []change) (found []database) {
	r := recognizer{root: root, layouts: map[string]*layout{}}
	for _, c := range changes {
		db, belongs := r.byDirectory(c.entry)
		if !belongs && !c.dir {
			db, belongs = byFile(c.path)
		}
		if belongs && !slices.Contains(found, db) {
			found = append(found, db)
		}
	}
	return found
}

// byDirectory looks for a database's directory from the root of the source down to an entry.
func (r recognizer) byDirectory(e entry) (database, bool) {
	dir := r.root
	for name := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(e.path, r.root), "/")+"/", "/") {
		if found := r.layoutOf(dir); found != nil {
			return database{engine: found.engine, blueprint: found.blueprint, path: dir}, !matchesAny(found.spared, name)
		}
		dir = filepath.Join(dir, name)
		if dir == e.path && !e.dir {
			break
		}
	}
	return database{}, false
}

func (r recognizer) layoutOf(dir string) *layout {
	if found, known := r.layouts[dir]; known {
		return found
	}
	r.layouts[dir] = nil
	entries, _ := os.ReadDir(dir) // restic reports a directory that cannot be read
	absent := func(marker string) bool {
		return !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return matchesAny([]string{marker}, e.Name()) })
	}
	if i := slices.IndexFunc(layouts, func(l layout) bool { return !slices.ContainsFunc(l.markers, absent) }); i >= 0 {
		r.layouts[dir] = &layouts[i]
	}
	return r.layouts[dir]
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are valid
		return matched
	})
}

// byFile recognizes the databases that need no directory of their own.
func byFile(file string) (database, bool) {
	if name := filepath.Base(file); name == "dump.rdb" || strings.HasSuffix(name, ".aof") {
		return database{engine: "Redis", blueprint: "redis", path: file}, true
	}
	main := strings.TrimSuffix(strings.TrimSuffix(file, "-wal"), "-journal")
	// An encrypted file has no header that could be read, but its log has that name all the same.
	isSQLite := hasSQLiteHeader(main) || isRegular(main) && (isRegular(main+"-wal") || isRegular(main+"-journal"))
	return database{engine: "SQLite", path: main, companions: true}, isSQLite
}

func isRegular(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Mode().IsRegular()
}

func hasSQLiteHeader(file string) bool {
	const header = "SQLite format 3\x00"
	if !isRegular(file) {
		return false
	}
	opened, err := os.Open(file)
	if err != nil {
		return false
	}
	defer opened.Close()
	start, _ := io.ReadAll(io.LimitReader(opened, int64(len(header))))
	return string(start) == header
}

// logMarkers has, for each database that can keep its write-ahead log on another volume, a name in its data and the names that show its log.
var logMarkers = []struct {
	engine, data string
	log          []string
}{
	{"PostgreSQL", "pg_control", []string{"archive_status"}},
	{"MySQL or MariaDB", "ibdata1", []string{"ib_logfile0", "#innodb_redo"}},
	{"MongoDB", "WiredTiger.wt", []string{mongoLog}},
}

// mongoLog stands for each name that has it before a number.
const mongoLog = "WiredTigerLog."

// markersSeen notes which names of logMarkers a source has.
type markersSeen map[string]bool

func (seen markersSeen) note(file string) {
	name := filepath.Base(file)
	if strings.HasPrefix(name, mongoLog) {
		name = mongoLog
	}
	for _, markers := range logMarkers {
		if name == markers.data || slices.Contains(markers.log, name) {
			seen[name] = true
		}
	}
}

// withoutLog names the engines whose data the source has without their log.
func (seen markersSeen) withoutLog() (engines []string) {
	for _, markers := range logMarkers {
		if seen[markers.data] && !slices.ContainsFunc(markers.log, func(name string) bool { return seen[name] }) {
			engines = append(engines, markers.engine)
		}
	}
	return engines
}
