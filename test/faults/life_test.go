//go:build e2e

package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/internal/worker"
)

var (
	errDead = errors.New("the operator is dead")
	errLost = errors.New("the reply was lost")
)

// life is one operator, from its start to its death. It stands between that and all that it can change.
type life struct {
	worker.Runner
	next http.RoundTripper
	plan *plan
	stop context.CancelFunc
	dead *atomic.Bool
}

// attempt returns the fault that the caller has to answer with, or an error.
func (l life) attempt(s step, do func() error) (fault, error) {
	if l.dead.Load() {
		if s.write {
			return none, errDead
		}
		return none, do() // a manager whose cache never fills does not stop
	}
	f := l.plan.decide(s)
	tally.add(string(f))
	switch f {
	case none:
		return none, do()
	case refuse, conflict:
		return f, nil
	case loseReply:
		return none, errors.Join(do(), errLost)
	case dieAfter:
		_ = do()
	}
	l.dead.Store(true)
	l.stop()
	return none, errDead
}

func (l life) work(name string, do func() error) error {
	f, err := l.attempt(step{name: chosen.ReplaceAllString(name, ""), write: true}, do)
	if f != none {
		return errors.New("the worker cannot be reached")
	}
	return err
}

func (l life) Start(ctx context.Context, id worker.ID, spec worker.Spec) error {
	return l.work("start "+id.Owner.Name+" "+string(spec.Operation)+map[bool]string{true: id.Step}[id.Owner.Kind == "ActionSet"], func() error { return l.Runner.Start(ctx, id, spec) })
}

func (l life) Stop(ctx context.Context, id worker.ID) error {
	return l.work("stop "+id.Owner.Name, func() error { return l.Runner.Stop(ctx, id) })
}

func (l life) Kill(ctx context.Context, id worker.ID) error {
	return l.work("kill "+id.Owner.Name, func() error { return l.Runner.Kill(ctx, id) })
}

func (l life) Remove(ctx context.Context, owner worker.Owner) error {
	return l.work("remove "+owner.Name, func() error { return l.Runner.Remove(ctx, owner) })
}

func (l life) RoundTrip(r *http.Request) (response *http.Response, err error) {
	if strings.Contains(r.URL.Path, "/events") {
		return l.next.RoundTrip(r)
	}
	var body []byte
	if r.GetBody != nil {
		reader, _ := r.GetBody()
		body, _ = io.ReadAll(reader)
	}
	s := step{name: nameOf(r.Method, r.URL.Path, string(body)), write: r.Method != http.MethodGet && !r.URL.Query().Has("dryRun"), conditional: strings.Contains(string(body), `"resourceVersion":"`)}
	f, err := l.attempt(s, func() (err error) {
		response, err = l.next.RoundTrip(r) //nolint:bodyclose // Below, or by the caller.
		return err
	})
	switch {
	case err != nil && response != nil:
		return nil, errors.Join(err, response.Body.Close())
	case err != nil:
		return nil, err
	case f == refuse:
		return answer(apierrors.NewServiceUnavailable("injected")), nil
	case f == conflict:
		return answer(apierrors.NewConflict(schema.GroupResource{}, "", errors.New("injected"))), nil
	case r.URL.Query().Has("watch"):
		response.Body = lagging{response.Body, func() time.Duration { return l.plan.lag(r.URL.Path) }}
	}
	return response, nil
}

func answer(refusal *apierrors.StatusError) *http.Response {
	status, recorder := refusal.Status(), httptest.NewRecorder()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(int(status.Code))
	_ = json.NewEncoder(recorder).Encode(status)
	return recorder.Result()
}

type lagging struct {
	io.ReadCloser
	lag func() time.Duration
}

func (l lagging) Read(into []byte) (int, error) {
	n, err := l.ReadCloser.Read(into)
	if n > 0 && into[n-1] == '\n' {
		if lag := l.lag(); lag > 0 {
			tally.add(string(staleEvent))
			time.Sleep(lag)
		}
	}
	return n, err
}
