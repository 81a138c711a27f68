//go:build e2e

package databases_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/agent/database/datadir"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// eachDataDir runs a test with each flavor. With -short, only the machine's own are tested.
func eachDataDir(t *testing.T, flavors []flavor, test func(t *testing.T, f flavor)) {
	t.Parallel()
	for _, f := range flavors {
		t.Run(f.name, func(t *testing.T) {
			if f.tools != "" {
				testkit.Slow(t)
			}
			test(t, f)
		})
	}
}

// freeze stops the server's processes, and returns the function that lets them go on.
func (s *server) freeze() (thaw func()) {
	pids := []int{s.pid}
	for i := 0; i < len(pids); i++ {
		_ = syscall.Kill(pids[i], syscall.SIGSTOP) // a session may have ended
		testkit.Eventually(s.t, "the process has stopped", func() bool {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pids[i]))
			for _, thread := range threads {
				if _, state, _ := strings.Cut(testkit.Read(thread), ") "); state != "" && state[0] != 'T' && state[0] != 'Z' {
					return false
				}
			}
			return true
		})
		for child := range strings.FieldsSeq(testkit.Read(fmt.Sprintf("/proc/%d/task/%[1]d/children", pids[i]))) {
			pid, _ := strconv.Atoi(child)
			pids = append(pids, pid)
		}
	}
	return func() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
}

// snapshot copies the server's folder as a storage snapshot would.
func (s *server) snapshot() string {
	defer s.freeze()()
	return cloneDir(s.t, s.dir)
}

// cloneDir copies a folder to a place that only this user may enter.
func cloneDir(t *testing.T, from string) string {
	to := t.TempDir()
	testkit.Must(t, os.Chmod(to, 0o700))
	output(t, exec.Command("cp", "-a", from, to+"/copy"))
	return to + "/copy"
}

func (f flavor) checkDataDir(t *testing.T, path string, related ...string) error {
	search := os.Getenv("PATH")
	if f.tools != "" {
		search = f.bin() + ":" + search
	}
	err := datadir.Check(t.Context(), datadir.Copy{Engine: f.blueprint, Path: path, Related: related},
		datadir.Settings{Scratch: t.TempDir(), Env: map[string]string{"PATH": search}, Log: t.Output()})
	t.Log(err)
	return err
}

func wantCannotOpen(t *testing.T, err error, names ...string) {
	t.Helper()
	if !errors.Is(err, datadir.ErrCannotOpen) || errs.Is(err, errs.CommandFailed) {
		t.Fatalf("got %v, want ErrCannotOpen", err)
	}
	testkit.Names(t, err.Error(), names...)
}

func overwrite(t *testing.T, path string, offset int64, size int) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	testkit.Must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte(testkit.Noise(1, size)), offset)
	testkit.Must(t, err)
}

func removeMatches(t *testing.T, pattern string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		testkit.Must(t, os.RemoveAll(path))
	}
}

// fileStates changes if anything in a folder is written, or gets another owner or mode.
func fileStates(t *testing.T, dir string) string {
	return output(t, exec.Command("find", dir, "-printf", `%p %s %C@\n`))
}

func TestDataDirOfPostgres(t *testing.T) {
	eachDataDir(t, []flavor{postgresOfMachine, postgres18}, func(t *testing.T, f flavor) {
		p := startPostgresOf(t, f, "wal_level=logical", "max_prepared_transactions=2")
		p.sql("postgres", postgresItems+`CREATE INDEX by_id ON items (id); CREATE TABLE orders (id serial PRIMARY KEY); CREATE DATABASE :"odd";
			SELECT pg_create_logical_replication_slot('cdc', 'pgoutput'); ALTER SYSTEM SET shared_preload_libraries = absent;
			VACUUM items; CHECKPOINT; BEGIN; INSERT INTO orders DEFAULT VALUES; PREPARE TRANSACTION 'open'`)
		stop := keepBusy(t, func() *exec.Cmd { return p.client("postgres") }, strings.Repeat("INSERT INTO orders DEFAULT VALUES;\n", 500))
		testkit.Eventually(t, "there are orders", func() bool { return p.sql("postgres", "SELECT count(*) > 100 FROM orders") == "t" })
		saved := p.snapshot() + "/data"
		stop()

		data := cloneDir(t, saved)
		testkit.Write(t, data+"/standby.signal", "")
		testkit.Must(t, f.checkDataDir(t, data))

		data = cloneDir(t, saved)
		overwrite(t, data+"/"+p.sql("postgres", "SELECT pg_relation_filepath('by_id')"), 3*8192, 8192)
		testkit.Because(t, f.checkDataDir(t, data), errs.CommandFailed, data, `"postgres"`, "by_id", "serverArgs")

		data = cloneDir(t, saved)
		overwrite(t, data+"/"+p.sql("postgres", "SELECT pg_relation_filepath('items')"), 3*8192+24, 400)
		testkit.Because(t, f.checkDataDir(t, data), errs.CommandFailed, data, "public.items")

		removeMatches(t, saved+"/pg_wal/0*")
		testkit.Because(t, f.checkDataDir(t, saved), errs.CommandFailed, saved, "checkpoint")
	})
}

