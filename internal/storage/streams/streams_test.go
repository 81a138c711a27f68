package streams

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safepipe"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// TestMain lets this program be the keeper that the package feed starts. Otherwise each keeper would run the tests again.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, safepipe.KeeperCommand) {
		safepipe.Keep()
		return
	}
	m.Run()
}

// fixture is a repository, and a restic that notes each of its runs.
type fixture struct {
	*testkit.Machine
	t      *testing.T
	writer *Writer
	// ctx is ended by the writer's Abort.
	ctx            context.Context
	produced, read atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Machine: testkit.NewMachine(t), t: t}
	f.PlantRepository("repo")
	f.Write("restic", fmt.Sprintf("echo \"$*\" >>'%s'\nexec '%s/restic' \"$@\"\n", f.Path("runs"), f.Bin))
	// Another process writes the script, since one that this process has open could not be run by a parallel test's child.
	f.Start("sh", "-c", "{ echo '#!/bin/sh'; cat restic; } >counted; chmod +x counted").End().OK()
	f.writer = &Writer{
		Client: &restic.Client{Binary: f.Path("counted"), CacheDir: f.Path("cache"), Repository: restic.Repository{URL: f.Path("repo"), Password: testkit.Password}},
		Run:    backup.Run{ID: "run", Host: "host", Source: "blueprint/test"}, Scratch: t.TempDir(),
		Report: func(produced, _ int64) { f.produced.Add(produced) },
	}
	f.ctx, f.writer.Abort = context.WithCancelCause(t.Context())
	return f
}

func text(content string) Producer {
	return func(_ context.Context, out io.Writer) error {
		_, err := io.WriteString(out, content)
		return err
	}
}

// store puts all streams at once, and returns a reader for what a listing of the repository then shows.
func (f *fixture) store(streams map[string]string, missing ...string) *Reader {
	f.t.Helper()
	var all sync.WaitGroup
	for name, content := range streams {
		all.Go(func() {
			if err := f.writer.Put(f.ctx, name, 0, text(content)); err != nil {
				f.t.Error(err)
			}
		})
	}
	all.Wait()
	parts, err := f.writer.Close(f.ctx, missing)
	testkit.Must(f.t, err)
	testkit.Equal(f.t, f.files(f.writer.Scratch), 0)
	catalogue, err := backup.List(f.ctx, f.writer.Client)
	testkit.Must(f.t, err)
	listed := catalogue.Backups[0]
	testkit.Equal(f.t, slices.SortedFunc(slices.Values(listed.Parts), func(a, b backup.Part) int { return strings.Compare(a.Name, b.Name) }), parts)
	return &Reader{Client: f.writer.Client, From: listed, Scratch: f.t.TempDir(), Report: func(read int64) { f.read.Add(read) }}
}

func (f *fixture) wantStreams(r *Reader, streams map[string]string) {
	f.t.Helper()
	testkit.Equal(f.t, r.Names(), slices.Sorted(maps.Keys(streams)))
	for _, name := range r.Names() {
		got, err := r.Text(f.ctx, name)
		if size, _ := r.Size(name); err != nil || got != streams[name] || size != int64(len(got)) {
			f.t.Fatalf("%q has %d bytes and is listed with %d, want %d: %v", name, len(got), size, len(streams[name]), err)
		}
	}
}

func (f *fixture) runs(verb string) int { return strings.Count(f.Read("runs"), " "+verb+" --") }

func (f *fixture) files(directory string) int {
	entries, err := os.ReadDir(directory)
	testkit.Must(f.t, err)
	return len(entries)
}

func TestSmallStreamsShareOneRunOfRestic(t *testing.T) {
	f := newFixture(t)
	streams := map[string]string{"empty": "", "databases/-o'd\"d =,`%2F\\é:1.sql": "odd", "databases/" + strings.Repeat("long", 50): "long", "[a]*": "glob"}
	total := int64(len("oddlongglob"))
	for i := range 40 {
		streams[fmt.Sprintf("databases/%d.sql", i)], total = testkit.Noise(byte(i), 1000), total+1000
	}
	r := f.store(streams)
	f.wantStreams(r, streams)
	f.wantStreams(r, streams)
	testkit.Equal(t, []int{f.runs("backup"), f.runs("dump")}, []int{1, 1})
	testkit.Equal(t, []int64{f.produced.Load(), f.read.Load()}, []int64{total, total})
	testkit.Equal(t, f.Restic("repo", "dump", "latest", "/databases/7.sql").OK().Out, streams["databases/7.sql"])

	_, err := r.Text(f.ctx, "emty")
	testkit.Equal(t, errs.From(err).Reason, errs.NoMatch)
	testkit.Contains(t, err.Error(), "empty")
}

