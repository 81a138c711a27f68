//go:build bench

// Package bench_test measures the figures of docs/performance.md. A miss is reported, and fails nothing.
package bench_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/testkit"
)

const (
	fileSize = 32 << 20
	rounds   = 5
)

// fill writes files that neither compress nor repeat.
func fill(t *testing.T, dir string, from, to int) {
	testkit.Must(t, os.MkdirAll(dir, 0o755))
	for i := from; i < to; i++ {
		file, err := os.Create(filepath.Join(dir, strconv.Itoa(i)))
		testkit.Must(t, err)
		_, err = io.CopyN(file, rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}), fileSize)
		testkit.Must(t, err)
		testkit.Must(t, file.Close())
	}
}

func timed(run func()) float64 {
	syscall.Sync()
	start := time.Now()
	run()
	return time.Since(start).Seconds()
}

// blank makes "repo" a new copy of one empty repository, so that every run pays the same for its key.
func blank(t *testing.T, m *testkit.Machine) {
	if !testkit.Exists(m.Path("blank")) {
		m.Restic("blank", "init").OK()
	}
	testkit.Must(t, os.RemoveAll(m.Path("repo")))
	testkit.Must(t, os.CopyFS(m.Path("repo"), os.DirFS(m.Path("blank"))))
}

func TestOverheadOverRestic(t *testing.T) {
	m := testkit.NewMachine(t)
	fill(t, m.Path("data"), 0, 64)
	seconds := map[string][]float64{}
	measure := func(name string, run func() testkit.Result) {
		m.KillDaemon() // so Belay's time includes starting one
		seconds[name] = append(seconds[name], timed(func() { run().OK() }))
	}
	bare := func() {
		measure("bare backup", func() testkit.Result { return m.Restic("repo", "backup", m.Path("data")) })
		measure("bare restore", func() testkit.Result { return m.Restic("repo", "restore", "latest", "--target", "out") })
	}
	belay := func() {
		measure("backup", func() testkit.Result { return m.Belay("backup", "data", "-r", "./repo") })
		measure("restore", func() testkit.Result { return m.Belay("restore", "latest", "-r", "./repo", "--to", "out") })
	}
	for order := []func(){bare, belay}; len(seconds["backup"]) < rounds; slices.Reverse(order) {
		for _, run := range order {
			blank(t, m)
			run()
			testkit.Must(t, os.RemoveAll(m.Path("out")))
		}
	}
	for _, name := range []string{"backup", "restore"} {
		own, base := testkit.Median(seconds[name]), testkit.Median(seconds["bare "+name])
		limit := map[string]float64{"backup": 1.05*base + 1, "restore": 1.03*base + 3}[name]
		testkit.Report(own <= limit, "%s of 2 GiB: %.1f s against restic's %.1f s; the limit is %.1f s (rounds: %.1f against %.1f)",
			name, own, base, limit, seconds[name], seconds["bare "+name])
	}
}

func blueprint(m *testkit.Machine, scripts ...string) {
	text := "apiVersion: belay.dev/v1alpha1\nkind: Blueprint\nmetadata: {name: bench}\nactions:\n  backup:\n    phases:\n"
	for i, script := range scripts {
		text += fmt.Sprintf("    - {name: p%d, func: Task, args: {command: [bash, -c, %q]}}\n", i, script)
	}
	m.Write("bp.yaml", text)
}

// The gap is between the phases' own commands, so it includes ending one worker and starting the next.
func TestGapBetweenPhases(t *testing.T) {
	m := testkit.NewMachine(t).With("LC_ALL=C")
	// Each write holds the whole status, so the gap grows with the number of phases.
	for _, phases := range []int{11, 101} {
		blueprint(m, slices.Repeat([]string{"echo $EPOCHREALTIME >>times"}, phases)...)
		var gaps []float64
		for len(gaps) < 200 {
			m.Write("times", "")
			m.Belay("run", "backup", "-b", "bp.yaml").OK()
			stamps := strings.Fields(m.Read("times"))
			for i := 1; i < len(stamps); i++ {
				before, _ := strconv.ParseFloat(stamps[i-1], 64)
				after, _ := strconv.ParseFloat(stamps[i], 64)
				gaps = append(gaps, 1000*(after-before))
			}
		}
		slices.Sort(gaps)
		p95 := gaps[len(gaps)*95/100]
		testkit.Report(p95 <= 100, "gap between two of %d phases: %.0f ms at p95, %.0f ms median, over %d gaps; the limit is 100 ms", phases, p95, testkit.Median(gaps), len(gaps))
	}
}

