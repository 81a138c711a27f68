package runqueue

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/testkit"
)

func TestSlotsAreTakenInOrderOfArrival(t *testing.T) {
	queue := New(1)
	waiter := func(name string) Waiter { return Waiter{Request: loop.Request("", name)} }
	var woken []string
	queue.wake[""] = func(request reconcile.Request) { woken = append(woken, request.Name) }
	// The names run backwards, so that an order by name would show.
	for _, name := range []string{"d", "c", "b", "a"} {
		testkit.Equal(t, queue.Take(waiter(name)), name == "d")
	}
	testkit.Equal(t, queue.Take(waiter("d")), true)
	queue.Release(waiter("b"))
	for _, turn := range [][2]string{{"d", "c"}, {"c", "a"}} {
		holder, next := turn[0], turn[1]
		testkit.Equal(t, queue.Take(waiter(next)), false)
		woken = nil
		queue.Release(waiter(holder))
		testkit.Equal(t, woken, []string{next})
		testkit.Equal(t, queue.Take(waiter("late")), false)
		testkit.Equal(t, queue.Take(waiter(next)), true)
	}
}

func TestReleaseOfNothingWakesNobody(t *testing.T) {
	queue := New(1)
	queue.wake[""] = func(request reconcile.Request) { t.Errorf("%s was woken", request.Name) }
	queue.Take(Waiter{Request: loop.Request("", "holder")})
	queue.Take(Waiter{Request: loop.Request("", "waiter")})
	queue.Release(Waiter{Request: loop.Request("", "idle")})
}