func TestDataDirOfPostgresLeavesTheLiveFilesAlone(t *testing.T) {
	eachDataDir(t, []flavor{postgresOfMachine, postgres18}, func(t *testing.T, f flavor) {
		p := startPostgresOf(t, f)
		p.stop()
		testkit.Must(t, os.Rename(p.dir+"/data/pg_wal", p.dir+"/wal"))
		testkit.Must(t, os.Symlink(p.dir+"/wal", p.dir+"/data/pg_wal"))
		output(t, p.command("mkdir", "space"))
		p.start()
		p.sql("postgres", "CREATE TABLESPACE space LOCATION '"+p.dir+"/space'; SET default_tablespace = space;"+postgresItems)
		early := p.snapshot()
		p.sql("postgres", "CHECKPOINT; UPDATE items SET price = 1")
		saved := p.snapshot()
		defer p.freeze()()
		live := fileStates(t, p.dir)

		wantCannotOpen(t, f.checkDataDir(t, early+"/data", early+"/wal", early+"/space"), p.dir+"/space", "checkpoint")
		wantCannotOpen(t, f.checkDataDir(t, saved+"/data", saved+"/wal"), p.dir+"/space")
		wantCannotOpen(t, f.checkDataDir(t, saved+"/data", saved+"/space"), p.dir+"/wal")
		testkit.Must(t, f.checkDataDir(t, saved+"/data", cloneDir(t, saved+"/space"), cloneDir(t, saved+"/wal")))
		equal(t, fileStates(t, p.dir), live)
	})
}

func TestDataDirOfMySQL(t *testing.T) {
	eachDataDir(t, []flavor{mysqlMariaDB, mysqlNine}, func(t *testing.T, f flavor) {
		outside := newServer(t).dir
		m := mysqlStart(t, f, "--log-bin=binlog", "--server-id=1", "--loose-innodb-directories="+outside)
		m.sql(`CREATE DATABASE shop; USE shop; CREATE TABLE orders (id SERIAL); CREATE TABLE notes (n INT) ENGINE MyISAM; INSERT INTO notes VALUES (1);
			CREATE TABLE items (id SERIAL, note TEXT); INSERT INTO items (note) VALUES (REPEAT('x', 1000));` +
			strings.Repeat("INSERT INTO items (note) SELECT note FROM items;", 9) +
			"SET GLOBAL innodb_flush_log_at_trx_commit = 2")
		// Recovery would write the pages of items again if they were newer than the last checkpoint.
		m.sql(m.either("SET GLOBAL innodb_log_checkpoint_now = ON", "FLUSH TABLES shop.items FOR EXPORT"))
		testkit.Eventually(t, "there is a checkpoint", func() bool {
			return m.maria ||
				m.rows("SHOW STATUS LIKE 'Innodb_redo_log_checkpoint_lsn'")[0][1] == m.rows("SHOW STATUS LIKE 'Innodb_redo_log_current_lsn'")[0][1]
		})
		stop := keepBusy(t, m.client, strings.Repeat("INSERT INTO shop.orders VALUES ();\n", 500))
		testkit.Eventually(t, "there are orders", func() bool { return m.sql("SELECT COUNT(*) > 100 FROM shop.orders") == "1" })
		saved := m.snapshot() + "/data"
		stop()
		log := m.either("/ib_logfile0", "/#innodb_redo")

		data, redo := cloneDir(t, saved), t.TempDir()
		testkit.Must(t, os.Rename(data+log, redo+log))
		testkit.Must(t, os.Symlink(m.dir+"/socket", data+"/mysql.sock"))
		testkit.Must(t, f.checkDataDir(t, data, redo))

		data = cloneDir(t, saved)
		overwrite(t, data+"/shop/items.ibd", 6*16384, 4*16384)
		testkit.Because(t, f.checkDataDir(t, data), errs.CommandFailed, data)

		removeMatches(t, saved+log)
		testkit.Because(t, f.checkDataDir(t, saved), errs.CommandFailed, saved, m.either("ib_logfile0", "redo"))

		m.sql("CREATE TABLE shop.far (id SERIAL) DATA DIRECTORY '" + outside + "'")
		wantCannotOpen(t, f.checkDataDir(t, m.snapshot()+"/data"), outside+"/shop/far.ibd")
	})
}

func TestDataDirOfMariaDBInTheMiddleOfACommit(t *testing.T) {
	t.Parallel()
	m := mysqlStart(t, mysqlMariaDB, "--log-bin=binlog", "--server-id=1")
	m.sql(`CREATE DATABASE shop; CREATE TABLE shop.orders (id SERIAL);
		SET GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL binlog_commit_wait_count = 2, GLOBAL binlog_commit_wait_usec = 600000000`)
	go func() { _, _ = m.db.Exec("INSERT INTO shop.orders VALUES ()") }() // it waits for a second commit until the server ends
	testkit.Eventually(t, "the transaction is prepared", func() bool { return strings.Contains(m.sql("SHOW ENGINE INNODB STATUS"), "(PREPARED)") })
	m.sql("FLUSH LOCAL ENGINE LOGS")
	testkit.Must(t, mysqlMariaDB.checkDataDir(t, m.snapshot()+"/data"))
	m.stop()
}

