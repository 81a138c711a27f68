//go:build bench

package bench_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/restic/seal"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/miniokit"
)

// delay passes bytes on after half a round trip. At most window bytes are on their way, as TCP's buffers allow by Linux's defaults.
func delay(to, from net.Conn, roundTrip time.Duration) {
	const chunk, window = 64 << 10, 3 << 20
	type packet struct {
		data []byte
		due  time.Time
	}
	// A sender's window opens only after a whole round trip, and this queue's after half of one.
	packets := make(chan packet, window/chunk/2)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, chunk)
			n, err := from.Read(data)
			if n > 0 {
				packets <- packet{data[:n], time.Now().Add(roundTrip / 2)}
			}
			if err != nil {
				return
			}
		}
	}()
	for each := range packets {
		time.Sleep(time.Until(each.due))
		_, _ = to.Write(each.data)
	}
	_ = to.Close()
}

// distant returns the URL of the same repository behind a proxy. A new connection costs two more round trips, as with TCP and TLS.
func distant(t *testing.T, repository string, roundTrip time.Duration) string {
	near, err := url.Parse(strings.TrimPrefix(repository, "s3:"))
	testkit.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(2 * roundTrip)
				if server, err := net.Dial("tcp", near.Host); err == nil {
					go delay(server, client, roundTrip)
					delay(client, server, roundTrip)
				}
			}()
		}
	}()
	return strings.Replace(repository, near.Host, listener.Addr().String(), 1)
}

// coldRace times two commands in turns, each with empty caches as in a new pod, and returns the medians.
func coldRace(t *testing.T, m *testkit.Machine, prepare func(), own, bare func() testkit.Result) (ownTime, bareTime float64) {
	var seconds [2][]float64
	for round := range 3 {
		for turn := range 2 {
			who := (round + turn) % 2
			prepare()
			m.Belay("get", "repositories").OK() // The daemon runs, as the operator would.
			for _, cache := range []string{filepath.Join(m.Home, "cache"), m.Path("bare-cache")} {
				testkit.Must(t, os.RemoveAll(cache))
			}
			run := []func() testkit.Result{own, bare}[who]
			seconds[who] = append(seconds[who], timed(func() { run().OK() }))
		}
	}
	return testkit.Median(seconds[0]), testkit.Median(seconds[1])
}

func stock(m *testkit.Machine, repository string, args ...string) testkit.Result {
	return m.Start(filepath.Join(testkit.Bin(m.T), "restic"), append([]string{"--cache-dir", m.Path("bare-cache"), "-r", repository}, args...)...).End()
}

func newestSnapshot(m *testkit.Machine, repository, path string) string {
	type snapshot struct{ ID string }
	return testkit.Decode[[]snapshot](stock(m, repository, "snapshots", "--json", "--path", path, "latest").OK())[0].ID
}

// upload copies a repository from a directory into the store, and returns its URL.
func upload(m *testkit.Machine, store *miniokit.Server, directory string) string {
	repository := store.URL(miniokit.Plain, directory)
	remote := fmt.Sprintf(":s3,provider=Minio,env_auth=true,endpoint=%q:%s/%s", strings.TrimSuffix(repository[len("s3:"):], "/"+miniokit.Plain+"/"+directory),
		miniokit.Plain, directory)
	m.Start("rclone", "copy", "--transfers", "8", m.Path(directory), remote).End().OK()
	return repository
}

func TestRestoreFromFarAway(t *testing.T) {
	store := miniokit.Start(t, "127.0.0.1")
	m := testkit.NewMachine(t).With(store.Env()...)
	goRoot := strings.TrimSpace(m.Start("go", "env", "GOROOT").End().OK().Out)
	testkit.Must(t, os.CopyFS(m.Path("small"), os.DirFS(filepath.Join(goRoot, "src"))))
	fill(t, m.Path("large"), 0, 32)
	for _, source := range []string{"small", "large"} {
		m.Belay("backup", source, "-r", "./repo").OK()
	}
	far := distant(t, upload(m, store, "repo"), 50*time.Millisecond)
	for _, source := range []string{"small", "large"} {
		snapshot := newestSnapshot(m, m.Path("repo"), m.Path(source))
		bare := func() testkit.Result { return stock(m, far, "restore", snapshot, "--target", "out") }
		for _, flags := range [][]string{nil, {"--overwrite"}} {
			own, base := coldRace(t, m, func() {
				testkit.Must(t, os.RemoveAll(m.Path("out")))
				if flags != nil {
					m.Write("out/live", "")
				}
			}, func() testkit.Result {
				return m.Belay(append([]string{"restore", "latest", "--source", source, "-r", far, "--to", "out"}, flags...)...)
			}, bare)
			testkit.Report(own <= base/2, "restore of %s files %v from 50 ms away: %.1f s against restic's %.1f s; the limit is half", source, flags, own, base)
		}
	}
}

