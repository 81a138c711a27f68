//go:build bench

package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cloudkit"
)

func TestServers(t *testing.T) {
	const count, watched = 500, 4 * time.Minute
	fake := cloudkit.NewFake()
	fake.BuildTime, fake.PageSize = 10500*time.Millisecond, 100
	cloud, m := cloudkit.Open(t, fake), testkit.NewMachine(t)
	m.Write("clouds.yaml", cloud.CloudsYAML())
	serve := m.StartBelay("serve")
	defer func() { _ = serve.Process.Kill() }()
	testkit.Eventually(t, "the daemon serves", func() bool { return m.DaemonPID() == serve.Process.Pid })
	awaitReady := func(n int) {
		for limit := time.Now().Add(10 * time.Minute); len(fake.Delays()) < n || strings.Count(m.Belay("get", "servers").OK().Out, " Ready ") < n; time.Sleep(time.Second) {
			if time.Now().After(limit) {
				t.Fatal("the Servers have not become ready")
			}
		}
	}
	declare := func(from, to int) {
		var text strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&text, "---\n{apiVersion: belay.dev/v1alpha1, kind: Server, metadata: {name: s-%d}, spec: {cloud: {secretName: cloud-lab}, image: lab-image, flavor: lab-small, network: private}}\n", i)
		}
		m.Write("servers.yaml", text.String())
		m.Belay("apply", "-f", "servers.yaml").OK()
		awaitReady(to)
	}
	m.Belay("server", "create", "s-0", "--cloud", "lab", "--image", "lab-image", "--flavor", "lab-small", "--network", "private").OK()
	declare(1, count-20)
	burst := fake.Delays()
	declare(count-20, count)
	cloud.Want(count, count)
	worst := max(burst[0], slices.Max(fake.Delays()[len(burst):]))
	testkit.Report(worst <= 6*time.Second, "from ACTIVE to the address, for one server alone and for 20 at once beside 480: %.1f s at worst; the limit is 6 s", worst.Seconds())
	t.Logf("for 479 at once: %.1f s at worst", slices.Max(burst).Seconds())

	time.Sleep(10 * time.Second)
	before := fake.Requests()
	time.Sleep(watched)
	rate := float64(fake.Requests()-before) / watched.Minutes()
	testkit.Report(rate <= 10, "%d settled servers, in pages of %d: %.1f requests a minute; the limit is 10", count, fake.PageSize, rate)
}
