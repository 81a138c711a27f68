package backup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/restic"
)

// databaseCatalogue has one PostgreSQL backup for each description, oldest first and with the ids 0, 1 and so on.
// A description has words such as server=db:5432. Those that name no field of the run are options.
func databaseCatalogue(descriptions ...string) Catalogue {
	var listed restic.Listing
	for i, description := range descriptions {
		options := map[string]string{}
		record := Record{FormatVersion: FormatVersion, Options: options, Run: Run{
			ID: fmt.Sprint(i), Host: "machine", Source: "blueprint/postgres", Blueprint: "postgres", Purpose: PurposeManual, StartTime: dayOfMay(i),
		}}
		fields := map[string]*string{"server": &record.Server, "schedule": &record.Schedule, "source": &record.Source, "purpose": &record.Purpose}
		for word := range strings.FieldsSeq(description) {
			if key, value, _ := strings.Cut(word, "="); fields[key] != nil {
				*fields[key] = value
			} else {
				options[key] = value
			}
		}
		part := Part{Snapshot: fmt.Sprintf("%016d", i), Kind: Stream, Name: "dump"}
		record.Parts = []Part{part}
		listed.Snapshots = append(listed.Snapshots, restic.Snapshot{ID: part.Snapshot, Time: record.StartTime, Hostname: record.Host, Tags: record.PartTags(part)})
		if _, failed := options["failed"]; !failed {
			listed.Snapshots = append(listed.Snapshots, restic.Snapshot{ID: "record" + record.ID, Time: record.StartTime, Hostname: record.Host, Tags: record.tags()})
		}
	}
	return NewCatalogue(listed)
}

func dayOfMay(day int) time.Time { return time.Date(2024, 5, 1+day, 0, 0, 0, 0, time.UTC) }

func TestLatestGoesByServer(t *testing.T) {
	const ambiguous, noMatch = string(errs.Ambiguous), string(errs.NoMatch)
	two := []string{"server=127.0.0.1:6001", "server=localhost:6001", "server=db:6002"}
	for _, c := range []struct {
		why     string
		backups []string
		given   dbserver.Address
		before  time.Time
		want    string
	}{
		{why: "the destination's own, in any spelling", backups: two, given: dbserver.Address{Host: "::1", Port: "6001"}, want: "1"},
		{why: "a port alone", backups: two, given: dbserver.Address{Port: "6002"}, want: "2"},
		{why: "a host alone", backups: two, given: dbserver.Address{Host: "localhost"}, want: "1"},
		{why: "a port alone first means this machine", backups: []string{"server=127.0.0.1:6001", "server=db:6001"}, given: dbserver.Address{Port: "6001"}, want: "0"},
		{why: "a third server could get either", backups: two, given: dbserver.Address{Port: "6003"}, want: ambiguous},
		{why: "no destination", backups: two, want: ambiguous},
		{why: "a sole server goes anywhere", backups: two[:2], given: dbserver.Address{Host: "staging"}, want: "1"},
		{why: "a server whose runs all failed gets no other's data", backups: []string{"server=a:1 failed", "server=b:1"}, given: dbserver.Address{Host: "a"}, want: noMatch},
		{why: "a workload's own", backups: []string{"source=statefulset/pg server=statefulset/pg:6400", "source=statefulset/pg server=db:6400"}, want: "0"},
		{why: "shards are servers", backups: []string{"source=statefulset/pg server=pod/pg-0:5432", "source=statefulset/pg server=pod/pg-1:5432"}, want: ambiguous},
		{why: "a workload's own do not hide another source", backups: []string{"source=statefulset/pg server=statefulset/pg:5432", "server=db:5432"}, want: ambiguous},

		{why: "older records go by their options", backups: []string{"port=6001", "port=6002", "server=127.0.0.1:6002"}, given: dbserver.Address{Port: "6001"}, want: "0"},
		{why: "an older record with no options is of the default server", backups: []string{"", "server=db:5432"}, given: dbserver.Address{Host: "localhost"}, want: "0"},
		{why: "older records alone are a sole server", backups: []string{"", ""}, given: dbserver.Address{Port: "6001"}, want: "1"},
		{why: "a Schedule's older records are of its server", backups: []string{"schedule=s", "schedule=s server=db:6001"}, given: dbserver.Address{Host: "staging"}, want: "1"},
		{why: "so are a workload's", backups: []string{"source=statefulset/pg", "source=statefulset/pg port=6400 server=statefulset/pg:6400"}, want: "1"},
		{why: "an older record may be the destination's", backups: []string{"", "server=127.0.0.1:6001"}, given: dbserver.Address{Port: "6001"}, before: dayOfMay(1), want: "0"},
		{why: "unless its options name another", backups: []string{"port=6002", "server=127.0.0.1:6001"}, given: dbserver.Address{Port: "6001"}, before: dayOfMay(1), want: noMatch},
	} {
		chosen, err := databaseCatalogue(c.backups...).Select(Query{ID: Latest, Before: c.before, Servers: map[string]dbserver.Address{"postgres": c.given}})
		got := chosen.ID
		if err != nil {
			got = string(errs.From(err).Reason)
		}
		if got != c.want {
			t.Errorf("%s: got %s (%v), want %s", c.why, got, err, c.want)
		}
	}
}

func TestOlderRecordsGetAServer(t *testing.T) {
	for _, c := range []struct {
		why, want string
		backups   []string
	}{
		{"from its options", "db:5432", []string{"host=db"}},
		{"from its workload", "statefulset/pg", []string{"source=statefulset/pg"}},
		{"from its Schedule's next backup", "db:6001", []string{"schedule=s", "schedule=s server=db:6001", "schedule=s server=db:6002"}},
		{"not from a Schedule whose options have changed", "127.0.0.1:5432", []string{"schedule=s", "schedule=s port=6001 server=127.0.0.1:6001"}},
		{"not from another Schedule", "127.0.0.1:5432", []string{"schedule=s", "schedule=t server=db:6001"}},
		{"not from what a person has backed up since", "127.0.0.1:5432", []string{"", "server=db:6001"}},
		{"from the one server that is protected in the same way", "db:6001", []string{"purpose=pre-upgrade", "purpose=scheduled server=db:6001"}},
	} {
		if got := databaseCatalogue(c.backups...).Backups[0]; got.Server != c.want || !got.ServerAssumed || got.State != Good {
			t.Errorf("%s: the backup is %s, of %s (assumed: %t); want %s", c.why, got.State, got.Server, got.ServerAssumed, c.want)
		}
	}
}