// multiplyBackups stores further copies of a repository's one backup, each with an id of its own. Making them for real would take hours.
func multiplyBackups(t *testing.T, m *testkit.Machine, repository string, count int) {
	master := testkit.Decode[seal.Key](m.Restic(repository, "cat", "masterkey").OK())
	id := testkit.Decode[[]struct{ ID string }](m.Belay("backups", "-r", "./"+repository, "-o", "json").OK())[0].ID
	snapshots := testkit.Decode[[]map[string]any](m.Restic(repository, "snapshots", "--json", "--path", m.Path("app")).OK())
	snapshots = append(snapshots, testkit.Decode[[]map[string]any](m.Restic(repository, "snapshots", "--json", "--tag", "belay.record=1").OK())...)
	for i := range count - 1 {
		replacements := []string{id, fmt.Sprintf("%0*x", len(id), i)}
		for _, snapshot := range snapshots {
			snapshot["time"] = time.Now().Add(time.Duration(i-count) * time.Hour)
			plain, err := json.Marshal(snapshot)
			testkit.Must(t, err)
			sealed, err := master.Seal([]byte(strings.NewReplacer(replacements...).Replace(string(plain))))
			testkit.Must(t, err)
			m.Write(filepath.Join(repository, "snapshots", seal.Name(sealed)), string(sealed))
			replacements = append(replacements, fmt.Sprint(snapshot["id"]), seal.Name(sealed))
		}
	}
}

// addBlobs stores a million files of a few bytes, from memory.
func addBlobs(t *testing.T, m *testkit.Machine, repository string) {
	dir, err := os.MkdirTemp("/dev/shm", "belay-bench-")
	testkit.Must(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	for round := range 10 {
		for i := range 100_000 {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), fmt.Append(nil, round, "-", i), 0o600))
		}
		m.Restic(repository, "backup", "--force", dir).OK()
	}
}

func TestSmallRunInALargeRepository(t *testing.T) {
	store := miniokit.Start(t, "127.0.0.1")
	m := testkit.NewMachine(t).With(store.Env()...)
	var seed byte
	change := func() {
		seed++
		m.Write("app/data", testkit.Noise(seed, 5<<20))
		testkit.Must(t, os.RemoveAll(m.Path("out")))
	}
	change()
	for _, repository := range []string{"empty", "full"} {
		m.Belay("backup", "app", "-r", "./"+repository).OK()
	}
	multiplyBackups(t, m, "full", 5000)
	addBlobs(t, m, "full")
	urls := []string{upload(m, store, "empty"), upload(m, store, "full")}
	for _, roundTrip := range []time.Duration{0, 10 * time.Millisecond} {
		var backups, restores [2][2]float64
		for i, repository := range urls {
			if roundTrip > 0 {
				repository = distant(t, repository, roundTrip)
			}
			restores[i][0], restores[i][1] = coldRace(t, m, change,
				func() testkit.Result {
					return m.Belay("restore", "latest", "--source", "app", "-r", repository, "--to", "out")
				},
				func() testkit.Result {
					return stock(m, repository, "restore", "latest", "--path", m.Path("app"), "--target", "out")
				})
			backups[i][0], backups[i][1] = coldRace(t, m, change,
				func() testkit.Result { return m.Belay("backup", "app", "-r", repository) },
				func() testkit.Result { return stock(m, repository, "backup", m.Path("app")) })
		}
		for name, times := range map[string][2][2]float64{"backup": backups, "restore": restores} {
			empty, full, bare := times[0][0], times[1][0], times[1][1]
			testkit.Report(full <= 2*empty || full <= bare/2, "%s of 5 MB beside a million blobs and 5,000 backups, %s away: %.1f s, "+
				"against %.1f s in an empty repository and restic's %.1f s; the limit is twice the one or half the other", name, roundTrip, full, empty, bare)
		}
	}
}
