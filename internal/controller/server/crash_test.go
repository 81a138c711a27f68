package server

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"belay.dev/belay/internal/testkit"
)

func TestServerIsFoundAfterItsCreateRequestPanics(t *testing.T) {
	s := newWorld(t)
	s.inject(on(postServer, 1, afterEffect(func(string, *http.Request, send) (*http.Response, error) { panic("injected") })))
	status := s.provide("db", "")
	testkit.Equal(t, status.Attempts, 1)
	s.cloud.Want(1, 1)
}

func TestServerWhoseReplyIsLost(t *testing.T) {
	testkit.Slow(t)
	unavailable := answer(503, "")
	for _, c := range []struct {
		why            string
		fault          func(*site) fault
		creates, posts int
	}{
		{"the reply is lost", func(*site) fault { return on(postServer, 1, afterEffect(cut)) }, 1, 1},
		{"a 503, though it is built", func(*site) fault { return on(postServer, 1, afterEffect(unavailable)) }, 1, 1},
		{"that, and lists show it late", func(s *site) fault {
			return both(on(postServer, 1, afterEffect(unavailable)), s.listsLack(time.Minute))
		}, 1, 1},
		{"that, and lists show it too late", func(s *site) fault { return both(on(postServer, 1, afterEffect(cut)), s.listsLack(10*time.Minute)) }, 2, 1},
		{"a 503, and nothing is built", func(*site) fault { return on(postServer, 1, unavailable) }, 2, 1},
		{"a 202 with no id", func(*site) fault { return on(postServer, 1, afterEffect(answer(202, `{"server": {}}`))) }, 1, 1},
		{"a 404 before it shows", func(*site) fault { return on(getServer, 3, answer(404, `{"itemNotFound": {"message": "not yet"}}`)) }, 1, 1},
		{"the address's reply is lost", func(*site) fault { return on(postAddress, 1, afterEffect(cut)) }, 1, 1},
		{"that, and its list is behind", func(*site) fault {
			return both(on(postAddress, 1, afterEffect(cut)), on("GET /floatingips", 3, answer(200, `{"floatingips": []}`)))
		}, 1, 2},
	} {
		t.Run(c.why, func(t *testing.T) {
			s := newWorld(t)
			s.inject(c.fault(s))
			status := s.provide("db", "")
			s.spend(12 * time.Minute)
			testkit.Eventually(t, "any surplus server has gone", func() bool { return len(s.cloud.Servers()) == 1 })
			testkit.Equal(t, []any{s.cloud.Servers()[0].ID, s.await("db", "Ready").ID, len(s.made(postServer)), len(s.made(postAddress))}, []any{status.ID, status.ID, c.creates, c.posts})
			s.cloud.Want(1, 1)
		})
	}
}

func TestServerDeletedWhileInDoubt(t *testing.T) {
	s := newWorld(t)
	s.inject(both(on(postServer, 1, afterEffect(cut)), s.listsLack(time.Minute)))
	s.declare("db", "")
	status := s.awaitStep("db", "create", errInjected.Error())
	testkit.Equal(t, []any{status.ID, status.DoubtUntil != nil}, []any{"", true})
	s.cloud.Want(1, 0)
	s.delete("db")
	s.cloud.Want(0, 0)
}

// A step is a write to the API or to the cloud. The process dies just before it, or just after it and before it learns of the outcome.
func TestServerKilledAfterEachStep(t *testing.T) {
	testkit.Slow(t)
	for _, arrives := range []bool{true, false} {
		t.Run(fmt.Sprint("the step is made: ", arrives), func(t *testing.T) {
			s := newWorld(t)
			if s.cloud.Fake != nil {
				s.cloud.Fake.BuildTime = time.Second
			}
			var steps, fatal int
			dead := false
			step := func(do func() error) error {
				s.mu.Lock()
				steps++
				dies := steps == fatal
				dead = dead || dies
				s.mu.Unlock()
				if !dies {
					return do()
				}
				if arrives {
					_ = do()
				}
				return errInjected
			}
			s.api = interceptor.NewClient(api, writesThrough(step))
			s.inject(callsThrough(step))
			s.restart()
			s.afterReconcile = func(string) {
				if s.quiet(); dead {
					dead = false
					s.restart()
				}
			}
			for fatal = 1; fatal == 1 || fatal <= steps+1; fatal++ {
				steps = 0
				s.provide("db", "")
				s.cloud.Want(1, 1)
				testkit.Equal(t, len(s.secret("server-db")), 2)
				s.delete("db")
				s.cloud.Want(0, 0)
			}
			t.Log(fatal-1, "runs")
			testkit.Equal(t, fatal > 15, true)
		})
	}
}

func writesThrough(step func(func() error) error) interceptor.Funcs {
	return interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return step(func() error { return c.Create(ctx, o) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
			return step(func() error { return c.Update(ctx, o) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, _ ...client.PatchOption) error {
			return step(func() error { return c.Patch(ctx, o, patch) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
			return step(func() error { return c.Delete(ctx, o) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, _ ...client.SubResourceUpdateOption) error {
			return step(func() error { return c.Status().Update(ctx, o) })
		},
	}
}
