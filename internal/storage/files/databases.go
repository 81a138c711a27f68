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
	// related means that the directory has only a log or a tablespace of a database whose main directory is elsewhere.
	related bool
	// running names a file that is missing or empty once the server has shut down.
	running string
	// data are patterns for what a dump stands in for, and settings for the rest of what a new server creates and has to keep.
	data, settings []string
}

var (
	mysqlSpared = []string{"*.err", "*slow*.log", "*error*.log", "*general*.log", "*.pid", "ibtmp1", "#innodb_temp"}
	mysqlData   = strings.Fields(`ib_* ibdata* ibtmp* #* undo* aria_log* *.[0-9][0-9][0-9][0-9][0-9][0-9] *.idx *.index *.info *.state *.pid *.ibd
		*.sock *.sock.lock auto.cnf tc.log ddl_recovery* *upgrade_info *upgrade_history grastate.dat gvwstate.dat galera.cache .rocksdb`)
	postgresData = strings.Fields(`base global PG_VERSION postmaster.* current_logfiles backup_label* tablespace_map* *.signal recovery.conf
		pg_commit_ts pg_dynshmem pg_logical pg_multixact pg_notify pg_replslot pg_serial pg_snapshots pg_stat pg_stat_tmp pg_subtrans pg_tblspc
		pg_twophase pg_wal pg_xact pg_xlog pg_clog`)
	mongoData  = strings.Fields(`*.wt WiredTiger* journal diagnostic.data mongod.lock storage.bson _tmp`)
	walSegment = strings.Repeat("[0-9A-F]", 24)
)

const tablespace = "PG_[0-9]*_20[0-9]*"

var layouts = []layout{
	{
		engine: "PostgreSQL", blueprint: "postgres", markers: []string{"PG_VERSION", "global"}, running: "postmaster.pid",
		spared: []string{"log", "pg_log", "*.log", "logfile", "pg_stat_tmp", "postmaster.pid"}, data: postgresData,
	},
	{
		engine: "PostgreSQL", blueprint: "postgres", markers: []string{"archive_status", walSegment}, related: true,
		data: []string{"[0-9A-F][0-9A-F][0-9A-F][0-9A-F][0-9A-F][0-9A-F][0-9A-F][0-9A-F]*", "archive_status", "summaries", "xlogtemp.*"},
	},
	{engine: "PostgreSQL", blueprint: "postgres", markers: []string{tablespace}, related: true, data: []string{tablespace}},
	{
		engine: mysql, blueprint: "mysql", markers: []string{"ibdata1"}, running: "ibtmp1",
		spared: mysqlSpared, data: mysqlData, settings: []string{"*.cnf", "*.pem"},
	},
	{engine: mysql, blueprint: "mysql", markers: []string{"ib_logfile0"}, related: true, spared: mysqlSpared, data: mysqlData},
	{engine: mysql, blueprint: "mysql", markers: []string{"#innodb_redo"}, related: true, spared: mysqlSpared, data: mysqlData},
	{engine: mysql, blueprint: "mysql", markers: []string{"aria_log_control"}, related: true, spared: mysqlSpared, data: mysqlData},
	{
		engine: "MongoDB", blueprint: "mongodb", markers: []string{"WiredTiger.wt"}, running: "mongod.lock",
		spared: []string{"diagnostic.data", "*.log"}, data: mongoData, settings: []string{".mongodb"},
	},
	{engine: "Redis", blueprint: redis, markers: []string{"*.aof.manifest"}, data: []string{"*"}},
	{engine: "etcd", markers: []string{"snap", "wal"}},
	{engine: "RocksDB or LevelDB", markers: []string{"CURRENT", "MANIFEST-*"}, spared: []string{"LOG", "LOG.old*"}},
	{engine: "Lucene", markers: []string{"segments_*"}},
}

const (
	mysql = "MySQL or MariaDB"
	redis = "redis"
)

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
	if isRedisFile(file) {
		return database{engine: "Redis", blueprint: redis, path: file}, true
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

func isRedisFile(file string) bool {
	return filepath.Base(file) == "dump.rdb" || strings.HasSuffix(file, ".aof")
}

func hasSQLiteHeader(file string) bool { return startsWith(file, "SQLite format 3\x00") }

// startsWith reports whether a regular file begins with some bytes.
func startsWith(file, header string) bool {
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
