//go:build e2e

package faults_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"time"
)

type fault string

const (
	none       fault = ""
	dieBefore  fault = "kills before a step"
	dieAfter   fault = "kills after a step"
	refuse     fault = "answers of 5xx"
	loseReply  fault = "lost replies"
	conflict   fault = "conflicts"
	staleEvent fault = "delayed watch events"
)

// step is a request, or a call to a worker.
type step struct {
	name string
	// conditional writes name a resourceVersion, and so can conflict.
	write, conditional bool
}

// plan gives each step its fault. With no seed, the operator dies before each different write, and then after it.
type plan struct {
	seed uint64

	mu   sync.Mutex
	seen map[string]uint64
}

// dice depend on the step and on how often that has come up, and so not on the order of goroutines.
func (p *plan) dice(name string) (nth uint64, _ *rand.Rand) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		p.seen = map[string]uint64{}
	}
	p.seen[name]++
	hash := fnv.New64a()
	fmt.Fprint(hash, name, p.seen[name])
	return p.seen[name], rand.New(rand.NewPCG(p.seed, hash.Sum64()))
}

func (p *plan) decide(s step) fault {
	nth, dice := p.dice(s.name)
	roll := dice.IntN(100)
	switch {
	case p.seed == 0 && s.write:
		return map[uint64]fault{1: dieBefore, 2: dieAfter}[nth]
	case p.seed == 0 || !s.write && roll >= 3:
		return none
	case !s.write || roll < 6:
		return refuse
	case roll < 14:
		return loseReply
	case roll < 20 && s.conditional:
		return conflict
	case roll >= 96:
		return []fault{dieBefore, dieAfter}[roll%2]
	}
	return none
}

// lag keeps the operator's cache behind.
func (p *plan) lag(watch string) time.Duration {
	if _, dice := p.dice(watch); p.seed != 0 && dice.IntN(3) == 0 {
		return time.Duration(dice.IntN(300)) * time.Millisecond
	}
	return 0
}

var (
	// telling are the fields that set one write of an object apart from the next, and are the same when it is repeated.
	telling = regexp.MustCompile(`"(lastRule|state|stage|status|finalizers|holderIdentity)":("\w*"|\[|null)|\\"stage\\":\\"\w+`)
	// chosen are the parts of a name that differ each time it is chosen.
	chosen = regexp.MustCompile(`-\d{8}-\d{6}[-\w]*|[0-9a-f-]{32,}`)
	named  = regexp.MustCompile(`"name":"[^"]*"`)
)

func nameOf(method, path, body string) string {
	_, metadata, _ := strings.Cut(body, `"metadata":`)
	return chosen.ReplaceAllString(method+" "+path+" "+named.FindString(metadata), "") + strings.Join(telling.FindAllString(body, -1), "")
}
