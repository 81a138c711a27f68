// Package fuzz_test holds what must be true of each parser, whatever it is given. `make fuzz` searches, and `make test` runs the seeds.
package fuzz_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func FuzzOutputs(f *testing.F) {
	f.Add([]byte("+ echo '"+protocol.OutputMarker+` {"key":"a","value":"b"}'`+"\r\n###"), "4\n2", uint8(3))
	f.Add([]byte(protocol.OutputMarker+protocol.OutputMarker), "", uint8(18))
	f.Fuzz(func(t *testing.T, log []byte, value string, size uint8) {
		line, _ := protocol.OutputLine("last", value)
		log = slices.Concat(log, []byte("\n"), line)
		var whole, pieces protocol.OutputScanner
		_, _ = whole.Write(log)
		for piece := range slices.Chunk(log, int(size)+1) {
			_, _ = pieces.Write(piece)
		}
		want, wantErr := whole.Outputs()
		if got, err := pieces.Outputs(); !maps.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("in pieces it gives %q, %v, and whole %q, %v", got, err, want, wantErr)
		}
		if wantErr == nil && utf8.ValidString(value) {
			testkit.Equal(t, want["last"], value)
		}
	})
}

func FuzzProgress(f *testing.F) {
	f.Add("kopia", " * 0 hashing, 5 hashed (1 GB), 0 cached (0 B), uploaded 2.5 MB, estimated 3 GB (33.3%) 1m left")
	f.Add(`(?P<done>\S+)/(?P<of>\S+) (?P<processed>.*)`, "NaN/+Inf 9999999 EiB\r")
	f.Add(`(\S+)`, "-1e30")
	f.Fuzz(func(t *testing.T, pattern, lines string) {
		for _, spec := range []progress.Spec{{Pattern: pattern}, {Bytes: &progress.BytesSpec{Match: pattern, Total: "1MiB"}}, {Milestones: []progress.Milestone{{Match: pattern, Percent: 50}}}, {Duration: pattern}} {
			tracker, err := progress.NewTracker(spec)
			if err != nil {
				continue
			}
			tracker.Observe([]byte(lines))
			s := tracker.Sample(progress.Reading{Elapsed: time.Minute})
			if math.IsNaN(s.Fraction) || s.Fraction < 0 || s.Fraction > 1 || min(s.ProcessedBytes, s.TransferredBytes, s.ReadBytes, s.TotalBytes, int64(s.Left)) < 0 {
				t.Fatalf("%+v gives %+v", spec, s)
			}
		}
	})
}

func FuzzRepositoryURL(f *testing.F) {
	for _, seed := range []string{"rest:https://me:pw@host:443/a/../b", "s3:host/bucket", "pvc:a/../b", "pvc:a/..", "../x:y", "gs:b:/p/", "local:x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		location, err := restic.ParseLocation(text, "/work")
		if err != nil {
			return
		}
		again, err := restic.ParseLocation(location.String(), "/elsewhere")
		if err != nil || again.Env != nil || again.Canonical() != location.Canonical() {
			t.Fatalf("%q is stored as %q, which reads as %+v, %v", text, location, again, err)
		}
	})
}

func FuzzSchedule(f *testing.F) {
	f.Add("30 2 * * 5-7", "", int32(0))
	f.Add("@weekly-random", "22:00-05:00", int32(7_000_000))
	f.Add("@every 90s", "", int32(-1))
	f.Add("0 0 29 2 *", "", int32(1))
	f.Fuzz(func(t *testing.T, line, window string, offset int32) {
		if length, err := budget.Parse(line); err == nil && length <= 0 {
			t.Fatalf("%q lasts %s", line, length)
		}
		table, err := cron.Parse(cron.Spec{Schedule: line, Window: window, TimeZone: "Europe/Zurich", Seed: line})
		if err != nil {
			return
		}
		now := time.Date(2026, 1, 1, 0, 0, int(offset)%1e9, 0, time.UTC)
		if next := table.Next(now); !next.After(now) || !table.Opens(next).Equal(next) && next.In(table.Zone).Hour() != 3 { // a time that the clocks skip is due at 03:00
			t.Fatalf("after %s, %q is due at %s, and its window opens at %s", now, table.Line, next, table.Opens(next))
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"formatVersion":1,"id":"a","parts":[{"snapshot":"b","bytes":1}],"actions":{}}`), "belay.run=a,belay.record=1,belay.lists=0123:1:1,belay.group=g,belay.groupsize=1")
	f.Add([]byte(`{"formatVersion":2}`), "belay.run=a,belay.record=x,belay.lists=:0:0,belay.option=%")
	f.Add([]byte(`{}`), "belay.run=a,belay.group=g")
	f.Fuzz(func(t *testing.T, data []byte, tags string) {
		if record, err := backup.ParseRecord(data); err == nil && (record.FormatVersion != backup.FormatVersion || record.ID == "") {
			t.Fatalf("it accepts %+v", record)
		}
		// One snapshot is either the record or the data, and a good backup needs both.
		for _, b := range backup.NewCatalogue(restic.Listing{Snapshots: []restic.Snapshot{{ID: "0123", Tags: strings.Split(tags, ",")}}}).Backups {
			if b.State == backup.Good || b.State == backup.Copied {
				t.Fatalf("one snapshot gives %+v", b)
			}
		}
	})
}

func FuzzFiles(f *testing.F) {
	examples, _ := filepath.Glob(filepath.Join(testkit.Root(), "examples", "*.yaml"))
	for _, name := range append(examples, filepath.Join(testkit.Root(), "internal/migrate/testdata/shop.yaml")) {
		f.Add([]byte(testkit.Read(name)))
	}
	f.Add([]byte(`{apiVersion: cr.kanister.io/v1alpha1, kind: ActionSet, metadata: {name: a}, spec: {actions: [{name: b, blueprint: c, object: {kind: pvc, name: d}}]}, status: {state: complete, actions: [{phases: [{state: complete}]}]}}`))
	f.Add([]byte("&a {kind: List, items: [*a], <<: *a}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		nodes, err := yamlfile.ParseNodes("in.yaml", bytes.NewReader(data))
		if _, err := migrate.Decode(nodes, err); err != nil && !strings.HasPrefix(err.Error(), "in.yaml") {
			t.Fatalf("%q names no file", err)
		}
		imported, _ := migrate.Import(nodes, migrate.Options{Namespace: "shop"})
		for _, object := range imported.Objects {
			written, err := json.Marshal(object)
			testkit.Must(t, err)
			if _, err := migrate.Decode(yamlfile.ParseNodes("out.json", bytes.NewReader(written))); err != nil {
				t.Fatalf("it imports %s, which cannot be applied: %v", written, err)
			}
		}
	})
}