func TestLargeStreamGetsASnapshotOfItsOwn(t *testing.T) {
	f := newFixture(t)
	f.writer.room = 1000 * roomFactor
	streams := map[string]string{"below": testkit.Noise(1, 999), "at": testkit.Noise(2, 1000), "above": testkit.Noise(3, 3*copyBuffer)}
	// One that is expected to be large does not wait on the disk, and may turn out empty.
	testkit.Must(t, f.writer.Put(f.ctx, "expected", 1001, text("small")))
	testkit.Must(t, f.writer.Put(f.ctx, "empty", 1001, text("")))
	r := f.store(streams)
	streams["expected"], streams["empty"] = "small", ""
	f.wantStreams(r, streams)
	testkit.Equal(t, strings.Count(f.Read("runs"), "--stdin-filename"), 3)
	testkit.Equal(t, len(backup.Snapshots(r.From.Parts)), 4)
}

func TestBundlesAreBounded(t *testing.T) {
	f := newFixture(t)
	f.writer.room = 1000 * roomFactor
	streams := map[string]string{}
	for i := range 3 * bundleFactor {
		name := fmt.Sprintf("%02d", i)
		streams[name] = testkit.Noise(byte(i), 999)
		testkit.Must(t, f.writer.Put(f.ctx, name, 0, text(streams[name])))
	}
	r := f.store(nil)
	f.wantStreams(r, streams)
	testkit.Equal(t, []int{f.runs("backup"), f.runs("dump"), f.files(r.Scratch)}, []int{3, 3, keptBundles * bundleFactor})
	f.wantStreams(r, streams) // also those of the bundle that had to go
}

func TestNamesThatDifferInCaseAreKeptApart(t *testing.T) {
	f := newFixture(t)
	streams := map[string]string{"shop": "lower", "Shop": "upper"}
	r := f.store(streams)
	f.wantStreams(r, streams)
	testkit.Equal(t, len(backup.Snapshots(r.From.Parts)), 2)
}

func TestFailingProducerStoresNothingAndCostsNoOther(t *testing.T) {
	f := newFixture(t)
	f.writer.room = 1000 * roomFactor
	broken := errors.New("the dump broke off")
	for _, size := range []int{0, 10, 3 * copyBuffer} {
		for _, failure := range []error{broken, io.EOF} {
			err := f.writer.Put(f.ctx, "broken", 0, func(ctx context.Context, out io.Writer) error {
				return errors.Join(text(testkit.Noise(1, size))(ctx, out), failure)
			})
			if err == nil || err.Error() != failure.Error() || errors.Is(err, io.EOF) {
				t.Fatalf("after %d bytes and %v: %v", size, failure, err)
			}
		}
	}
	for _, name := range []string{"", ".", "../up", "/top", "a//b"} {
		testkit.Equal(t, errs.From(f.writer.Put(f.ctx, name, 0, text("x"))).Reason, errs.Invalid)
	}
	sound := map[string]string{"sound": "x"}
	r := f.store(sound, "one is missing; cure it", "so is another")
	f.wantStreams(r, sound)
	testkit.Contains(t, r.From.Problem, "one is missing; cure it", "so is another")
}

func TestFailingStorageEndsTheBackup(t *testing.T) {
	for name, spoil := range map[string]func(*Writer){
		"repository": func(w *Writer) { w.Client.Repository.Password = "wrong" },
		"scratch":    func(w *Writer) { w.Scratch = filepath.Join(w.Scratch, "gone") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			spoil(f.writer)
			// This producer never ends by itself.
			err := f.writer.Put(f.ctx, "endless", 1<<40, func(ctx context.Context, out io.Writer) error {
				_, _ = io.WriteString(out, "begun")
				<-ctx.Done()
				return ctx.Err()
			})
			if !errs.Is(err, errs.WrongPassword) && !errors.Is(err, os.ErrNotExist) || !errors.Is(context.Cause(f.ctx), err) {
				t.Fatalf("Put returned %v, and the backup was ended with %v", err, context.Cause(f.ctx))
			}
		})
	}
}

func TestNoRoomInTheScratchFolder(t *testing.T) {
	f := newFixture(t)
	streams := map[string]string{"a": "first", "b": "second"}
	r := f.store(streams)
	path, err := r.Fetch(f.ctx, "a")
	testkit.Must(t, err)
	testkit.Equal(t, testkit.Read(path), "first")

	r = &Reader{Client: r.Client, From: r.From, Scratch: f.Path("gone"), Report: r.Report}
	if _, err := r.Fetch(f.ctx, "a"); !errors.Is(err, ErrNoRoom) {
		t.Fatal(err)
	}
	f.wantStreams(r, streams)

	full := &os.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
	r.Scratch = t.TempDir()
	_, err = r.save(func(io.Writer) error { return full })
	testkit.Equal(t, errs.From(err).Reason, errs.DiskFull)
	testkit.Equal(t, f.files(r.Scratch), 0)
}

