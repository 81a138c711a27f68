package database

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestEachGoesOnAfterAFailure(t *testing.T) {
	failures := map[string]error{"b": errors.New("plain"), "c": errs.New(errs.Damaged, "damaged"), "d": errors.New("plain")}
	do := func(name string) error { return failures[name] }
	done, err := Each(t.Context(), []string{"a", "b", "c", "d", "e"}, 2, do)
	testkit.Equal(t, done, []string{"a", "e"})
	testkit.Equal(t, errs.From(err), errs.New(errs.Damaged, "plain. damaged"))
	_, err = Each(t.Context(), []string{"b"}, 2, do)
	testkit.Equal(t, errs.From(err).Reason, errs.CommandFailed)
}

func TestEachUsesItsWorkersAndNoMore(t *testing.T) {
	const workers = 3
	var running atomic.Int32
	var together sync.WaitGroup
	together.Add(workers)
	done, err := Each(t.Context(), strings.Fields("first first first later later later later"), workers, func(name string) error {
		defer running.Add(-1)
		if running.Add(1) > workers {
			return errors.New("too many")
		}
		if name == "first" {
			together.Done()
			together.Wait()
		}
		return nil
	})
	testkit.Must(t, err)
	testkit.Equal(t, len(done), 7)
}

func TestEachStartsNothingOnceCancelled(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("the repository failed")
	done, err := Each(ctx, []string{"a", "b"}, 1, func(string) error {
		cancel(cause)
		return nil
	})
	testkit.Equal(t, done, []string{"a"})
	testkit.Equal(t, errors.Is(err, cause), true)
}

func TestConsent(t *testing.T) {
	supervisor := &fakeSupervisor{refusal: errors.New("no")}
	lost := []string{"the slot"}
	drill, restore := &Run{Action: Drill, Supervisor: supervisor}, &Run{Action: Restore, Log: io.Discard, Supervisor: supervisor}
	testkit.Must(t, errors.Join(drill.Consent(nil, lost), drill.Overwriting()))
	if restore.Consent(nil, lost) == nil || restore.Overwriting() == nil || len(supervisor.warnings) > 0 {
		t.Fatalf("the refusal was not passed on, or there are the warnings %q", supervisor.warnings)
	}
	supervisor.refusal = nil
	testkit.Must(t, errors.Join(restore.Consent(nil, lost), restore.Consent(nil, lost)))
	testkit.Equal(t, supervisor.warnings, []string{"the restore does not keep the slot"})
}

func TestCompareRows(t *testing.T) {
	server := &fakeServer{rows: map[string]int64{"orders": 3, "empty": 0, "of an extension": 9}}
	testkit.Must(t, compareRows(t.Context(), server, "shop", map[string]int64{"orders": 3, "empty": 0}))
	err := compareRows(t.Context(), server, "shop", map[string]int64{"orders": 4, "empty": 0, "gone": 0})
	testkit.Equal(t, errs.From(err).Reason, errs.CommandFailed)
	testkit.Contains(t, err.Error(), "(gone is not there, orders has 3 rows and should have 4)")

	server.rows = nil
	testkit.Must(t, compareRows(t.Context(), server, "of an older backup", nil))
	testkit.Contains(t, errs.From(compareRows(t.Context(), server, "shop", map[string]int64{"orders": 3})).Message, "the server is gone")
}

func TestADrillExpectsNoRowsOfWhatItExcludes(t *testing.T) {
	var source Manifest
	source.SetRows("shop", map[string]int64{"orders": 3, "visits": 9})
	testkit.Equal(t, Options{Exclude: []string{"shop.visits", "blog.orders"}}.expected(source, "shop"), map[string]int64{"orders": 3})
}

func TestAnswersThatCountAsNo(t *testing.T) {
	for answer, want := range map[string]bool{
		"": true, "0": true, "0.00|1": true, ".0": true, "f": true, "FALSE": true, "NULL|x": true, "|1": true,
		"10": false, "0.01": false, "1|0": false, "t": false, "foo": false, "nullable": false,
	} {
		if negative.MatchString(answer) != want {
			t.Errorf("%q: want %v", answer, want)
		}
	}
}
