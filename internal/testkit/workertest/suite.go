// Package workertest is the behaviour that every worker.Runner must have.
package workertest

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// Run tests a kind of worker. Each call of restart returns a new Runner over the same workers.
func Run(t *testing.T, namespace string, pod worker.Pod, restart func() worker.Runner) {
	for name, test := range map[string]func(*subject){
		"outputs are settled after exit":  settlesOutputs,
		"a failure says how it ended":     reportsFailure,
		"a job starts only once":          startsOnce,
		"a new runner adopts":             adopts,
		"the deadline holds":              enforcesDeadline,
		"an expired job never begins":     refusesExpired,
		"a killed worker is lost":         reportsLoss,
		"a background job does not block": endsBackgroundJobs,
		"removal leaves nothing":          removes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner := worker.Owner{Kind: "ActionSet", Namespace: namespace, Name: "test", UID: uuid.NewString(), Account: "belay"}
			s := &subject{T: t, runner: restart(), restart: restart, pod: pod, id: worker.ID{Owner: owner, Step: "step"}}
			defer func() { testkit.Must(t, s.runner.Remove(t.Context(), owner)) }()
			test(s)
		})
	}
}

type subject struct {
	*testing.T
	runner  worker.Runner
	restart func() worker.Runner
	pod     worker.Pod
	id      worker.ID
}

func (s *subject) start(script string, budget time.Duration) {
	s.Helper()
	spec := protocol.Job{Operation: protocol.RunCommand, Command: []string{"sh", "-c", script}, Deadline: time.Now().Add(budget), Secrets: []string{"canary"}}
	testkit.Must(s, s.runner.Start(s.Context(), s.id, worker.Spec{Job: spec, Pod: s.pod}))
}

func (s *subject) observe() worker.Observation {
	s.Helper()
	seen, err := s.runner.Observe(s.Context(), s.id)
	testkit.Must(s, err)
	return seen
}

func (s *subject) log() string {
	s.Helper()
	var log strings.Builder
	_, err := s.runner.Logs(s.Context(), s.id, &log, 0)
	testkit.Must(s, err)
	return log.String()
}

func (s *subject) startWaiting() {
	s.Helper()
	s.start("echo waiting; sleep 600", time.Hour)
	testkit.Eventually(s, "the job runs", func() bool { return s.log() != "" })
}

// ends waits for the result, and requires its reason. Success has none.
func (s *subject) ends(reason errs.Reason) protocol.Result {
	s.Helper()
	testkit.Eventually(s, "the job has ended", func() bool { return s.observe().Ended() })
	testkit.Must(s, s.runner.Collect(s.Context(), s.id))
	result := s.observe().Result
	if failure := result.Error; (failure == nil) != (reason == "") || failure != nil && failure.Reason != reason {
		s.Fatalf("it ended with %+v, want %q", failure, reason)
	}
	return result
}

func (s *subject) want(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got %q, want %q", got, want)
	}
}

func settlesOutputs(s *subject) {
	s.start("echo a canary >&2; kando output key canary", time.Hour)
	s.want(s.ends("").Outputs["key"], "canary")
	s.want(s.log(), "a ***\n"+protocol.OutputMarker+` {"key":"key","value":"***"}`+"\n")
}

func reportsFailure(s *subject) {
	s.start("kando output key value; printf why; exit 3", time.Hour)
	result := s.ends(errs.CommandFailed)
	testkit.Names(s, result.Error.Message, "sh*status 3")
	s.want(strings.Join(result.LastLines, "\n")+"|"+result.Outputs["key"], "why|value")
}

func startsOnce(s *subject) {
	s.start("echo first", time.Hour)
	s.start("echo while it runs", time.Hour)
	s.ends("")
	s.start("echo after it ended", time.Hour)
	s.ends("")
	s.want(s.log(), "first\n")
}

func adopts(s *subject) {
	s.startWaiting()
	s.runner = s.restart()
	exits := make(chan worker.Owner, 10)
	s.runner.OnExit("ActionSet", func(owner worker.Owner) { exits <- owner })
	if state := s.observe().State; state != worker.Running {
		s.Fatal("the state is", state)
	}
	testkit.Must(s, s.runner.Stop(s.Context(), s.id))
	testkit.Eventually(s, "the exit is announced", func() bool { return len(exits) > 0 })
	s.ends(errs.Interrupted)
}

func enforcesDeadline(s *subject) {
	s.start("trap 'exit 0' TERM; sleep 600 & wait", time.Second)
	s.ends(errs.DeadlineExceeded)
}

func refusesExpired(s *subject) {
	s.start("echo ran", -time.Second)
	s.ends(errs.DeadlineExceeded)
	s.want(s.log(), "")
}

func reportsLoss(s *subject) {
	s.startWaiting()
	testkit.Must(s, s.runner.Kill(s.Context(), s.id))
	s.want(strings.Join(s.ends(errs.WorkerLost).LastLines, ""), "waiting")
}

func endsBackgroundJobs(s *subject) {
	s.start("sleep 600 & kando output key value", time.Hour)
	s.want(s.ends("").Outputs["key"], "value")
}

func removes(s *subject) {
	s.startWaiting()
	testkit.Must(s, s.runner.Remove(s.Context(), s.id.Owner))
	if state := s.observe().State; state != worker.Absent {
		s.Error("the state is", state)
	}
	s.want(s.log(), "")
}
