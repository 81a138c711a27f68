package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDatabasesAreRecognizedByTheirFiles(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, name := range strings.Fields(`pg/18/PG_VERSION pg/18/global/pg_control pg/18/base/1/PG_VERSION pg/18/log/a.csv
		wal/archive_status/a wal/000000010000000000000001 space/PG_18_202506291/5/16384
		my/ibdata1 my/shop/t.ibd my/host.err mongo/WiredTiger.wt mongo/journal/WiredTigerLog.1 mongo/diagnostic.data/metrics
		redis/dump.rdb redis/appendonlydir/a.aof.manifest redis/appendonlydir/a.1.base.rdb redis/redis.log
		etcd/member/snap/db etcd/member/wal/0.wal rocks/CURRENT rocks/MANIFEST-1 rocks/3.log rocks/LOG index/segments_2 index/_0.cfs
		app/places.sqlite app/places.sqlite-shm app/secret app/secret-wal app/notes-journal app/text.db docs/PG_VERSION`) {
		file := filepath.Join(root, name)
		content := map[bool]string{true: "SQLite format 3\x00"}[strings.HasSuffix(name, ".sqlite")]
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// A name that ends in a slash is a directory from which something was deleted.
	for changed, want := range map[string]string{
		"pg/18/base/1/PG_VERSION": "PostgreSQL pg/18", "pg/18/": "PostgreSQL pg/18", "pg/18/base/": "PostgreSQL pg/18", "pg/18/log/a.csv": "", "pg/": "",
		"wal/000000010000000000000001": "PostgreSQL wal", "space/PG_18_202506291/5/16384": "PostgreSQL space", "docs/PG_VERSION": "",
		"my/shop/t.ibd": "MySQL or MariaDB my", "my/host.err": "",
		"mongo/journal/WiredTigerLog.1": "MongoDB mongo", "mongo/diagnostic.data/metrics": "",
		"redis/dump.rdb": "Redis redis/dump.rdb", "redis/appendonlydir/a.1.base.rdb": "Redis redis/appendonlydir", "redis/redis.log": "",
		"etcd/member/wal/0.wal": "etcd etcd/member", "rocks/3.log": "RocksDB or LevelDB rocks", "rocks/LOG": "", "index/_0.cfs": "Lucene index",
		"app/places.sqlite": "SQLite app/places.sqlite", "app/places.sqlite-wal": "SQLite app/places.sqlite", "app/places.sqlite-shm": "",
		"app/secret": "SQLite app/secret", "app/notes-journal": "", "app/text.db": "", "app/": "", "/": "",
	} {
		got := ""
		for _, db := range databasesOf(root, []change{{entry: entry{path: filepath.Join(root, changed), dir: strings.HasSuffix(changed, "/")}}}) {
			got += db.engine + " " + strings.TrimPrefix(db.path, root+"/")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", changed, got, want)
		}
	}
}
