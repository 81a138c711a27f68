package lock

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func pvc(arrival int, stage State, use Use) Request {
	id := fmt.Sprint(arrival)
	return Request{Holder: Holder{UID: id, Series: id, Since: time.Unix(int64(arrival), 0)}, State: stage, Use: use}
}

func urgent(c Request) Request {
	c.Urgent = true
	return c
}

func TestBlocker(t *testing.T) {
	shared, alone := Use{}, Use{Exclusive: true}
	wreck := pvc(1, Abandoned, Use{Exclusive: true, Scope: "/a"})
	retry := pvc(5, Waiting, wreck.Use)
	retry.Series = wreck.Series
	for name, c := range map[string]struct {
		other, own Request
		blocked    bool
	}{
		"backups share":                        {pvc(1, Held, shared), pvc(5, Waiting, shared), false},
		"a prune waits for a backup":           {pvc(9, Held, shared), pvc(5, Waiting, alone), true},
		"a backup does not pass a prune":       {pvc(1, Waiting, alone), pvc(5, Waiting, shared), true},
		"nor wait for a later one":             {pvc(9, Waiting, alone), pvc(5, Waiting, shared), false},
		"a restore passes a waiting prune":     {pvc(1, Waiting, alone), urgent(pvc(5, Waiting, shared)), false},
		"but not a running one":                {pvc(1, Held, alone), urgent(pvc(5, Waiting, shared)), true},
		"a wreck covers what is below it":      {wreck, pvc(5, Waiting, Use{Scope: "/a/b"}), true},
		"and what is above it":                 {wreck, pvc(5, Waiting, Use{Scope: "/"}), true},
		"but not a name that begins alike":     {wreck, pvc(5, Waiting, Use{Scope: "/ab"}), false},
		"nor its own retry":                    {wreck, retry, false},
		"an empty destination needs no parent": {pvc(1, Held, Use{Scope: "/a"}), pvc(5, Waiting, Use{Exclusive: true, Scope: "/a/out", ExactScope: true}), false},
	} {
		if _, blocked := Blocker(c.own, []Request{c.other, c.own}); blocked != c.blocked {
			t.Errorf("%s: blocked is %v", name, blocked)
		}
	}
}

func TestOnlyACheckYieldsAndOnlyToARestore(t *testing.T) {
	check, prune := pvc(1, Held, Use{Exclusive: true, Preemptible: true}), pvc(1, Held, Use{Exclusive: true})
	backup := pvc(2, Waiting, Use{})
	displaced := func(holder, waiter Request) bool {
		_, found := Preemptor(holder, []Request{holder, waiter})
		return found
	}
	if !displaced(check, urgent(backup)) || displaced(check, backup) || displaced(prune, urgent(backup)) {
		t.Error("the wrong work was displaced")
	}
}

// Sets want some of three gates, arrive without end, and look and finish in any order.
func TestNoCollisionDeadlockOrStarvation(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var live []Request
		wants, arrivals := map[string]int{}, 0
		others := func(c Request) []Request {
			return slices.DeleteFunc(slices.Clone(live), func(o Request) bool { return wants[o.UID]&wants[c.UID] == 0 })
		}
		for turn := range 3000 {
			for len(live) < 8 {
				arrivals++
				c := pvc(turn*10+arrivals%10, Waiting, Use{Exclusive: random.IntN(6) == 0})
				c.Urgent, wants[c.UID] = !c.Exclusive && random.IntN(10) == 0, 1+random.IntN(7)
				live = append(live, c)
			}
			if age := turn - int(live[0].Since.Unix())/10; age > 500 {
				t.Fatalf("seed %d: %+v has waited %d turns", seed, live[0], age)
			}
			i := random.IntN(len(live))
			if live[i].State == Held {
				live = slices.Delete(live, i, i+1)
			} else if _, blocked := Blocker(live[i], others(live[i])); !blocked {
				if slices.ContainsFunc(others(live[i]), func(o Request) bool { return o.State == Held && (o.Exclusive || live[i].Exclusive) }) {
					t.Fatalf("seed %d: %+v went through with %+v", seed, live[i], live)
				}
				live[i].State = Held
			}
		}
	}
}
