package dbserver

import (
	"maps"
	"testing"
)

func TestWithRecorded(t *testing.T) {
	type options = map[string]string
	for _, test := range []struct {
		server      string
		given, want options
	}{
		{"", options{"database": "shop"}, options{"database": "shop"}},
		{"db.example.com:5432", nil, options{"host": "db.example.com"}},
		{"db.example.com:6000", nil, options{"host": "db.example.com", "port": "6000"}},
		{"db.example.com:6000", options{"host": "other"}, options{"host": "other", "port": "6000"}},
	} {
		if got := WithRecorded(test.given, "postgres", test.server); !maps.Equal(got, test.want) {
			t.Errorf("%q with %v gives %v, want %v", test.server, test.given, got, test.want)
		}
	}
}
