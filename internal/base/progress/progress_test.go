package progress

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestTrackers(t *testing.T) {
	const kopia = "- 5 hashing, 4186 hashed (329.1 MB), 0 cached (0 B), uploaded 309.8 MB, estimated 2 GB (16.3%) 3m38s left"
	milestones := Spec{Milestones: []Milestone{{"^schema", 25}, {"rows done$", 75}}}
	for name, c := range map[string]struct {
		spec    Spec
		log     string
		reading Reading
		want    Sample
	}{
		"Kopia's line": {Spec{Pattern: "kopia"}, "Snapshotting …\n" + kopia + "\r", Reading{},
			Sample{Fraction: .163, ProcessedBytes: 329_100_000, TransferredBytes: 309_800_000, TotalBytes: 2e9, Left: 218 * time.Second}},
		"Kopia before its estimate": {Spec{Pattern: "kopia"}, "| 1 hashing, 2 hashed (5 KB), 0 cached (0 B), uploaded 0 B, estimating...\n", Reading{}, Sample{ProcessedBytes: 5000}},
		"a pattern of one's own":    {Spec{Pattern: `uploaded (?P<transferred>\S+ \w+), estimated (?P<total>\S+ \w+)`}, kopia, Reading{}, Sample{Fraction: .1549, TransferredBytes: 309_800_000, TotalBytes: 2e9}},
		"the last match wins":       {Spec{Pattern: `(?P<done>\d+)/(?P<of>\d+)`}, "1/8\r2/8\nother\n", Reading{}, Sample{Fraction: .25}},
		"nonsense is left out":      {Spec{Pattern: `(?P<percent>\S+) (?P<total>\S+)`}, "NaN much\n", Reading{}, Sample{}},
		"too much is capped":        {Spec{Pattern: `(?P<percent>\d+)%`}, "250%\n", Reading{}, Sample{Fraction: 1}},
		"milestones never fall":     {milestones, "rows done\r\nschema done\n", Reading{}, Sample{Fraction: .75}},
		"milestones match lines":    {milestones, "no schema\nrows done, nearly\n", Reading{}, Sample{}},
		"duration":                  {Spec{Duration: "100s"}, "", Reading{Elapsed: 30 * time.Second}, Sample{Fraction: .3, Estimated: true, Left: 70 * time.Second}},
		"duration overrun":          {Spec{Duration: "100s"}, "", Reading{Elapsed: time.Hour}, Sample{Fraction: 1, Estimated: true}},
		"bytes in the log":          {Spec{Bytes: &BytesSpec{Total: "1MiB", Match: `sent (.+)`}}, "sent 256 KiB\n", Reading{}, OfBytes(1<<18, 1<<20)},
		"bytes of a file":           {Spec{Bytes: &BytesSpec{Total: "400", File: "out"}}, "", Reading{FileSize: 100}, OfBytes(100, 400)},
		"bytes of a stream":         {Spec{Bytes: &BytesSpec{Total: "400"}}, "", Reading{Streamed: OfBytes(100, 0), LastSize: 200}, OfBytes(100, 400)},
		"a first stream":            {Spec{}, "", Reading{Streamed: OfBytes(100, 0)}, Sample{ProcessedBytes: 100}},
		"a later stream":            {Spec{}, "", Reading{Streamed: OfBytes(100, 0), LastSize: 400}, Sample{Fraction: .25, Estimated: true, ProcessedBytes: 100, TotalBytes: 400}},
		"a stream that has grown":   {Spec{}, "", Reading{Streamed: OfBytes(500, 0), LastSize: 400}, Sample{Fraction: 1, Estimated: true, ProcessedBytes: 500}},
		"nothing to go by":          {Spec{}, "50%\n", Reading{Elapsed: time.Hour}, Sample{}},
	} {
		tracker, err := NewTracker(c.spec)
		if err != nil {
			t.Fatal(name, err)
		}
		tracker.Observe([]byte(c.log))
		if diff := cmp.Diff(c.want, tracker.Sample(c.reading), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadTrackersAreRefused(t *testing.T) {
	for _, spec := range []Spec{
		{Duration: "1m", Pattern: "kopia"}, {Duration: "long"}, {Pattern: "("}, {Pattern: `\d+`}, {Pattern: `(?P<precent>\d+)`},
		{Milestones: []Milestone{{"x", 101}}}, {Milestones: []Milestone{{"[", 5}}},
		{Bytes: &BytesSpec{Total: "lots"}}, {Bytes: &BytesSpec{Match: "no group"}}, {Bytes: &BytesSpec{Match: "(x)", File: "f"}},
	} {
		if _, err := NewTracker(spec); err == nil {
			t.Errorf("%+v was accepted", spec)
		}
	}
}

func TestMeanIsWeightedAndHasNoFloor(t *testing.T) {
	if got := Mean([]Part{{1, 1}, {3, .02}, {0, 1}}); math.Abs(got-.265) > 1e-9 {
		t.Error("the mean is", got)
	}
	if got := Mean([]Part{{0, 1}}); got != 0 {
		t.Error("with no weight, the mean is", got)
	}
}

func TestShownPercentNeverFallsOrOverstates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		shown := Show(NotStarted, 0, 1)
		for range 20 {
			fraction := []float64{random.Float64(), random.NormFloat64() * 3, math.NaN()}[random.IntN(3)]
			next := ParsePercent(FormatPercent(Show(Running, shown, fraction)))
			if next < shown || next < 10 || next > 99 {
				t.Fatalf("%v became %v at the fraction %v", shown, next, fraction)
			}
			shown = next
		}
		if Show(Frozen, shown, 1) != shown || Show(Succeeded, shown, 0) != 100 {
			t.Fatal("the end is shown wrongly after", shown)
		}
	}
}

func TestMeterFollowsTheRecentPace(t *testing.T) {
	var meter Meter
	var done int64
	now := time.Unix(0, 0)
	run := func(seconds int, rate int64) (sample Sample) {
		for range seconds {
			now, done = now.Add(time.Second), done+rate
			sample = meter.Measure(now, OfBytes(done, 10_000))
		}
		return sample
	}
	if first := run(1, 100); first.BytesPerSecond != 0 || first.Left != 0 {
		t.Errorf("one sample gave %+v", first)
	}
	if fast := run(39, 100); fast.BytesPerSecond != 100 || fast.Left.Round(time.Second) != time.Minute {
		t.Errorf("a steady pace gave %+v", fast)
	}
	if slow := run(40, 10); slow.BytesPerSecond != 10 || slow.Left.Round(time.Second) != 560*time.Second {
		t.Errorf("a slower pace gave %+v", slow)
	}
	if stalled := run(40, 0); stalled.BytesPerSecond != 0 || stalled.Left != 0 {
		t.Errorf("a stall gave %+v", stalled)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?P<done>\S+)/(?P<of>\S+) (?P<total>\S+)?`, "3/0 1e99PB\r-1/Inf \n")
	f.Add("kopia", "1 hashed (x), 0 cached (y), uploaded 1 B")
	f.Fuzz(func(t *testing.T, pattern, log string) {
		if tracker, err := NewTracker(Spec{Pattern: pattern}); err == nil {
			tracker.Observe([]byte(log))
			if s := tracker.Sample(Reading{}); !(s.Fraction >= 0 && s.Fraction <= 1) || s.TotalBytes < 0 || s.Left < 0 {
				t.Errorf("%+v", s)
			}
		}
	})
}