func TestBackupNeedsNextToNoRoom(t *testing.T) {
	f := newFixture(t)
	f.writer.room = 1
	streams := map[string]string{"a": "first", "b": "second"}
	r := f.store(streams)
	f.wantStreams(r, streams)
	testkit.Equal(t, strings.Count(f.Read("runs"), "--stdin-filename"), 2)
}

func TestDamagedStreamCostsNoOtherOfItsBundle(t *testing.T) {
	f := newFixture(t)
	streams := map[string]string{"a": "before", "m": testkit.Noise(1, 300_000), "z": "after"}
	r := f.store(streams)
	f.Damage(f.Packs("repo")[0])
	for _, name := range []string{"a", "z"} {
		got, err := r.Text(f.ctx, name)
		testkit.Must(t, err)
		testkit.Equal(t, got, streams[name])
	}

	// A consumer that ignores the error does not hide it, and a program never sees the end of its input.
	err := r.Read(f.ctx, "m", func(in io.Reader) error {
		_, _ = io.Copy(io.Discard, in)
		return nil
	})
	testkit.Equal(t, errs.From(err).Reason, errs.Damaged)
	err = r.Feed(f.ctx, "m", exec.Command("sh", "-c", `cat >/dev/null; touch "$0"`, f.Path("committed")), nil)
	testkit.Equal(t, errs.From(err).Reason, errs.Damaged)
	testkit.Equal(t, testkit.Exists(f.Path("committed")), false)
}

func TestStreamOfAnotherSizeThanListedIsDamaged(t *testing.T) {
	f := newFixture(t)
	r := f.store(map[string]string{"a": "first", "b": "second"})
	r.From.Parts[0].Bytes++
	_, err := r.Text(f.ctx, r.From.Parts[0].Name)
	testkit.Equal(t, errs.From(err).Reason, errs.Damaged)
}

func TestReadingMayStopEarlyOrBeFiltered(t *testing.T) {
	f := newFixture(t)
	r := f.store(map[string]string{"long": "head" + testkit.Noise(1, 8*copyBuffer)})
	head := make([]byte, 4)
	testkit.Must(t, r.Read(f.ctx, "long", func(in io.Reader) error {
		_, err := io.ReadFull(in, head)
		return err
	}))
	testkit.Equal(t, string(head), "head")

	load := func(failure error) error {
		return r.Feed(f.ctx, "long", exec.Command("sh", "-c", `cat >"$0.part"; mv "$0.part" "$0"`, f.Path("loaded")), func(out io.Writer, in io.Reader) error {
			_, err := io.CopyN(out, in, 4)
			return errors.Join(err, failure)
		})
	}
	refused := errors.New("the filter refuses")
	if err := load(refused); !errors.Is(err, refused) || testkit.Exists(f.Path("loaded")) {
		t.Fatalf("the program has seen the end of its input: %v", err)
	}
	testkit.Must(t, load(nil))
	testkit.Equal(t, f.Read("loaded"), "head")
}

func TestStagedStreamCountsAsItIsLoaded(t *testing.T) {
	f := newFixture(t)
	from := f.store(map[string]string{"dump": strings.Repeat("x", 1000)})
	loaded := from.Stage("dump")
	testkit.Must(t, from.Copy(t.Context(), "dump", io.Discard))
	counted := []int64{f.read.Load()}
	for _, share := range []float64{0.5, 0.25, 1.5} {
		loaded(share)
		counted = append(counted, f.read.Load())
	}
	testkit.Equal(t, counted, []int64{200, 600, 600, 1000})
}

func TestStoreStartsItsProducerOnlyWhenResticReads(t *testing.T) {
	f := newFixture(t)
	produce := func(out io.Writer) (int64, error) {
		locks, err := os.ReadDir(f.Path("repo/locks"))
		if len(locks) == 0 {
			return 0, errors.Join(err, errors.New("the producer was started before restic had its lock"))
		}
		n, err := io.WriteString(out, "dump")
		return int64(n), err
	}
	part, _, err := Store(f.ctx, f.writer.Client, f.writer.Run, "dump", produce, func() {})
	testkit.Must(t, err)
	testkit.Equal(t, part.Bytes, 4)

	f.writer.Client.Repository.Password = "another"
	_, _, err = Store(f.ctx, f.writer.Client, f.writer.Run, "dump", func(io.Writer) (int64, error) {
		t.Error("the producer was started for a repository that does not open")
		return 0, nil
	}, func() {})
	testkit.Equal(t, errs.From(err).Reason, errs.WrongPassword)
}
