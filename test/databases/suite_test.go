//go:build e2e

package databases_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/testkit"
)

// This file is the one suite that every engine passes, with each server of its kind.

// subject is a running server. Its administrator logs in with password.
type subject interface {
	base() *server
	// fill generates at least two databases from the seed, with all kinds of objects and the edge values of all types,
	// and accounts if the engine restores those. It also stores 300 kB of random bytes. Every seed gives the databases the same names.
	fill(seed uint64)
	// spoil changes each of those databases: it deletes data, and adds some. It leaves the accounts alone.
	spoil()
	// addDatabases makes small databases.
	addDatabases(count int)
	// fingerprint describes all that the server holds, as the server itself shows it and not a dump tool.
	// It has one entry for each database, also for one that a restore has left behind, and may have others, such as for the accounts.
	fingerprint() map[string]string
}

// flavor is one version of one kind of server.
type flavor struct {
	name, blueprint string
	// variable is where the Blueprint looks for the password.
	variable string
	// tools is the folder in bin/tools with its programs. If it is empty they are the machine's own.
	tools string
	start func(t *testing.T, f flavor) subject
	// released means that the last release could back it up.
	released bool
}

// flavors is filled by each engine's tests.
var flavors []flavor

// program finds one of the flavor's programs.
func (f flavor) program(t *testing.T, name string) string {
	t.Helper()
	if f.tools == "" {
		return program(t, name, f.name)
	}
	path := filepath.Join(f.bin(), name)
	if !testkit.Exists(path) {
		t.Fatalf("%s is not installed; run `make bin/tools/%s`", path, f.tools)
	}
	return path
}

func (f flavor) bin() string { return filepath.Join(testkit.Root(), "bin", "tools", f.tools, "bin") }

// user begins a parallel test whose user has the flavor's programs on PATH. With -short, only the machine's own flavors are tested.
func (f flavor) user(t *testing.T) user {
	t.Helper()
	if f.tools == "" {
		return newUser(t, f.blueprint, f.variable)
	}
	testkit.Slow(t)
	u := newUser(t, f.blueprint, f.variable)
	u.Env[0] = "PATH=" + f.bin() + ":" + os.Getenv("PATH")
	return u
}

func eachFlavor(t *testing.T, test func(t *testing.T, f flavor, u user)) {
	t.Parallel()
	for _, f := range flavors {
		t.Run(f.name, func(t *testing.T) { test(t, f, f.user(t)) })
	}
}

// seeds are 1 to SEEDS, or the one in SEED.
func seeds() (all []uint64) {
	if seed, err := strconv.ParseUint(os.Getenv("SEED"), 10, 64); err == nil {
		return []uint64{seed}
	}
	count, _ := strconv.ParseUint(os.Getenv("SEEDS"), 10, 64)
	for seed := range max(count, 1) {
		all = append(all, seed+1)
	}
	return all
}

func TestRoundTripIsExact(t *testing.T) {
	t.Parallel()
	for _, f := range flavors {
		for _, seed := range seeds() {
			t.Run(fmt.Sprintf("%s/seed-%d", f.name, seed), func(t *testing.T) {
				u, s := f.user(t), f.start(t, f)
				s.fill(seed)
				saved := s.fingerprint()
				u.good(u.backup(s.base()))
				s.spoil()
				spoilt := s.fingerprint()
				if maps.Equal(spoilt, saved) {
					t.Fatal("the fingerprint does not show what has changed")
				}

				t.Log("without consent nothing changes")
				u.run(s.base(), []string{"restore", "latest", "--name", "refused"}, nil).Exits(1)
				equal(t, u.outcome("refused"), errs.NotEmpty)
				equal(t, s.fingerprint(), spoilt)

				t.Log("the same server")
				u.restore(s.base()).OK()
				equal(t, s.fingerprint(), saved)

				t.Log("an empty server needs no consent")
				s.base().stop()
				empty := f.start(t, f)
				u.run(empty.base(), []string{"restore", "latest"}, nil).OK()
				equal(t, empty.fingerprint(), saved)
				empty.base().stop()

				u.passes(u.drill())
				u.wantNoPassword()
			})
		}
	}
}

// halfWay names the entries of the old fingerprint that are now neither as they were nor as in the backup.
func halfWay(now, old, saved map[string]string) (names []string) {
	for name := range old {
		if now[name] != old[name] && now[name] != saved[name] {
			names = append(names, name)
		}
	}
	return names
}

