//go:build e2e

// Package faults_test runs the whole operator, with real workers and a real API server, while it is killed and lied to.
// docs/reliability.md says what that shows.
package faults_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/testkit"
)

type counts struct {
	mu     sync.Mutex
	faults map[string]int
}

var tally = counts{faults: map[string]int{}}

func (c *counts) add(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[what]++
}

func (c *counts) print() {
	delete(c.faults, string(none))
	for _, what := range slices.Sorted(maps.Keys(c.faults)) {
		fmt.Println(c.faults[what], what)
	}
}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	// A controller would recover, and try again for ever.
	utilruntime.PanicHandlers = append(utilruntime.PanicHandlers, func(_ context.Context, cause any) {
		if cause != http.ErrAbortHandler { //nolint:errorlint // It is what was thrown.
			log.Fatalf("%v\n%s", cause, debug.Stack())
		}
	})
	m.Run()
	tally.print()
}

// TestScenarios runs each with the seed 0, which kills at every step, and with the seeds from 1 to SEEDS.
func TestScenarios(t *testing.T) {
	seeds, err := strconv.ParseUint(cmp.Or(os.Getenv("SEEDS"), "1"), 10, 16)
	testkit.Must(t, err)
	for seed := range seeds + 1 {
		for _, name := range slices.Sorted(maps.Keys(scenarios)) {
			t.Run(fmt.Sprint(name, "-", seed), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, seed)
				scenarios[name](w)
				w.wantNoLeak()
			})
		}
	}
}
