//go:build bench

package bench_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestLookingInsideBesideRestic(t *testing.T) {
	for _, size := range []struct{ files, bytes int }{{10, 1 << 10}, {100_000, 512 << 20}} {
		m := testkit.NewMachine(t)
		blank(t, m)
		m.Write("data/one", testkit.Noise(1, size.bytes))
		for _, files := range []int{size.files, size.files / 10} {
			for i := range files {
				m.Write(fmt.Sprintf("data/%d/%d", i%1000, i), fmt.Sprint(i, files))
			}
			m.Belay("backup", "data", "-r", "./repo").OK()
		}
		made := testkit.Decode[[]backup.Backup](m.JSON("backups", "-r", "./repo").OK())
		m.KillDaemon()
		first, second := made[0].Parts[0].Snapshot, made[1].Parts[0].Snapshot
		quietly := func(program, args string) float64 {
			return timed(func() { m.Start("sh", "-c", filepath.Join(m.Bin, program)+" -r ./repo "+args+" >/dev/null").End().OK() })
		}
		for _, pair := range [][2]string{
			{"ls latest", "ls -l " + second},
			{"cat latest /one", "dump " + second + " " + m.Path("data/one")},
			{"diff " + made[0].ID + " latest", "diff " + first + " " + second},
		} {
			var own, base []float64
			for range rounds {
				own = append(own, quietly("belay", "--local "+pair[0]))
				base = append(base, quietly("restic", pair[1]))
			}
			limit := 1.2*testkit.Median(base) + 0.3
			testkit.Report(testkit.Median(own) <= limit, "%s with %d files: %.2f s against restic's %.2f s; the limit is %.2f s (rounds: %.2f against %.2f)",
				strings.Fields(pair[0])[0], size.files, testkit.Median(own), testkit.Median(base), limit, own, base)
		}
	}
}
