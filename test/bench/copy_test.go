//go:build bench

package bench_test

import (
	"slices"
	"testing"

	"belay.dev/belay/internal/testkit"
)

func TestCopyAgainstRestic(t *testing.T) {
	m := testkit.NewMachine(t).With("RESTIC_FROM_PASSWORD=" + testkit.Password)
	fill(t, m.Path("data"), 0, 64)
	m.Belay("backup", "data", "-r", "./source").OK()
	m.Restic("blank", "init", "--from-repo", "source", "--copy-chunker-params").OK()
	var own, bare []float64
	belay := func() {
		own = append(own, timed(func() { m.Belay("copy", "-r", "./source", "--to", "./repo").OK("copied: 1") }))
	}
	stock := func() { bare = append(bare, timed(func() { m.Restic("repo", "copy", "--from-repo", "source").OK() })) }
	for order := []func(){stock, belay}; len(own) < rounds; slices.Reverse(order) {
		for _, run := range order {
			blank(t, m)
			m.KillDaemon()
			run()
		}
	}
	limit := 1.05*testkit.Median(bare) + 3
	testkit.Report(testkit.Median(own) <= limit, "copy of 2 GiB: %.1f s against restic's %.1f s; the limit is %.1f s (rounds: %.1f against %.1f)",
		testkit.Median(own), testkit.Median(bare), limit, own, bare)
	before := len(m.Packs("repo"))
	m.Write("data/new", testkit.Noise(1, 1<<20))
	m.Belay("backup", "data", "-r", "./source").OK()
	took := timed(belay)
	t.Logf("the next copy, of 1 MiB that is new, takes %.1f s and adds %d packs to %d", took, len(m.Packs("repo"))-before, before)
}
