package database

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// namedEngine finds at each host what the host's name begins with.
type namedEngine struct {
	Engine
	tries   map[string]int
	servers []*fakeServer
}

func (*namedEngine) Login(*Run) Login { return Login{User: "admin"} }

func (e *namedEngine) Connect(_ context.Context, _ *Run, host string) (Server, error) {
	e.tries[host]++
	switch kind := strings.TrimRight(host, "12"); {
	case kind == "locked":
		return nil, errors.New("wrong password")
	case kind == "toolless":
		return nil, errs.New(errs.ToolUnusable, "no client")
	case kind == "late" && e.tries[host] == 1:
		return nil, syscall.ECONNREFUSED
	case kind == "late" && e.tries[host] == 2:
		return nil, ErrStarting
	}
	e.servers = append(e.servers, &fakeServer{host: host})
	return e.servers[len(e.servers)-1], nil
}

type fakeServer struct {
	Server
	host   string
	closed bool
	rows   map[string]int64
}

func (s *fakeServer) Replica() bool { return strings.HasPrefix(s.host, "replica") }
func (s *fakeServer) Close()        { s.closed = true }

func (s *fakeServer) Rows(context.Context, string) (map[string]int64, error) {
	if s.rows == nil {
		return nil, errors.New("the server is gone")
	}
	return s.rows, nil
}

// fakeSupervisor answers with refusal, and notes the rest.
type fakeSupervisor struct {
	refusal  error
	warnings []string
}

func (s *fakeSupervisor) CheckConsent(_, _ []string) error { return s.refusal }
func (s *fakeSupervisor) Overwriting() error               { return s.refusal }
func (s *fakeSupervisor) Warn(warning string)              { s.warnings = append(s.warnings, warning) }

func TestChoiceOfAServer(t *testing.T) {
	for _, c := range []struct {
		action Action
		hosts  string
		// want is a host or a reason, and text is in the warnings or the error.
		want, text string
	}{
		{Backup, "replica1 primary replica2", "primary", ""},
		{Restore, "locked primary", "primary", "cannot use locked:1"},
		{Backup, "replica", "replica", "only as new"},
		{Restore, "replica", "CommandFailed", "only replicas"},
		{Backup, "replica locked", "CommandFailed", "only replicas"},
		{Backup, "primary1 replica primary2", "Ambiguous", "primary1 primary2"},
		{Restore, "locked", "CommandFailed", "cannot log in as admin (locked:1: wrong password)"},
		{Backup, "primary toolless", "ToolUnusable", "no client"},
		{Backup, "late", "CommandFailed", "refused"},
		{Restore, "replica late", "late", ""},
		{Restore, "late primary", "primary", "passed over"},
	} {
		t.Run(string(c.action)+" "+c.hosts, func(t *testing.T) {
			t.Parallel()
			engine, supervisor := &namedEngine{tries: map[string]int{}}, &fakeSupervisor{}
			run := &Run{Action: c.action, Hosts: strings.Fields(c.hosts), Port: "1", Env: map[string]string{"BELAY_HOSTS": c.hosts}, Log: io.Discard, Supervisor: supervisor}
			chosen, err := Connect(t.Context(), engine, run)
			if err != nil {
				testkit.Equal(t, string(errs.From(err).Reason), c.want)
				testkit.Contains(t, err.Error(), c.text)
			} else {
				testkit.Equal(t, chosen.(*fakeServer).host, c.want)
				testkit.Equal(t, len(supervisor.warnings) == 0, c.text == "")
				testkit.Contains(t, strings.Join(supervisor.warnings, "\n"), c.text)
			}
			for _, server := range engine.servers {
				testkit.Equal(t, server.closed, server != chosen)
			}
		})
	}
}

func TestServiceOfAPodInAMeshComesFirst(t *testing.T) {
	for _, c := range []struct{ host, pod, services, want string }{
		{"locked", "locked", "other:2 service:1", "service"},
		{"pod", "pod", "locked:1", "pod"},
		{"pod", "pod", "other:2", "pod"},
		{"named", "pod", "service:1", "named"},
		{"locked2", "locked2", "locked1:1", "locked1:1: wrong password; locked2:1: wrong password"},
	} {
		supervisor := &fakeSupervisor{}
		env := map[string]string{"BELAY_HOSTS": c.pod, protocol.MeshVariable: c.services}
		run := &Run{Action: Backup, Hosts: []string{c.host}, Port: "1", Env: env, Log: io.Discard, Supervisor: supervisor}
		chosen, err := Connect(t.Context(), &namedEngine{tries: map[string]int{}}, run)
		if err != nil {
			testkit.Contains(t, err.Error(), "("+c.want+")")
			continue
		}
		testkit.Equal(t, []any{chosen.(*fakeServer).host, len(supervisor.warnings)}, []any{c.want, 0})
	}
}
