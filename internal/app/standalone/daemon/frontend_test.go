package daemon

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/testkit"
)

func TestNoRequestReachesAServerThatIsStarting(t *testing.T) {
	door := newFrontend(false, nil)
	ask := func(ctx context.Context, path string) int {
		answer := httptest.NewRecorder()
		door.wrap(http.NotFoundHandler()).ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
		return answer.Code
	}
	impatient, giveUp := context.WithCancel(t.Context())
	giveUp()
	testkit.Equal(t, []int{ask(t.Context(), standalone.ReadyPath), ask(impatient, "/apis")}, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable})

	held := make(chan int)
	go func() { held <- ask(t.Context(), "/apis") }()
	door.open()
	testkit.Equal(t, []int{ask(t.Context(), standalone.ReadyPath), <-held}, []int{http.StatusOK, http.StatusNotFound})
}
