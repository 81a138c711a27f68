//go:build e2e && bench

package databases_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
)

const benchRounds = 3

// pipeline is how a peer backs a server up and restores it. The scripts run in an empty folder, with PORT and restic's variables set.
type pipeline struct{ name, backup, restore string }

// limit is a multiple of the first pipeline's time, plus seconds.
type limit struct{ times, plus float64 }

// contest is one workload, measured with Belay and with its peers.
type contest struct {
	name, flavor string
	// fill and empty are scripts, as those of a pipeline are. Each restore goes into an emptied server.
	// settle, if set, runs before each backup, so that no contestant pays for the server's work after another's restore.
	fill, empty, settle string
	peers               []pipeline
	backup, restore     limit
}

const (
	asPostgres    = "export PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=postgres; "
	emptyPostgres = asPostgres + `psql -qAtc "SELECT format('DROP DATABASE %I;', datname) FROM pg_database WHERE datname LIKE 'bench%'" | psql -q`
	asRoot        = " --no-defaults -h 127.0.0.1 -P $PORT -u root "
	redisClient   = "redis-cli -p $PORT "
	asMongoRoot   = ` --quiet --port $PORT --username root --password "$MONGO_INITDB_ROOT_PASSWORD" --authenticationDatabase admin `
)

var contests = []contest{{
	name: "PostgreSQL, 8 tables with 24 indexes in 1.2 GB", flavor: "postgresql", empty: emptyPostgres,
	settle: asPostgres + "vacuumdb -qz bench; psql -qc CHECKPOINT",
	fill: asPostgres + `createdb bench; for table in 1 2 3 4 5 6 7 8; do psql -q bench -c "
		CREATE TABLE t$table AS SELECT n id, (random() * 1e5)::int customer, now() - random() * interval '9 years' made, random() * 999 price,
			md5(random()::text) || repeat(' and so on', 6) note FROM generate_series(1, 800000) n;
		ALTER TABLE t$table ADD PRIMARY KEY (id); CREATE INDEX ON t$table (customer); CREATE INDEX ON t$table (made)"; done`,
	peers: []pipeline{
		{"pg_dump -Fd -j2 with restic", asPostgres + "pg_dump -Fd -Z0 -j2 -f dump bench; restic backup dump; rm -r dump",
			asPostgres + "restic restore latest --target .; pg_restore -j2 -C -d postgres dump; vacuumdb -qZ -j2 bench"},
		{"pg_dumpall with gzip", asPostgres + "pg_dumpall | gzip >all.gz", asPostgres + "gunzip <all.gz | psql -q"},
	},
	backup: limit{1.1, 1}, restore: limit{1.15, 2},
}, {
	name: "PostgreSQL, 40 small databases", flavor: "postgresql", empty: emptyPostgres,
	fill: asPostgres + `for n in $(seq 40); do createdb bench$n; psql -q bench$n -c "
		CREATE TABLE t AS SELECT n id, md5(n::text) note FROM generate_series(1, 1000) n; ALTER TABLE t ADD PRIMARY KEY (id)"; done`,
	peers:  []pipeline{{"pg_dumpall with restic", asPostgres + "pg_dumpall | restic backup --stdin", asPostgres + "restic dump latest stdin | psql -q"}},
	backup: limit{2, 2}, restore: limit{3, 2},
}, {
	name: "MariaDB, 4 tables of 400,000 rows", flavor: "mariadb-server", empty: "mariadb" + asRoot + "-e 'DROP DATABASE bench'",
	fill: "mariadb" + asRoot + "-e 'CREATE DATABASE bench'; for table in 1 2 3 4; do mariadb" + asRoot + `bench -e "
		CREATE TABLE t$table (id INT PRIMARY KEY, customer INT, price DOUBLE, note TEXT, KEY (customer))
		SELECT seq id, RAND() * 1e5 customer, RAND() * 999 price, CONCAT(MD5(RAND()), REPEAT(' and so on', 6)) note FROM seq_1_to_400000"; done`,
	peers: []pipeline{{"mariadb-dump with restic", "mariadb-dump" + asRoot + "--single-transaction --net-buffer-length 500000 --databases bench | restic backup --stdin",
		"restic dump latest stdin | mariadb" + asRoot}},
	backup: limit{1.1, 2}, restore: limit{1.15, 2},
}, {
	name: "Redis, a million keys", flavor: "redis", empty: redisClient + "FLUSHALL",
	fill: redisClient + `EVAL 'for n = 1, 1e6 do redis.call("SET", "key:" .. n, redis.sha1hex(n) .. redis.sha1hex(-n)) end' 0`,
	// Redis's own way back is to start a server on the file, which a running one cannot do.
	peers: []pipeline{{"redis-cli --rdb with restic", redisClient + "--rdb dump.rdb; restic backup dump.rdb; rm dump.rdb",
		`restic restore latest --target .; redis-server --port 0 --unixsocket socket --save '' &
		until [ "$(env -u REDISCLI_AUTH redis-cli -s socket PING)" = PONG ]; do sleep 0.02; done; env -u REDISCLI_AUTH redis-cli -s socket SHUTDOWN; wait`}},
	backup: limit{1.1, 2}, restore: limit{1.15, 2},
}, {
	// With no shell to drop a database, each collection is emptied by an import of nothing.
	name: "MongoDB, 4 collections of 250,000 documents", flavor: "mongodb-8", empty: "for c in 1 2 3 4; do mongoimport" + asMongoRoot + "-d bench -c c$c --drop </dev/null; done",
	fill: `for c in 1 2 3 4; do awk -v c=$c 'BEGIN { srand(c); for (n = 0; n < 250000; n++) printf "{\"customer\": %d, \"price\": %f, \"note\": \"%x%x and so on and so on and so on\"}\n",
		rand() * 1e5, rand() * 999, rand() * 2e9, rand() * 2e9 }' | mongoimport` + asMongoRoot + "-d bench -c c$c; done",
	peers:  []pipeline{{"mongodump with restic", "mongodump" + asMongoRoot + "-d bench --archive | restic backup --stdin", "restic dump latest stdin | mongorestore" + asMongoRoot + "--archive"}},
	backup: limit{1.1, 2}, restore: limit{1.15, 2},
}}

