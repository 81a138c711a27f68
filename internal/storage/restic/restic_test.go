package restic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
)

func TestSpellings(t *testing.T) {
	groups := [][]string{
		{"/nowhere/r", "local:/nowhere/r", "/nowhere/r/", "/nowhere/./r"},
		{"/nowhere/r2"},
		{"s3:host/b", "s3://host/b", "s3:https://HOST:443/b/", "s3:https://host//b/."},
		{"s3:host/b/prefix"},
		{"s3:https://host:9000/b"},
		{"rest:http://host:8000", "rest:http://user:pw@host:8000/"},
		{"gs:b:/p", "gs:b:p", "gs:b:/p/"},
		{"b2:x", "b2:x:", "b2:x:/"},
		{"sftp:me@host:/r", "sftp:me@host:/r/"},
	}
	for i, group := range groups {
		for j, other := range groups {
			for _, spelling := range group {
				if SameLocation(spelling, other[0]) != (i == j) {
					t.Errorf("SameLocation(%q, %q) = %v", spelling, other[0], i != j)
				}
			}
		}
	}
}

func TestParseLocation(t *testing.T) {
	location, err := ParseLocation("rest:https://me:p%40ss@host/r", "/")
	if err != nil || location.String() != "rest:https://host/r" || location.Env["RESTIC_REST_PASSWORD"] != "p@ss" {
		t.Errorf("got %+v, %v", location, err)
	}
	if location, err = ParseLocation("../a:b", "/home/me"); err != nil || location.String() != "/home/a:b" {
		t.Errorf("got %+v, %v", location, err)
	}
	for _, url := range []string{"", "s3:", "s4:host/b", "https://me:canary@host", "s3:https://me:canary@host/b", "rest:http://me:canary%@host"} {
		if _, err := ParseLocation(url, "/"); !errs.Is(err, errs.Invalid) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}

func TestMissingKeyNeverFallsThrough(t *testing.T) {
	for _, c := range []struct {
		repository Repository
		allowed    bool
	}{
		{Repository{URL: "s3:host/b", Env: map[string]string{"AWS_ACCESS_KEY_ID": "a"}}, false},
		{Repository{URL: "s3:host/b", Env: map[string]string{"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}}, true},
		{Repository{URL: "s3:host/b", Ambient: true}, true},
		{Repository{URL: "gs:b:/", Env: map[string]string{"GOOGLE_PROJECT_ID": "p"}}, false},
		{Repository{URL: "azure:c:/", Env: map[string]string{"AZURE_ACCOUNT_NAME": "n"}}, false},
		{Repository{URL: "sftp:host:/r"}, true},
	} {
		c.repository.Password = "x"
		if err := c.repository.Check(); (err == nil) != c.allowed {
			t.Errorf("%+v gave %v", c.repository, err)
		}
	}
}

func TestShareOfAGrowingTotalIsNotReported(t *testing.T) {
	now := time.Unix(0, 0)
	var last progress.Sample
	reader := &backupReader{report: func(s progress.Sample) { last = s }, now: func() time.Time { return now }}
	status := func(done, total, remaining int) float64 {
		now = now.Add(time.Second)
		reader.read(fmt.Appendf(nil, `{"message_type":"status","percent_done":0.9,"bytes_done":%d,"total_bytes":%d,"seconds_remaining":%d}`, done, total, remaining))
		return last.Fraction
	}
	if status(9, 10, 0) != 0 || status(19, 20, 0) != 0 || last.ProcessedBytes != 19 {
		t.Errorf("while scanning: %+v", last)
	}
	if status(25, 100, 7) != .25 || status(50, 100, 0) != .5 {
		t.Errorf("after the scan: %+v", last)
	}
}
