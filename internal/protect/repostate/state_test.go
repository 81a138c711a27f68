package repostate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// compare runs a round in which a mark written to a place shows in all that it reaches.
func (l *State) compare(reaches map[string][]string, writers, others []string) {
	for _, key := range slices.Concat(writers, others) {
		l.Add(key)
	}
	marks := map[string][]string{}
	for l.Round = NewRound(fmt.Sprint(len(l.Text())), time.Time{}, writers, others); len(l.Round.Steps) > 0; {
		step := l.Round.Steps[0]
		for _, reached := range reaches[step.Endpoint] {
			if step.Write {
				marks[reached] = append(marks[reached], l.Round.Mark(step.Endpoint))
			}
		}
		l.Round.Advance(slices.Clone(marks[step.Endpoint]))
	}
	l.Conclude()
}

func (l *State) damaged(keys ...string) (found []bool) {
	for _, key := range keys {
		_, damaged := l.DamageAt(key)
		found = append(found, damaged)
	}
	return found
}

func TestAMirrorThatGetsEveryMarkIsStillAReplica(t *testing.T) {
	for _, order := range [][]string{{"primary", "mirror"}, {"mirror", "primary"}} {
		var l State
		l.compare(map[string][]string{"primary": {"primary", "mirror"}, "mirror": {"mirror"}}, order, nil)
		testkit.Equal(t, []bool{l.Same("primary", "mirror"), l.Unsettled(order, nil)}, []bool{false, false})
	}
}

func TestPlacesThatPartAreToldApart(t *testing.T) {
	var l State
	both := []string{"a", "b"}
	l.compare(map[string][]string{"a": both, "b": both}, both, nil)
	testkit.Equal(t, []bool{l.Same("a", "b"), l.Unsettled(both, []string{"new"})}, []bool{true, true})
	l.compare(map[string][]string{"a": {"a"}, "b": {"b"}}, both, nil)
	testkit.Equal(t, l.Same("a", "b"), false)
}

func TestDamageConcernsAllThatAreNotKnownToBeReplicas(t *testing.T) {
	var l State
	learn := func(key string, health Health) { l.Amend(key, func(p *Endpoint) { p.Health.Merge(health) }) }
	found := time.Unix(1000, 0)
	learn("a", Health{Damage: Finding{Time: found}})
	testkit.Equal(t, l.damaged("a", "alias", "replica"), []bool{true, true, true})
	learn("checked", Health{SoundAt: found.Add(time.Hour)})
	testkit.Equal(t, l.damaged("a", "checked"), []bool{true, false})
	l.compare(map[string][]string{"a": {"a", "alias"}}, []string{"a"}, []string{"alias", "replica"})
	testkit.Equal(t, l.damaged("a", "alias", "replica", "unknown"), []bool{true, true, false, true})
	learn("alias", Health{SoundAt: found.Add(time.Hour)})
	testkit.Equal(t, l.damaged("a", "alias", "replica", "unknown"), []bool{false, false, false, false})
}

func TestWeeklyPrunesSpread(t *testing.T) {
	perHour := map[time.Time]int{}
	for n := range 200 {
		table, err := Settings{}.Timetable(Prune, v1alpha1.ShortID(fmt.Sprintf("%x", sha256.Sum256([]byte{byte(n)}))))
		testkit.Must(t, err)
		perHour[table.Next(time.Unix(0, 0)).Truncate(time.Hour)]++
	}
	if most := slices.Max(slices.Collect(maps.Values(perHour))); most > 8 {
		t.Fatalf("%d of 200 share an hour", most)
	}
}
