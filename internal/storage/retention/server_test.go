package retention_test

import (
	"strconv"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

func TestEachServerHasItsOwnCount(t *testing.T) {
	var catalogue backup.Catalogue
	for day, c := range []struct {
		server  string
		options map[string]string
		state   backup.State
	}{
		{"127.0.0.1:6001", nil, backup.Good},
		{"127.0.0.1:6001", map[string]string{"port": "6001"}, backup.Good},
		{"localhost:6001", map[string]string{"host": "localhost"}, backup.Good},
		{"127.0.0.1:6003", nil, backup.Incomplete},
		{"127.0.0.1:6002", nil, backup.Good},
		{"127.0.0.1:6002", nil, backup.Good},
	} {
		b := own(strconv.Itoa(day), time.Date(2024, 5, 1+day, 3, 0, 0, 0, time.UTC))
		b.Source, b.Blueprint, b.Server, b.Options, b.State = "blueprint/postgres", "postgres", c.server, c.options, c.state
		catalogue.Backups = append(catalogue.Backups, b)
	}
	expired, err := retention.Expired(catalogue, []retention.Rule{ruleOf(retention.Policy{Last: 1})}, time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC))
	testkit.Must(t, err)
	var ids []string
	for _, b := range expired {
		ids = append(ids, b.ID)
	}
	testkit.Equal(t, ids, []string{"0", "1", "4"})
}
