//go:build bench

package bench_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
)

var streamSize = flag.Int64("stream", 5e9, "bytes that TestPushAgainstRclone sends each time")

// startSeaweedFS returns the endpoint of a real S3 server that checks signatures.
func startSeaweedFS(t *testing.T, m *testkit.Machine) string {
	m.Write("s3.json", `{"identities": [{"name": "bench", "credentials": [{"accessKey": "dummy", "secretKey": "dummy-secret"}], "actions": ["Admin"]}]}`)
	port := testkit.FreePort(t)
	args := []string{
		"server", "-dir", m.Dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB", "4096", "-volume.max", "100",
		"-s3", "-s3.ip.bind", "127.0.0.1", "-s3.port", port, "-s3.config", m.Path("s3.json"),
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+name, testkit.FreePort(t))
	}
	return "http://" + testkit.Serve(t, port, exec.Command("weed", args...))
}

// pipeInto returns how many MB a second the program took, and its peak of memory in MB.
func pipeInto(t *testing.T, m *testkit.Machine, program string, args ...string) (rate, memory float64) {
	var output strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = m.Env, &output, &output
	cmd.Stdin = io.LimitReader(rand.NewChaCha8([32]byte{}), *streamSize)
	var peak int
	seconds := timed(func() {
		testkit.Must(t, cmd.Start())
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		// Not from the exit status, whose figure includes the process that started it.
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, highWater(cmd.Process.Pid))
			case err := <-ended:
				if err != nil {
					t.Fatalf("%s: %v\n%s", program, err, output.String())
				}
				return
			}
		}
	})
	return float64(*streamSize) / 1e6 / seconds, float64(peak) * 1024 / 1e6
}

func TestPushAgainstRclone(t *testing.T) {
	m := testkit.NewMachine(t)
	for _, program := range []string{"weed", "rclone"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%v; install SeaweedFS and rclone", err)
		}
	}
	endpoint := startSeaweedFS(t, m)
	m = m.With("RCLONE_CONFIG=/dev/null", "RCLONE_CONFIG_S3_TYPE=s3", "RCLONE_CONFIG_S3_PROVIDER=SeaweedFS", "RCLONE_CONFIG_S3_ENDPOINT="+endpoint,
		"RCLONE_CONFIG_S3_ACCESS_KEY_ID=dummy", "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY=dummy-secret")
	rates, memory := map[string][]float64{}, map[string]float64{}
	// Each run has a bucket of its own, since SeaweedFS frees the disk when a bucket goes.
	measure := func(name string, push func(bucket string) (rate, memory float64)) {
		bucket := fmt.Sprint(name, len(rates[name]))
		testkit.Eventually(t, "the bucket takes data", func() bool {
			return m.Start("rclone", "copyto", "s3.json", "s3:"+bucket+"/warm").End().Status == 0
		})
		rate, peak := push(bucket)
		rates[name], memory[name] = append(rates[name], rate), max(memory[name], peak)
		testkit.Equal(t, m.Start("rclone", "lsf", "--format", "s", "s3:"+bucket+"/stream").End().OK().Out, fmt.Sprintln(*streamSize))
		m.Start("rclone", "purge", "s3:"+bucket).End().OK()
	}
	kando := func() {
		measure("kando", func(bucket string) (float64, float64) {
			profile := fmt.Sprintf(`{"Location":{"type":"s3Compliant","bucket":%q,"endpoint":%q},"Credential":{"KeyPair":{"ID":"dummy","Secret":"dummy-secret"}}}`, bucket, endpoint)
			return pipeInto(t, m, filepath.Join(m.Bin, "belay-agent"), "location", "push", "--profile", profile, "--path", "stream", "-")
		})
	}
	rclone := func() {
		measure("rclone", func(bucket string) (float64, float64) {
			return pipeInto(t, m, "rclone", "rcat", "s3:"+bucket+"/stream")
		})
	}
	for order := []func(){rclone, kando}; len(rates["kando"]) < 3; slices.Reverse(order) {
		order[0]()
		order[1]()
	}
	own, base, gigabytes := testkit.Median(rates["kando"]), testkit.Median(rates["rclone"]), float64(*streamSize)/1e9
	testkit.Report(own >= 0.9*base, "push of %.1f GB: %.0f MB/s, %.2f times rclone's %.0f MB/s; the limit is 0.9 (rounds: %.0f against %.0f)",
		gigabytes, own, own/base, base, rates["kando"], rates["rclone"])
	testkit.Report(memory["kando"] > 0 && memory["kando"] < 100, "push of %.1f GB: %.0f MB of memory at its peak, and rclone %.0f MB; the limit is 100 MB",
		gigabytes, memory["kando"], memory["rclone"])
}
