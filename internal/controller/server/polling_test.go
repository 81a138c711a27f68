package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
)

func TestServerWithRepliesOfThirtySeconds(t *testing.T) {
	s := newWorld(t)
	s.inject(s.slow(30 * time.Second))
	s.declare("a", "pollInterval: 2s")
	s.declare("b", "")
	s.await("a", "Ready")
	s.await("b", "Ready")
	s.spend(5 * time.Minute)
	s.cloud.Want(2, 2)
	s.delete("a")
	calls := s.made("")
	for i, one := range calls {
		for _, other := range calls[:i] {
			if one.url == other.url && one.body == other.body && one.start.Before(other.end) {
				t.Error("two at once:", one.url)
			}
		}
	}
	testkit.Equal(t, []int{len(s.made(postServer)), len(s.made(postAddress)), len(s.made("DELETE"))}, []int{2, 2, 2})
}

func TestServersShareTheirLists(t *testing.T) {
	testkit.Slow(t)
	s := newWorld(t)
	const count = 8
	// Other credentials for the project make no difference.
	other := s.cloud.Credentials("demo")
	other["OS_USER_DOMAIN_NAME"] = []byte("Default")
	s.store("cloud-1", other)
	s.store("cloud-0", s.cloud.Credentials("demo"))
	s.inject(both(smallPages, s.seemsTo("BUILD", time.Minute)))
	for i := range count {
		s.declare(fmt.Sprint("web-", i), fmt.Sprintf("cloud: {secretName: cloud-%d}", i%2))
	}
	for i := range count {
		s.await(fmt.Sprint("web-", i), "Ready")
	}
	if polls := len(s.made(getServer)); polls > count*8 {
		t.Errorf("%d building servers were asked for one by one %d times", count, polls)
	}

	s.restart()
	s.spend(time.Minute)
	before, own, version := len(s.made("")), len(s.made(getServer)), s.get("web-0").ResourceVersion
	s.spend(3 * time.Minute)
	testkit.Equal(t, s.get("web-0").ResourceVersion, version)
	s.spend(7 * time.Minute)
	if requests := len(s.made("")) - before; requests < 20 || requests > 45 || len(s.made(getServer)) != own {
		t.Errorf("ten settled minutes took %d requests, %d of them for one server", requests, len(s.made(getServer))-own)
	}
	if age := s.clock.Since(remote(s.get("web-0").Status, "server").ReceivedAt.Time); age > 8*time.Minute {
		t.Error("status shows an age of", age)
	}

	s.edit("web-3", "pollInterval: 5s")
	s.spend(time.Minute)
	polls := s.made(getServer)[own:]
	testkit.Equal(t, len(polls) >= 11 && len(polls) <= 13, true)
	for _, poll := range polls {
		testkit.Contains(t, poll.url, s.get("web-3").Status.ID)
	}
}

func TestServerBacksOff(t *testing.T) {
	s := newWorld(t)
	s.inject(on(getServer, 7, answer(500, `{"computeFault": {"message": "the cell is down"}}`)))
	s.declare("db", "")
	status := s.awaitStep("db", "build", "the cell is down")
	testkit.Contains(t, remote(status, "server").Error, "500")
	testkit.Equal(t, remote(s.await("db", "Ready"), "server").Error, "")
	var shares []float64
	for i, polls := 0, s.made(getServer); i < 7; i++ {
		shares = append(shares, polls[i+1].start.Sub(polls[i].end).Seconds()/min(2*time.Second<<i, 2*time.Minute).Seconds())
	}
	if least, most := slices.Min(shares), slices.Max(shares); least < 1 || most > 1.51 || most-least < 0.01 {
		t.Error("the pauses do not double with jitter; they are these multiples:", shares)
	}

	t.Log("Retry-After holds back all requests to the project")
	s.spend(time.Second)
	s.inject(on("GET /floatingips", 1, answer(429, "", "Retry-After", "300")))
	s.edit("db", "pollInterval: 5s")
	s.until(func() string { return "no 429 shows" }, func() bool { return strings.Contains(s.standing("db"), "(429") })
	s.await("db", "Ready Running", s.get("db").Status.FloatingIP)
	calls := len(s.made(""))
	s.spend(299 * time.Second)
	testkit.Equal(t, len(s.made("")), calls)
	s.spend(2 * time.Second)
	testkit.Equal(t, remote(s.await("db", "Ready"), "floatingIPs").Error, "")
}

func TestServerEndsByItsDeadline(t *testing.T) {
	s := newWorld(t)
	s.inject(on(postServer, 1, s.slow(time.Hour)))
	s.declare("db", "timeout: 40s")
	deadline := s.awaitStep("db", "create").Operation.Deadline
	op := s.await("db", "Error DeadlineExceeded", "40s", "step create").Operation
	s.quiet()
	testkit.Equal(t, []any{op.Deadline, op.EndTime.Sub(deadline.Time) < time.Second, s.made(postServer)[0].end.Sub(deadline.Time) < time.Second}, []any{deadline, true, true})

	t.Log("the server that it made all the same is noted, and nothing more is written")
	s.spend(10 * time.Minute)
	testkit.Equal(t, []any{s.await("db", "Error").ID, len(s.made("POST /servers")), len(s.made(postAddress))}, []any{s.cloud.Servers()[0].ID, 1, 0})

	t.Log("a restart keeps the deadline, and an interrupt comes before it")
	s.inject(s.seemsTo("BUILD", time.Hour))
	s.retry("db")
	deadline = s.get("db").Status.Operation.Deadline
	s.spend(10 * time.Second)
	s.restart()
	testkit.Equal(t, s.await("db", "Error DeadlineExceeded", "step build").Operation.Deadline, deadline)
	s.edit("db", "timeout: 1h")
	s.await("db", "Provisioning")
	testkit.Must(t, s.patch("db", "metadata: {annotations: {belay.dev/operation: interrupt}}"))
	s.await("db", "Error Interrupted")
	s.spend(time.Second)
	s.inject(nil)
	s.retry("db")
	s.await("db", "Ready")
	s.cloud.Want(1, 1)
}