func TestDataDirOfMariaDBThatNeedsASetting(t *testing.T) {
	t.Parallel()
	const setting = "--innodb-page-size=32k"
	m := mysqlStart(t, mysqlMariaDB, setting)
	m.sql("CREATE DATABASE shop; CREATE TABLE shop.orders (id SERIAL)")
	m.stop()
	err := mysqlMariaDB.checkDataDir(t, cloneDir(t, m.dir+"/data"))
	testkit.Because(t, err, errs.CommandFailed, "--option serverArgs=")

	cured := datadir.Settings{Scratch: t.TempDir(), Env: map[string]string{"PATH": os.Getenv("PATH")}, Log: t.Output(), ServerArgs: setting}
	testkit.Must(t, datadir.Check(t.Context(), datadir.Copy{Engine: mysqlMariaDB.blueprint, Path: cloneDir(t, m.dir+"/data")}, cured))
}

func TestDataDirOfMongoDB(t *testing.T) {
	eachDataDir(t, []flavor{mongoAlone, mongoSet}, func(t *testing.T, f flavor) {
		start := map[string]func(*testing.T, flavor, ...string) *mongoServer{mongoAlone.name: startMongo, mongoSet.name: startMongoSet}[f.name]
		m := start(t, f, "--directoryperdb")
		for i := range 20 {
			m.do("shop", mongoDoc("insert", "items", "documents", []any{mongoDoc("note", []byte(testkit.Noise(byte(i), 10000)))}))
		}
		m.do("shop", `{"create": "readings", "timeseries": {"timeField": "at"}}`)
		m.do("admin", `{"fsync": 1}`)
		written := make(chan error)
		go func() {
			defer close(written)
			for range 200 {
				_, err := m.try("busy", `{"insert": "orders", "documents": [{}], "writeConcern": {"j": true}}`)
				select {
				case written <- err:
				default:
				}
			}
		}()
		testkit.Must(t, <-written)
		saved := m.snapshot()
		for range written {
			continue
		}
		testkit.Must(t, f.checkDataDir(t, cloneDir(t, saved)))

		data := cloneDir(t, saved)
		files, _ := filepath.Glob(data + "/shop/collection-*.wt")
		for _, file := range files {
			overwrite(t, file, 8192, 40000)
		}
		testkit.Because(t, f.checkDataDir(t, data), errs.CommandFailed, data)

		removeMatches(t, saved+"/journal")
		testkit.Must(t, os.Symlink(m.dir+"/journal", saved+"/journal"))
		wantCannotOpen(t, f.checkDataDir(t, saved), m.dir+"/journal")
	})
}

func TestDataDirOfRedis(t *testing.T) {
	eachDataDir(t, redisFlavors, func(t *testing.T, f flavor) {
		r := startRedisOf(t, f, "--appendonly", "yes", "--auto-aof-rewrite-percentage", "0").redis
		r.fill("3")
		r.do("SAVE")
		stop := keepBusy(t, func() *exec.Cmd { return r.client() }, strings.Repeat("INCR counter\n", 500))
		testkit.Eventually(t, "there is a counter", func() bool { return r.do("EXISTS", "counter") == "1" })
		saved := r.snapshot()
		stop()
		const tail = "/appendonlydir/appendonly.aof.1.incr.aof"
		commands := testkit.Read(saved + tail)
		testkit.Write(t, saved+tail, commands+"*2\r\n$4\r\nIN")
		testkit.Write(t, saved+"/single.aof", commands)

		for path, file := range map[string]string{"/dump.rdb": "/dump.rdb", "/appendonlydir": tail, "/single.aof": "/single.aof"} {
			testkit.Must(t, f.checkDataDir(t, cloneDir(t, saved)+path))
			data := cloneDir(t, saved)
			overwrite(t, data+file, 5000, 500)
			testkit.Because(t, f.checkDataDir(t, data+path), errs.CommandFailed, data+path)
		}
		testkit.Must(t, os.Symlink(r.dir+"/dump.rdb", saved+"/link.rdb"))
		wantCannotOpen(t, f.checkDataDir(t, saved+"/link.rdb"), r.dir+"/dump.rdb")
	})
}

func TestDataDirWithoutItsServer(t *testing.T) {
	t.Parallel()
	for engine, c := range map[string]struct{ file, name string }{
		"postgres": {"PG_VERSION", "PostgreSQL 99"},
		"mysql":    {"mysql.ibd", "MySQL"},
		"mongodb":  {"WiredTiger", "mongod"},
		"redis":    {"appendonly.aof.manifest", "redis-server"},
	} {
		data := t.TempDir()
		testkit.Write(t, filepath.Join(data, c.file), "99\n")
		err := datadir.Check(t.Context(), datadir.Copy{Engine: engine, Path: data},
			datadir.Settings{Scratch: t.TempDir(), Env: map[string]string{"PATH": data}})
		wantCannotOpen(t, err, data, c.name, "image=")
	}
}
