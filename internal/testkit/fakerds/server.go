// Package fakerds is an RDS on loopback in which things take time, by the test's clock, and go wrong on demand.
package fakerds

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Takes is how long anything takes to be created or deleted.
const Takes = 30 * time.Second

// Fault is what happens to a request in place of a plain answer.
type Fault struct {
	// Status and Code are those of a refusal.
	Status int
	Code   string
	// LoseReply cuts the connection, once the request has had its effect.
	LoseReply bool
	// Delay puts that effect off.
	Delay time.Duration
}

// Throttled is AWS's answer to too many requests.
var Throttled = Fault{Status: http.StatusBadRequest, Code: "Throttling"}

// Server holds one account.
type Server struct {
	URL string
	now func() time.Time

	mu       sync.Mutex
	things   []*Thing
	meddle   func(action string) Fault
	fates    map[Kind]string
	late     []lateRequest
	requests int
	changes  []string
	signer   string
}

type lateRequest struct {
	request
	due time.Time
}

// New serves until the test ends.
func New(t testing.TB, now func() time.Time) *Server {
	s := &Server{now: now, fates: map[Kind]string{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// lock also lets happen what has become due.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	for len(s.late) > 0 && !s.now().Before(s.late[0].due) {
		_, _ = s.answer(s.late[0].request) // nobody listens any more
		s.late = s.late[1:]
	}
	s.age()
	return s.mu.Unlock
}

// Meddle has a function decide the fault of each request. Nil ends that.
func (s *Server) Meddle(meddle func(action string) Fault) {
	defer s.lock()()
	s.meddle = meddle
}

// Doom has what is created of a kind end in a state other than available.
func (s *Server) Doom(kind Kind, status string) {
	defer s.lock()()
	s.fates[kind] = status
}

// Changes lists the requests that have changed something, each as its action and a name.
func (s *Server) Changes() []string {
	defer s.lock()()
	return slices.Clone(s.changes)
}

// Requests counts all that have arrived.
func (s *Server) Requests() int {
	defer s.lock()()
	return s.requests
}

// Signer is the key and the region of the latest request, as KEY/REGION.
func (s *Server) Signer() string {
	defer s.lock()()
	return s.signer
}

// arrive returns what decides the request's fault, which may block.
func (s *Server) arrive() func(action string) Fault {
	defer s.lock()()
	if s.requests++; s.meddle == nil {
		return func(string) Fault { return Fault{} }
	}
	return s.meddle
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	asked := request{r.Form}
	fault := s.arrive()(asked.action())
	defer s.lock()()
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if scope := strings.Split(credential, "/"); len(scope) > 2 {
		s.signer = scope[0] + "/" + scope[2]
	}
	body, refusal := "", &fault
	if fault.Delay > 0 {
		s.late = append(s.late, lateRequest{asked, s.now().Add(fault.Delay)})
	} else if fault.Code == "" {
		body, refusal = s.answer(asked)
	}
	switch {
	case fault.LoseReply:
		panic(http.ErrAbortHandler)
	case refusal != nil:
		w.WriteHeader(refusal.Status)
		fmt.Fprint(w, nest("ErrorResponse", nest("Error", text("Code", refusal.Code), text("Message", "The fake declines."))))
	default:
		fmt.Fprint(w, nest(asked.action()+"Response", nest(asked.action()+"Result", body)))
	}
}

func nest(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

func text[T string | int | bool](name string, value T) string {
	return nest(name, html.EscapeString(fmt.Sprint(value)))
}
