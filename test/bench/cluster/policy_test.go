//go:build bench

package cluster_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func protect(u *cluster.Tenant, name string, args ...string) {
	u.T.Cleanup(func() { u.Kubectl("delete", "backuppolicy", name) })
	u.Belay(append([]string{"protect", "--name", name, "--url", cluster.S3.URL(name), "--suspend"}, args...)...).OK()
}

// gatewayPeak returns the largest peak of a gateway's resident memory, in MB. It works on the lab, whose pods are processes of this machine.
func gatewayPeak() (peak float64) {
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if strings.HasSuffix(testkit.Read("/proc/"+process.Name()+"/cmdline"), "belay-agent\x00gateway\x00") {
			kilobytes, _ := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(testkit.Read("/proc/" + process.Name() + "/status"))[1], 64)
			peak = max(peak, kilobytes*1024/1e6)
		}
	}
	return peak
}

func TestGatewayFigures(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.AddRepository(cluster.S3.URL(u.Namespace))
	protect(u, "gateway", u.Namespace)
	seconds := map[string][]float64{}
	for order := []string{"main", "gateway"}; len(seconds["main"]) < 3; slices.Reverse(order) {
		u.Sh("web-0", "head -c 1000000000 /dev/urandom >/data/file; sync")
		for _, repository := range order {
			began := time.Now()
			u.Belay("backup", "pvc/data-web-0", "-r", repository).OK("good")
			seconds[repository] = append(seconds[repository], time.Since(began).Seconds())
		}
	}
	own, direct, peak := testkit.Median(seconds["gateway"]), testkit.Median(seconds["main"]), gatewayPeak()
	testkit.Report(own <= 1.15*direct, "backup of 1 GB through the gateway: %.1f s against %.1f s; the limit is 1.15 × (rounds: %.1f against %.1f)",
		own, direct, seconds["gateway"], seconds["main"])
	testkit.Report(peak > 0 && peak < 64, "the gateway's memory: a peak of %.0f MB; the limit is 64 MB", peak)
}

// POLICY_NAMESPACES=500 measures the target's own size.
func TestPolicyFigures(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("POLICY_NAMESPACES"), "20"))
	testkit.Must(t, err)
	u := cluster.Visitor(t).In(installation.Namespace)
	for i := range count {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("many-", i), Labels: map[string]string{"many": "yes"}}}
		testkit.Must(t, cluster.API.Create(t.Context(), namespace))
	}
	t.Cleanup(func() { u.Kubectl("delete", "namespaces", "-l", "many", "--wait=false") })
	began := time.Now()
	protect(u, "many", "--selector", "many")
	took := time.Since(began).Seconds()
	testkit.Report(took*500/float64(count) <= 60, "a policy over %d new namespaces is set up in %.0f s; the limit is 60 s for 500", count, took)

	versions := func() string {
		const each = "jsonpath={.items[*].metadata.resourceVersion}"
		return u.Kubectl("get", "repositories,schedules,secrets,deployments,services", "-A", "-l", v1alpha1.LabelBackupPolicy+"=many", "-o", each).OK().Out +
			u.Kubectl("get", "backuppolicies", "-o", each).OK().Out
	}
	time.Sleep(10 * time.Second)
	before := versions()
	time.Sleep(70 * time.Second)
	testkit.Report(versions() == before, "objects that it has changed in the 70 s afterwards: the limit is none")
}