func TestKilledRestoreIsFinishedByRetry(t *testing.T) {
	eachFlavor(t, func(t *testing.T, f flavor, u user) {
		s := f.start(t, f)
		s.fill(1)
		saved, relay := s.fingerprint(), startRelay(t, s.base())
		u.backup(relay.server).OK()
		s.spoil()
		relay.reset(0, nil)
		u.restore(relay.server).OK()
		requests := relay.reset(0, nil)

		// Most requests load, and the last few replace.
		shares := []float64{0.3, 0.6, 0.8, 0.9, 0.95, 0.99}
		if testing.Short() {
			shares = []float64{0.5, 0.95}
		}
		killed := 0
		for i, share := range shares {
			s.spoil()
			old, name := s.fingerprint(), "killed-"+strconv.Itoa(i)
			relay.reset(max(int64(share*float64(requests)), 1), u.killWorkers)
			result := u.run(relay.server, []string{"restore", "latest", "--overwrite", "--name", name}, nil)
			relay.reset(0, nil)
			if result.Status != 0 {
				killed++
				if mixed := halfWay(s.fingerprint(), old, saved); len(mixed) > 0 {
					t.Logf("after %.0f%% of the requests %q are half way, so the server has to be held", 100*share, mixed)
					u.run(relay.server, []string{"backup", "--blueprint", f.blueprint, "--name", name + "-backup"}, nil).Exits(1)
					equal(t, u.outcome(name+"-backup"), errs.TargetHeld)
				}
				u.Belay("retry", name).OK()
			}
			equal(t, s.fingerprint(), saved)
		}
		if killed == 0 {
			t.Fatal("no restore was killed")
		}
	})
}

// killWorkers is kill -9 on each worker, with all that it has started.
func (u user) killWorkers() {
	workers, _ := filepath.Glob(filepath.Join(u.Home, "workers", "*", "*"))
	for _, dir := range workers {
		proc.Marked(protocol.Variable + "=" + dir).Kill()
	}
}

func TestDamagedBackupCostsNoLiveData(t *testing.T) {
	eachFlavor(t, func(t *testing.T, f flavor, u user) {
		s := f.start(t, f)
		s.fill(2)
		saved := s.fingerprint()
		u.backup(s.base()).OK()
		s.spoil()
		old := s.fingerprint()
		u.Damage(u.Packs(repo)[0])
		u.restore(s.base()).Exits(1)
		now := s.fingerprint()
		equal(t, halfWay(now, old, saved), nil)
		equal(t, slices.Sorted(maps.Keys(now)), slices.Sorted(maps.Keys(old)))
		u.drill().Exits(1)
	})
}

func TestRunsOfResticDoNotGrowWithDatabases(t *testing.T) {
	eachFlavor(t, func(t *testing.T, f flavor, u user) {
		s, built := f.start(t, f), u.Bin
		u.Bin = u.Path("bin")
		u.Start("install", "-D", "-t", u.Bin, filepath.Join(built, "belay"), filepath.Join(built, "belay-agent")).End().OK()
		u.Write("bin/restic", fmt.Sprintf("#!/bin/sh\necho \"$*\" >>'%s'\nexec '%s/restic' \"$@\"\n", u.Path("runs"), built))
		testkit.Must(t, os.Chmod(u.Path("bin/restic"), 0o755))
		s.addDatabases(12)
		saved := s.fingerprint()
		u.backup(s.base()).OK()
		u.restore(s.base()).OK()
		equal(t, s.fingerprint(), saved)
		// One run stores the dumps and one the record, and the same two are read.
		runs := u.Read("runs")
		if stores, reads := strings.Count(runs, " backup --"), strings.Count(runs, " dump --"); stores != 2 || reads > 4 {
			t.Fatalf("restic stored %d times and read %d times:\n%s", stores, reads, runs)
		}
	})
}

func TestBackupOfTheReleaseRestores(t *testing.T) {
	testkit.Slow(t)
	eachFlavor(t, func(t *testing.T, f flavor, u user) {
		if !f.released {
			t.Skip("the release had no Blueprint for this server")
		}
		s := f.start(t, f)
		s.addDatabases(3)
		saved, current := s.fingerprint(), u.Bin
		u.Bin = testkit.Release(t)
		u.backup(s.base()).OK()
		u.KillDaemon()
		u.Bin = current
		empty := f.start(t, f)
		u.restore(empty.base()).OK()
		equal(t, empty.fingerprint(), saved)
		u.restore(s.base()).OK()
		equal(t, s.fingerprint(), saved)
		u.passes(u.drill())
	})
}