func TestProgressFollowsTime(t *testing.T) {
	m := testkit.NewMachine(t)
	for files, target := 0, 128; ; {
		fill(t, m.Path("data"), files, target)
		files = target
		blank(t, m)
		syscall.Sync()
		name := fmt.Sprint("steady-", files)
		m.Belay("backup", "data", "-r", "./repo", "--name", name, "--detach").OK()
		var status v1alpha1.ActionSetStatus
		shown := map[time.Time]float64{}
		// Sampled on a clock of its own, so that a stale figure counts against Belay.
		for tick := time.Tick(730 * time.Millisecond); !status.State.Finished(); <-tick {
			status = testkit.Decode[v1alpha1.ActionSet](m.Belay("get", "actionset", name, "-o", "json").OK()).Status
			if status.State == v1alpha1.StateRunning {
				shown[time.Now()], _ = strconv.ParseFloat(status.Progress.PercentCompleted, 64)
			}
		}
		m.Belay("wait", name).OK()
		took, worst := status.EndTime.Sub(status.StartTime.Time).Seconds(), 0.0
		if took < 30 {
			target = int(float64(files) * 38 / took)
			continue
		}
		for at, percent := range shown {
			worst = max(worst, math.Abs(percent-max(10, 100*at.Sub(status.StartTime.Time).Seconds()/took)))
		}
		testkit.Report(worst <= 10, "progress: at most %.1f points from the share of time, over %d samples of a %.0f s backup of %.1f GiB; the limit is 10",
			worst, len(shown), took, float64(files*fileSize)/(1<<30))
		return
	}
}

func TestAgentMemory(t *testing.T) {
	m := testkit.NewMachine(t)
	blank(t, m)
	fill(t, m.Path("data"), 0, 32)
	blueprint(m,
		"yes 'a line of a chatty script' | head -c 1000000000", "head -c 10000000 /dev/zero",
		"kando backup-stream x -- cat data/*", "kando output done yes")
	m.Write("bp.yaml", m.Read("bp.yaml")+"  restore:\n    phases:\n    - {name: load, func: Task, args: {command: [kando, restore-stream, x, --, wc, -c]}}\n")

	var peak, peakSum int
	for _, args := range [][]string{{"backup", "data", "-r", "./repo"}, {"run", "backup", "-b", "bp.yaml", "-r", "./repo", "--name", "first"}, {"run", "restore", "--from", "first"}} {
		run, ended := m.StartBelay(args...), make(chan testkit.Result)
		go func() { ended <- run.End() }()
		for running := true; running; {
			select {
			case result := <-ended:
				result.OK()
				running = false
			case <-time.After(20 * time.Millisecond):
				largest, sum := agentMemory(m)
				peak, peakSum = max(peak, largest), max(peakSum, sum)
			}
		}
	}
	testkit.Report(peak > 0 && peakSum < 30_000, "agent memory: %.1f MB at its peak, and %.1f MB with its kando processes; the limit is 30 MB", float64(peak)*1024/1e6, float64(peakSum)*1024/1e6)
}

// agentMemory returns the high-water marks, in KiB, of the processes that run belay-agent's program.
func agentMemory(m *testkit.Machine) (largest, sum int) {
	dirs, _ := filepath.Glob(filepath.Join(m.Home, "workers", "*", "*", "job.json"))
	for _, dir := range dirs {
		for _, pid := range proc.Marked(protocol.Variable + "=" + filepath.Dir(dir)).List() {
			program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
			if kib := highWater(pid); filepath.Base(program) == "belay-agent" {
				largest, sum = max(largest, kib), sum+kib
			}
		}
	}
	return largest, sum
}

// highWater is the most memory that a process has had, in KiB, or 0 once it has ended.
func highWater(pid int) (kib int) {
	_, rest, _ := strings.Cut(testkit.Read(fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")
	_, _ = fmt.Sscan(rest, &kib)
	return kib
}
