package budget

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d12h": 36 * time.Hour, "250ms": 250 * time.Millisecond,
		"": 0, "0s": 0, "10": 0, "-5s": 0, "1d-1h": 0, "soon": 0, "d": 0, "999999999d": 0,
	} {
		if got, err := Parse(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{
		340400 * time.Microsecond: "340ms", 2149 * time.Millisecond: "2.1s", 218 * time.Second: "3m38s",
		10 * time.Minute: "10m", 24 * time.Hour: "24h", 90 * time.Minute: "1h30m", 30 * time.Second: "30s",
	} {
		if got := Format(d); got != want {
			t.Errorf("Format(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestBudget(t *testing.T) {
	pickup := time.Unix(1000, 0)
	at := func(seconds int) time.Time { return pickup.Add(time.Duration(seconds) * time.Second) }
	b := Start(pickup, time.Minute)
	for what, holds := range map[string]bool{
		"it lasts until its deadline":          !b.Expired(at(59)) && b.Expired(at(60)),
		"it is overdue only after the grace":   !b.Overdue(at(62), 3*time.Second) && b.Overdue(at(63), 3*time.Second),
		"it caps a later time only":            b.Cap(at(10)).Equal(at(10)) && b.Cap(at(100)).Equal(at(60)),
		"before pickup, waiting costs nothing": !Budget{}.Expired(at(1e6)) && Budget{}.Cap(at(5)).Equal(at(5)),
	} {
		if !holds {
			t.Error("it is not so that", what)
		}
	}
}