// TestFigures measures the figures of docs/performance.md. A miss is reported, and fails nothing.
func TestFigures(t *testing.T) {
	for _, c := range contests {
		t.Run(c.name, func(t *testing.T) {
			f := flavors[slices.IndexFunc(flavors, func(f flavor) bool { return f.name == c.flavor })]
			u := f.user(t)
			c.measure(u, f.start(t, f).base())
		})
	}
}

func (c contest) measure(u user, s *server) {
	script := func(text string) {
		u.With("PORT="+s.port, "RESTIC_REPOSITORY="+u.Path(repo)).Start("bash", "-ec", "set -o pipefail; PATH='"+u.Bin+"':$PATH; cd work; "+text).End().OK()
	}
	backups, restores := map[string][]float64{}, map[string][]float64{}
	round := func(name string, backup, restore func()) {
		for _, folder := range []string{repo, "work"} {
			testkit.Must(u.T, os.RemoveAll(u.Path(folder)))
		}
		u.Write("work/.keep", "")
		testkit.Must(u.T, os.CopyFS(u.Path(repo), os.DirFS(u.Path("blank"))))
		if c.settle != "" {
			script(c.settle)
		}
		backups[name] = append(backups[name], seconds(u, backup))
		script(c.empty)
		restores[name] = append(restores[name], seconds(u, restore))
	}
	// The key is one that restic has made, which takes as long to derive as a user's.
	u.Restic("blank", "init").OK()
	u.Write("work/.keep", "")
	script(c.fill)
	for range benchRounds {
		round("Belay", func() { u.backup(s).OK() }, func() { u.restore(s).OK() })
		for _, peer := range c.peers {
			round(peer.name, func() { script(peer.backup) }, func() { script(peer.restore) })
		}
	}
	c.report("backup", backups, c.backup)
	c.report("restore", restores, c.restore)
}

// seconds times a command. Belay's time includes starting its daemon.
func seconds(u user, run func()) float64 {
	u.KillDaemon()
	syscall.Sync()
	start := time.Now()
	run()
	return time.Since(start).Seconds()
}

func (c contest) report(what string, rounds map[string][]float64, allowed limit) {
	var peers []string
	for _, peer := range c.peers {
		peers = append(peers, fmt.Sprintf("%s %.1f s", peer.name, testkit.Median(rounds[peer.name])))
	}
	own, most := testkit.Median(rounds["Belay"]), allowed.times*testkit.Median(rounds[c.peers[0].name])+allowed.plus
	testkit.Report(own <= most, "%s: %s in %.1f s, against %s; the limit is %.1f s", c.name, what, own, strings.Join(peers, " and "), most)
}
