package share

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

type sample struct {
	Labels map[string]string
	Steps  []step
	Next   *step
}

type step struct {
	Name    string
	Bytes   int64
	Share   float64
	Done    bool
	At      *time.Time
	private string
}

func generate(seed uint64) *sample {
	random := rand.New(rand.NewPCG(seed, 1))
	word := func() string { return fmt.Sprint("w", random.IntN(3)) }
	made := &sample{Labels: map[string]string{word(): word()}, Steps: make([]step, random.IntN(3), 4)}
	for i := range made.Steps {
		made.Steps[i] = step{Name: word(), Bytes: random.Int64N(2), Share: float64(random.IntN(3)), Done: random.IntN(2) == 0}
	}
	made.Next = &step{private: word(), At: new(time.Unix(random.Int64N(3), 0))}
	return made
}

func TestSharingChangesNoValue(t *testing.T) {
	for _, size := range []int{1, 7, 4096} {
		pool := NewPool(size)
		var shared []*sample
		for seed := range uint64(500) {
			shared = append(shared, generate(seed))
			pool.Share(shared[seed])
		}
		for seed, got := range shared {
			if want := generate(uint64(seed)); !reflect.DeepEqual(got, want) {
				t.Fatalf("with %d slots, %+v has become %+v", size, want, got)
			}
		}
	}
}

func TestEqualPartsAreStoredOnce(t *testing.T) {
	pool := NewPool(1 << 20)
	build := func() *sample {
		return &sample{Labels: map[string]string{"a": "b"}, Steps: append(make([]step, 0, 4), step{Bytes: 1})}
	}
	first, second := build(), build()
	pool.Share(first, second)
	if &first.Steps[0] != &second.Steps[0] || cap(first.Steps) != 1 || reflect.ValueOf(first.Labels).Pointer() != reflect.ValueOf(second.Labels).Pointer() {
		t.Error("equal parts have memory of their own")
	}
}
