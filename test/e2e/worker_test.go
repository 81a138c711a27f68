//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
	"belay.dev/belay/internal/testkit/workertest"
	"belay.dev/belay/internal/worker"
	"belay.dev/belay/internal/worker/pod"
)

var shellPod = worker.Pod{Image: cluster.ShellImage, Unowned: true}

func runner(t *testing.T, config *rest.Config) *pod.Runner {
	return &pod.Runner{Sessions: account.Impersonate(config, cluster.API.RESTMapper(), account.Account{}), Image: cluster.Image, Lifetime: t.Context()}
}

func TestPodWorker(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	workertest.Run(t, u.Namespace, shellPod, func() worker.Runner { return runner(t, cluster.Config) })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestCutLogStreamLosesNoOutput(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	// Every stream that follows the log ends early, and cleanly, at another place. So do the first that read it after the end.
	var cuts, afterEnd atomic.Int64
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && strings.HasSuffix(request.URL.Path, "/log") && (request.URL.Query().Has("follow") || afterEnd.Add(1) <= 2) {
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.LimitReader(response.Body, 1000*cuts.Add(1)), response.Body}
			}
			return response, err
		})
	})
	r := runner(t, config)
	id := worker.ID{Owner: worker.Owner{Kind: "ActionSet", Namespace: u.Namespace, Name: "cut", UID: "cut", Account: "belay"}, Step: "step"}
	// Too much for the pod's status, and it does not compress.
	script := `for n in $(seq 200); do kando output key$n $(echo $n | sha512sum | cut -c-128); done; echo last line`
	testkit.Must(t, r.Start(t.Context(), id, worker.Spec{Job: protocol.Job{Operation: protocol.RunCommand, Command: []string{"sh", "-c", script}, Deadline: time.Now().Add(time.Hour)}, Pod: shellPod}))
	var seen worker.Observation
	testkit.Eventually(t, "the job has ended", func() bool {
		seen, _ = r.Observe(t.Context(), id)
		return seen.Ended()
	})
	var log strings.Builder
	_, err := r.Logs(t.Context(), id, &log, 0)
	testkit.Must(t, err)
	testkit.Equal(t, fmt.Sprint(seen.Result.Error, len(seen.Result.Outputs), strings.Count(log.String(), "\n"), cuts.Load() > 1), "<nil> 200 201 true")
}

func runnerThatLoses(t *testing.T, lost func(*http.Request) bool) *pod.Runner {
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if lost(request) {
				return nil, io.ErrUnexpectedEOF
			}
			return next.RoundTrip(request)
		})
	})
	return runner(t, config)
}

func startWaitingWorker(t *testing.T, r *pod.Runner, namespace string) worker.ID {
	id := worker.ID{Owner: worker.Owner{Kind: "ActionSet", Namespace: namespace, Name: "two", UID: "two", Account: "belay"}, Step: "step"}
	testkit.Must(t, r.Start(t.Context(), id, worker.Spec{Job: protocol.Job{Operation: protocol.RunCommand, Command: []string{"sh", "-c", "echo waiting; sleep 600"}, Deadline: time.Now().Add(time.Hour)}, Pod: shellPod}))
	testkit.Eventually(t, "the job runs", func() bool {
		read, _ := r.Logs(t.Context(), id, io.Discard, 0)
		return read > 0
	})
	return id
}

// Stopping a pod that has not been seen to start deletes it, and another operator may see that first.
func TestWorkerThatAnotherOperatorStoppedIsNotLost(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	first := runner(t, cluster.Config)
	id := startWaitingWorker(t, first, u.Namespace)
	// The second notes the stop in the record, and then does not reach the pod.
	second := runnerThatLoses(t, func(request *http.Request) bool { return strings.Contains(request.URL.Path, "/pods") })
	if err := second.Stop(t.Context(), id); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal("the stop ended with", err)
	}
	u.Kubectl("delete", "pods", "--all", "--grace-period=1").OK()
	var seen worker.Observation
	testkit.Eventually(t, "the job has ended", func() bool {
		seen, _ = first.Observe(t.Context(), id)
		return seen.Ended()
	})
	testkit.Equal(t, seen.Result.Error.Reason, errs.Interrupted)
}

