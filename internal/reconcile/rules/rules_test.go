package rules

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"
)

var start = time.Unix(1000, 0)

func TestOnlyTheFirstMatchingRuleActs(t *testing.T) {
	var acted []string
	broken := errors.New("broken")
	above := func(name string, limit int, outcome Outcome, err error) Rule[int] {
		return Rule[int]{Name: name, When: func(n int) bool { return n > limit }, Do: func(context.Context, int) (Outcome, error) {
			acted = append(acted, name)
			return outcome, err
		}}
	}
	waiting, _ := Wait("Busy", "", start.Add(time.Minute))
	list := List[int]{above("Fail", 100, Outcome{}, broken), above("Act", 10, Outcome{Acted: true}, nil), above("Wait", 0, waiting, nil)}
	for _, c := range []struct {
		facts int
		rules []string
		delay time.Duration
		err   error
	}{{0, nil, 0, nil}, {1, []string{"Wait"}, time.Minute, nil}, {11, []string{"Act"}, time.Nanosecond, nil}, {101, []string{"Fail"}, 0, broken}} {
		acted = nil
		outcome, err := list.Choose(c.facts).Run(t.Context(), c.facts)
		if !slices.Equal(acted, c.rules) || outcome.Delay(start) != c.delay || !errors.Is(err, c.err) {
			t.Errorf("for %d: %v acted, with %+v and %v", c.facts, acted, outcome, err)
		}
	}
	if waiting.Delay(start.Add(time.Hour)) <= 0 {
		t.Error("a wake-up time that has passed was dropped")
	}
}

func TestRemote(t *testing.T) {
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	var r Remote[string]
	want := func(what string, holds bool) {
		t.Helper()
		if !holds {
			t.Fatalf("it is not so that %s: %+v", what, r)
		}
	}
	want("it begins unknown and due", !r.Known() && r.Due(at(0)))
	r.Ask(at(1), time.Minute)
	want("nothing is asked twice, and a request has a deadline", !r.Due(at(2)) && r.Deadline.Equal(at(61)))
	r.Receive(at(3), "first")
	want("an answer is as old as its question", r.Known() && !r.Due(at(1)) && r.Due(at(2)))
	r.Ask(at(4), time.Minute)
	want("data stands while it is refreshed", r.Loading() && r.Data == "first" && r.SettledSince(at(1)) && !r.SettledSince(at(4)))
	r.Fail(at(5), errors.New("down"))
	want("a failure keeps the data and its age", r.Data == "first" && r.ReceivedAt.Equal(at(3)) && r.ErrAt.Equal(at(5)) && r.SettledSince(at(4)))
	r.Ask(at(6), time.Minute)
	r.Receive(at(7), "second")
	want("an answer clears the error", r.Err == nil && r.Data == "second" && !r.Loading())
}

func TestSoonerTakesZeroForNever(t *testing.T) {
	never, later := time.Time{}, start.Add(time.Second)
	for _, c := range [][3]time.Time{{start, later, start}, {later, start, start}, {never, later, later}, {later, never, later}, {never, never, never}} {
		if got := Sooner(c[0], c[1]); !got.Equal(c[2]) {
			t.Errorf("Sooner(%v, %v) = %v, want %v", c[0], c[1], got, c[2])
		}
	}
}
