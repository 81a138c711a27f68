//go:build e2e

package e2e

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// hangOn has the API server hold the creation of a ConfigMap and the deletion of a Job with the label hang, by a webhook that never answers.
func hangOn(u *cluster.Tenant) (release func()) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(cluster.Address, nil, nil)
	testkit.Must(u.T, err)
	pair, err := tls.X509KeyPair(certificate, key)
	testkit.Must(u.T, err)
	listener, err := tls.Listen("tcp", net.JoinHostPort(cluster.Address, "0"), &tls.Config{Certificates: []tls.Certificate{pair}})
	testkit.Must(u.T, err)
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}
	go func() { _ = server.Serve(listener) }()
	u.Apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
  name: hang.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, objectSelector: {matchLabels: {hang: %[1]s}},
  rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}, {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [DELETE]}],
  clientConfig: {url: 'https://%s', caBundle: %s}}]}`,
		u.Namespace, listener.Addr(), base64.StdEncoding.EncodeToString(certificate)))
	release = func() {
		u.Kubectl("delete", "validatingwebhookconfiguration", u.Namespace, "--ignore-not-found").OK()
		_ = server.Close()
	}
	u.T.Cleanup(release)
	return release
}

// awaitSettled waits for what a busy API server has kept the operator from doing at an operation's end.
func awaitSettled(u *cluster.Tenant, name string) {
	u.T.Helper()
	testkit.Eventually(u.T, name+" has settled", func() bool { return !u.AwaitModule(name, failed).Operation.Unsettled })
}

// It runs by itself, since it holds the operator to one second. E2E_BUDGET=15m outlasts every default on the way.
func TestModulesEndByTheirDeadline(t *testing.T) {
	budget := cmp.Or(os.Getenv("E2E_BUDGET"), "15s")
	heldError, unapplied := "", []string{"held", "migrated", "later"}
	if length, _ := time.ParseDuration(budget); length > 30*time.Second {
		heldError, unapplied = "failed calling webhook", unapplied[:2] // the API server gives up on it, and the next object has its turn
	}
	u, charts := cluster.NewTenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	release := hangOn(u)
	cases := []struct {
		name, spec string
		want       []string
	}{
		{"download", "helm: {repository: '" + charts.URL + "/hang', chart: app}", []string{"step fetch", "/hang"}},
		{"request", publish(charts, "1.0.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: held, labels: {hang: "+u.Namespace+"}}}", deploymentOf("later", podSpec(idle))), []string{"step apply", "ConfigMap/held", heldError}},
		{"hook", publish(charts, "2.0.0", hookJob("pre-install", idle), deploymentOf("migrated", podSpec(idle))), []string{"step pre-install", "Job/migrate"}},
		{"pod", publish(charts, "3.0.0", deploymentOf("web", podSpec(idle, "envFrom: [{secretRef: {name: absent}}]"), "progressDeadlineSeconds: 2")), []string{"step readiness", "Deployment/web", `secret "absent" not found`}},
	}
	for _, c := range cases {
		u.Module(c.name, c.spec+", timeout: "+budget)
	}
	deadline := u.AwaitModule("download", processing, "step fetch").Operation.Deadline
	time.Sleep(time.Until(deadline.Time)) // nothing is due earlier, which the times below show
	for _, c := range cases {
		op := u.AwaitModule(c.name, failed).Operation
		late := op.EndTime.Sub(op.Deadline.Time)
		t.Logf("%s ended %s after its deadline: %s", c.name, late, op.Error.Message)
		testkit.Equal(t, []any{op.Error.Reason, op.LastError != ""}, []any{string(errs.DeadlineExceeded), true})
		testkit.Contains(t, op.Error.Message, append(c.want, budget, op.LastError)...)
		testkit.Equal(t, late >= 0 && late < testkit.Stretched(time.Second), true)
		awaitSettled(u, c.name)
	}
	applied := func() string {
		return u.Kubectl("get", "secrets,configmaps,jobs,deployments", "-o", "jsonpath={range .items[*]}{.metadata.name}:{.metadata.generation}:{.metadata.labels.modifiedAt} {end}").OK().Out
	}
	before := applied()
	release()
	u.Kubectl("wait", "--for=delete", "pods", "-l", "job-name=migrate").OK()
	testkit.Equal(t, []string{revisions(u, "request"), revisions(u, "hook"), revisions(u, "pod"), applied()}, []string{"failed", "failed", "failed", before})
	for _, name := range unapplied {
		testkit.Equal(t, strings.Contains(before, name), false)
	}

	u.JSON("retry", "module/request").Ready()
	u.Kubectl("create", "secret", "generic", "absent").OK()
	u.AwaitModule("pod", ready)
	testkit.Equal(t, revisions(u, "pod"), "deployed")
}

func TestFailedHookAndCorrectedSpec(t *testing.T) {
	u, charts := tenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	u.Module("app", publish(charts, "1.0.0", hookJob("pre-install", "exit 7")))
	u.JSON("wait", "module/app").Because(errs.HookFailed, "step pre-install", "Job/migrate", "status 7")
	u.Module("app", publish(charts, "2.0.0", hookJob("pre-install", "true"), deploymentOf("web", podSpec("exit 3", "readinessProbe: {tcpSocket: {port: 1}}")))+", timeout: 1h")
	u.AwaitModule("app", processing, "step readiness", "status 3")
	u.Module("app", publish(charts, "3.0.0", hookJob("post-install", idle))+", timeout: 1h")
	testkit.Equal(t, u.AwaitModule("app", processing, "step post-install", "Job/migrate").Operation.State, v1alpha1.StateRunning)
	u.Belay("interrupt", "module/app").OK("interrupted")
	u.AwaitModule("app", failed, "Interrupted")
	awaitSettled(u, "app")
	testkit.Equal(t, []string{revisions(u, "app"), u.Kubectl("get", "deployments,jobs", "-o", "name").OK().Out}, []string{"failed failed failed", ""})
}

func TestInterruptedHookIsStoppedOnceItCanBe(t *testing.T) {
	u, charts := tenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	release := hangOn(u)
	held := func(event, name string) string {
		return strings.Replace(hookJob(event, idle), "name: migrate", name+", labels: {hang: "+u.Namespace+"}", 1)
	}
	jobs := func() int { return len(strings.Fields(u.Kubectl("get", "jobs", "-o", "name").OK().Out)) }
	u.Module("going", publish(charts, "1.0.0", held("pre-delete", "generateName: bye-")))
	u.AwaitModule("going", ready)
	u.Kubectl("delete", "module/going", "--wait=false").OK()
	u.Module("coming", publish(charts, "2.0.0", held("pre-install", "name: migrate"))+", timeout: 1h")
	u.Module("dropped", publish(charts, "3.0.0", held("pre-install", "name: seed"))+", timeout: 1h")
	testkit.Eventually(t, "the hooks run", func() bool { return jobs() == 3 })
	testkit.Eventually(t, "the webhook is in force", func() bool {
		return u.Kubectl("delete", "job/migrate", "--dry-run=server", "--request-timeout=2s").Status != 0
	})

	u.Belay("interrupt", "module/coming").OK("status.operation.unsettled")
	u.Belay("interrupt", "module/going").OK("status.operation.unsettled")

	t.Log("a later operation waits for the hook to be stopped, and takes that duty over")
	u.Kubectl("delete", "module/dropped", "--wait=false").OK()
	u.Belay("retry", "module/going", "--detach").OK()
	u.AwaitModule("dropped", v1alpha1.ManifestDeleting, "step resource", "Job/seed")
	u.AwaitModule("going", v1alpha1.ManifestDeleting, "step resource", "Job/bye-")
	u.Belay("interrupt", "module/going").OK("status.operation.unsettled")
	testkit.Equal(t, []any{jobs(), revisions(u, "coming")}, []any{3, "pending-install"})

	release()
	awaitSettled(u, "coming")
	awaitSettled(u, "going")
	testkit.Eventually(t, "the deleted Module has gone", func() bool { return !u.Get("dropped", &v1alpha1.Module{}) })
	testkit.Equal(t, []any{jobs(), revisions(u, "coming")}, []any{0, "failed"})
	u.Kubectl("patch", "module/going", "--type=merge", "-p", `{"spec": {"deletionPolicy": "Orphan"}}`).OK()
}

func TestUpgradeOutlivesTheOperator(t *testing.T) {
	u, charts := cluster.NewTenant(t, cluster.Baseline), chartkit.Serve(t, cluster.Address)
	u.Module("app", publish(charts, "1.0.0", deploymentOf("web", podSpec(idle))))
	u.AwaitModule("app", ready)
	u.Module("app", publish(charts, "2.0.0", hookJob("pre-upgrade", awaitGo), deploymentOf("web", podSpec(idle+" # 2"))))
	op := u.AwaitModule("app", processing, "step pre-upgrade", "Job/migrate").Operation
	u.Kubectl("wait", "--for=condition=Ready", "pods", "-l", "job-name=migrate").OK()
	hook := func() string { return u.Kubectl("get", "pods", "-l", "job-name=migrate", "-o", "name").OK().Out }
	pod, first := hook(), leader(t)
	operator(u, "delete", "pod", first, "--force", "--grace-period=0")
	testkit.Equal(t, revisions(u, "app"), "deployed pending-upgrade")
	testkit.Eventually(t, "another leads", func() bool { return leader(t) != "" && leader(t) != first })
	letGo(u, strings.TrimSpace(pod))
	testkit.Equal(t, []any{u.AwaitModule("app", v1alpha1.ManifestReady).Operation.Deadline, revisions(u, "app"), hook()}, []any{op.Deadline, "superseded deployed", pod})
}