func TestTwoOperatorsAgreeOnAWorkersEnd(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	// With no log, the second is slower to conclude, and by then the first has deleted the pod.
	first, second := runner(t, cluster.Config), runnerThatLoses(t, func(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/log") })
	id := startWaitingWorker(t, first, u.Namespace)
	var announced atomic.Pointer[worker.Observation]
	second.OnExit("ActionSet", func(worker.Owner) {
		if seen, _ := second.Observe(t.Context(), id); seen.Ended() {
			announced.CompareAndSwap(nil, &seen)
		}
	})
	_, err := second.Observe(t.Context(), id)
	testkit.Must(t, err)
	testkit.Must(t, first.Stop(t.Context(), id))
	testkit.Eventually(t, "the second announces the end", func() bool { return announced.Load() != nil })
	stored, err := first.Observe(t.Context(), id)
	testkit.Must(t, err)
	testkit.Equal(t, announced.Load().Result.Error, stored.Result.Error)
}

// cuttingProxy leads to the API server, and closes each connection cleanly once it has carried so many bytes back.
func cuttingProxy(t *testing.T, after int64) (port string) {
	server, err := url.Parse(cluster.Config.Host)
	testkit.Must(t, err)
	listener, err := net.Listen("tcp", net.JoinHostPort(cluster.Address, "0"))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", server.Host); err == nil {
				go func() { _, _ = io.Copy(far, near) }()
				_, _ = io.CopyN(near, far, after)
				_ = far.Close()
			}
			_ = near.Close()
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

func TestCutExecStreamIsNoBackup(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000, Annotations: "k8up.io/backupcommand: sh /data/dump"})
	u.Kubectl("annotate", "pvc/data-web-0", "k8up.io/backup=false").OK()
	backUp := func(script string, flags ...string) *testkit.Command {
		u.Sh("web-0", "echo '"+script+"' >/data/dump")
		return u.StartBelay(append([]string{"backup", "sts/web", "-r", "main", "-o", "json"}, flags...)...)
	}

	backUp("head -c 2000000 /dev/urandom; sleep 4242", "--pod-override", fmt.Sprintf(`{hostAliases: [{ip: %s, hostnames: [kubernetes.default.svc]}], containers: [{name: container,
  env: [{name: KUBERNETES_SERVICE_HOST, value: kubernetes.default.svc}, {name: KUBERNETES_SERVICE_PORT, value: '%s'}]}]}`, cluster.Address, cuttingProxy(t, 1500000))).
		End().Because(errs.Interrupted, "web-0")
	testkit.Eventually(t, "the command is dead", func() bool { return !strings.Contains(u.Sh("web-0", "ps"), "4242") })

	backUp("echo half; exit 3").End().Because(errs.CommandFailed, "status 3")
	dying := backUp("head -c 2000000 /dev/urandom; touch /data/begun; sleep 4242")
	testkit.Eventually(t, "the dump has begun", func() bool { return strings.Contains(u.Sh("web-0", "ls /data"), "begun") })
	u.Kubectl("delete", "pod", "web-0").OK()
	dying.End().Exits(1)
	testkit.Equal(t, len(backups(u)), 0)

	u.AwaitReady("web-0")
	backUp("head -c 30000000 /dev/urandom | tee /data/sent").End().OK()
	stored := backups(u)[0].Parts[0]
	dump := u.Start("sh", "-c", fmt.Sprintf("%s/restic -r %s dump %s %s | md5sum", u.Bin, cluster.S3.URL(cluster.Shared), stored.Snapshot, stored.Path))
	testkit.Equal(t, dump.End().OK().Out, u.Sh("web-0", "md5sum </data/sent"))
}

func TestStartThatIsCutOffRunsOnce(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	for _, resource := range []string{"configmaps", "secrets"} {
		config := rest.CopyConfig(cluster.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, resource) {
					return nil, io.ErrUnexpectedEOF
				}
				return next.RoundTrip(request)
			})
		})
		id := worker.ID{Owner: worker.Owner{Kind: "ActionSet", Namespace: u.Namespace, Name: resource, UID: resource, Account: "belay"}, Step: "step"}
		spec := worker.Spec{Job: protocol.Job{Operation: protocol.RunCommand, Command: []string{"echo", "ran"}, Deadline: time.Now().Add(time.Hour)}, Pod: shellPod}
		testkit.Contains(t, fmt.Sprint(runner(t, config).Start(t.Context(), id, spec)), "unexpected EOF")

		next := runner(t, cluster.Config)
		seen, err := next.Observe(t.Context(), id)
		testkit.Equal(t, fmt.Sprint(seen.State == worker.Absent, err), "true <nil>")
		testkit.Must(t, next.Start(t.Context(), id, spec))
		testkit.Eventually(t, "the job has ended", func() bool {
			seen, _ = next.Observe(t.Context(), id)
			return seen.Ended()
		})
		testkit.Equal(t, seen.Result.Error == nil, true)
	}
	pods := map[string]bool{}
	for _, pod := range u.Workers() {
		pods[string(pod.UID)] = true
	}
	testkit.Equal(t, len(pods), 2)
}
