package redis

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/redis/rdb"
	"belay.dev/belay/internal/testkit"
)

func TestSnapshotEndsOnlyWhereTheServerSays(t *testing.T) {
	mark := strings.Repeat("0123456789", 4)
	data := "data" + mark[:markSize-1] + "more"
	read := func(in io.Reader) (string, error) {
		snapshot, err := readSnapshot(bufio.NewReader(iotest.OneByteReader(in)))
		if err != nil {
			return "", err
		}
		got, err := io.ReadAll(snapshot)
		return string(got), err
	}
	for _, whole := range []string{"\n\n$EOF:" + mark + "\r\n" + data + mark, "\n$47\r\n" + data} {
		// The connection stays open, so nothing may be read past the end.
		got, err := read(io.MultiReader(strings.NewReader(whole), iotest.ErrReader(errors.New("this would block"))))
		testkit.Must(t, err)
		testkit.Equal(t, got, data)
		for size := range len(whole) {
			if _, err := read(strings.NewReader(whole[:size])); !errors.Is(err, errCutOff) {
				t.Errorf("%q: %v", whole[:size], err)
			}
		}
	}
}

func TestKeyspaceAndClients(t *testing.T) {
	about, err := parseInfo("# Keyspace\r\ndb0:keys=5,expires=2,avg_ttl=9\r\ndb12:keys=1,expires=0,subexpiry=1\r\ndb0_distrib_strings_sizes:2=1\r\n", nil)
	testkit.Must(t, err)
	counts := about.keyspace()
	if len(counts) != 2 || counts[0] != (keyCount{5, 3}) || counts[12] != (keyCount{1, 1}) {
		t.Error(counts)
	}
	testkit.Equal(t, parseClients("id=3 fd=8 name= age=1 flags=b db=15 sub=0\nid=4 fd=9 name=belay age=0 db=14 sub=0\nid=5 fd=7 name=db=1 age=0 db=2 sub=0\n"), map[int]bool{15: true, 2: true})
}

func TestMemoryCeiling(t *testing.T) {
	for name, c := range map[string]struct {
		maxmemory, pid, peak string
		inPod                bool
		want                 int64
	}{
		"maxmemory holds anywhere":      {"5000", "1", "9000", true, 5000},
		"half of a machine":             {"0", "4321", "0", false, 4_000_000_000},
		"a pod has a limit of its own":  {"0", "4321", "0", true, 1000 + blindRoom},
		"and so may another container":  {"0", "1", "0", false, 1000 + blindRoom},
		"what it has had, it can again": {"0", "1", "900000000", true, 900_000_000},
	} {
		about := info{"maxmemory": c.maxmemory, "process_id": c.pid, "used_memory": "1000", "used_memory_peak": c.peak, "total_system_memory": "8000000000"}
		if got := memoryCeiling(about, c.inPod); got != c.want {
			t.Errorf("%s: %d", name, got)
		}
	}
}

func TestContentsOfOneDatabase(t *testing.T) {
	all := &contents{databases: map[int]*databaseContents{}}
	all.add(&rdb.Key{Name: []byte("large")}, rdb.Size{Payload: largeValue, Weight: 600})
	for _, key := range []rdb.Key{{}, {Expiry: 1}, {ExpiringFields: true}, {Name: []byte(marker), Expiry: 1}} {
		key.Database = 3
		all.add(&key, rdb.Size{Payload: 50, Weight: 100})
	}
	one := all.only(func(number int) bool { return number == 3 })
	testkit.Equal(t, []int64{one.databases[3].lasting, one.databases[3].fading, one.largest, all.databases[0].large["large"]}, []int64{1, 1, 50, largeValue})
	testkit.Equal(t, []int64{estimateMemory(all, one, 5000), estimateMemory(all, one, 0)}, []int64{2000, 400})
}

func TestManifestSetsOnlyKnownSettings(t *testing.T) {
	args := settingArgs(database.Manifest{Settings: map[string]string{"port": "1", dataMemory: "5", settingLongestWord: "7"}})
	testkit.Equal(t, args, []string{"--databases", unknownDatabases, "--proto-max-bulk-len", "7"})
}

func TestSplitCommand(t *testing.T) {
	for line, want := range map[string][]string{
		" GET  a\\n ":               {"GET", `a\n`},
		`SET "a \"b\"\xff\n\xz" ''`: {"SET", "a \"b\"\xff\nxz", ""},
		`GET user:'it\'s \n'`:       {"GET", `user:it's \n`},
		`GET "open`:                 nil,
		`GET "open\`:                nil,
		" ":                         nil,
	} {
		got, err := splitCommand(line)
		testkit.Equal(t, got, want)
		testkit.Equal(t, err != nil, want == nil)
	}
	testkit.Equal(t, formatReply([]any{int64(1), nil, []any{[]byte("a"), "OK"}}), "1||a|OK")
}
