package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Faults are injected between the controller and the cloud, so that the lab has them too.

var errInjected = errors.New("injected")

// call is a request: its method and its path after the API's version, with each id as ID.
type call struct {
	what, url, body string
	start, end      time.Time
	status          int
}

type send func() (*http.Response, error)

type fault func(what string, request *http.Request, next send) (*http.Response, error)

type wire struct {
	*site
	next http.RoundTripper
}

var (
	version = regexp.MustCompile(`^.*/v[23][.01]*`)
	anyID   = regexp.MustCompile(`[0-9a-f-]{36}`)
)

func (w wire) RoundTrip(request *http.Request) (*http.Response, error) {
	made := call{what: request.Method + " " + anyID.ReplaceAllString(version.ReplaceAllString(request.URL.Path, ""), "ID"), url: request.Method + " " + request.URL.String(), start: w.clock.Now()}
	if request.GetBody != nil {
		body, _ := request.GetBody()
		data, _ := io.ReadAll(body)
		made.body = string(data)
	}
	w.mu.Lock()
	inject := w.fault
	w.mu.Unlock()
	next := func() (*http.Response, error) { return w.next.RoundTrip(request) }
	if inject == nil {
		inject = func(string, *http.Request, send) (*http.Response, error) { return next() }
	}
	response, err := inject(made.what, request, next)
	w.clock.Step(10 * time.Microsecond)
	if made.end = w.clock.Now(); err == nil {
		made.status, response.Request = response.StatusCode, request
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, made)
	return response, err
}

func (s *site) inject(f fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}

// made lists the calls that begin with a text.
func (s *site) made(beginning string) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c call) bool { return !strings.HasPrefix(c.what+" ", beginning) })
}

const (
	postServer  = "POST /servers "
	postAddress = "POST /floatingips "
	getServer   = "GET /servers/ID "
	getServers  = "GET /servers/detail "
)

// on applies a fault to the first so many calls of a kind, or with -1 to all.
func on(kind string, times int32, f fault) fault {
	var seen atomic.Int32
	return func(what string, request *http.Request, next send) (*http.Response, error) {
		if strings.HasPrefix(what+" ", kind) && (times < 0 || seen.Add(1) <= times) {
			return f(what, request, next)
		}
		return next()
	}
}

func both(outer, inner fault) fault {
	return func(what string, request *http.Request, next send) (*http.Response, error) {
		return outer(what, request, func() (*http.Response, error) { return inner(what, request, next) })
	}
}

// answer stands in for the cloud, as a proxy would.
func answer(status int, body string, header ...string) fault {
	return func(string, *http.Request, send) (*http.Response, error) {
		response := &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
		if len(header) > 0 {
			response.Header.Set(header[0], header[1])
		}
		return response, nil
	}
}

func cut(string, *http.Request, send) (*http.Response, error) { return nil, errInjected }

// afterEffect lets the request arrive, and replaces its reply.
func afterEffect(instead fault) fault {
	return func(what string, request *http.Request, next send) (*http.Response, error) {
		if response, err := next(); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
		return instead(what, request, next)
	}
}

func (w *world) slow(d time.Duration) fault {
	return func(_ string, request *http.Request, next send) (*http.Response, error) {
		response, err := next()
		if err == nil {
			data, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			response.Body, err = io.NopCloser(bytes.NewReader(data)), w.sleep(request.Context(), d)
		}
		if err != nil {
			return nil, err
		}
		return response, nil
	}
}

func rewrite(edit func(body map[string]any)) fault {
	return func(_ string, _ *http.Request, next send) (*http.Response, error) {
		response, err := next()
		if err != nil || response.StatusCode != http.StatusOK {
			return response, err
		}
		var body map[string]any
		_ = json.NewDecoder(response.Body).Decode(&body)
		_ = response.Body.Close()
		edit(body)
		data, _ := json.Marshal(body)
		response.Body = io.NopCloser(bytes.NewReader(data))
		return response, nil
	}
}

// listsLack has lists of servers show none for a time.
func (w *world) listsLack(d time.Duration) fault {
	end := w.clock.Now().Add(d)
	return on(getServers, -1, rewrite(func(body map[string]any) {
		if w.clock.Now().Before(end) {
			body["servers"], body["servers_links"] = []any{}, nil
		}
	}))
}

// seemsTo has every server show a status for a time.
func (w *world) seemsTo(status string, d time.Duration) fault {
	end := w.clock.Now().Add(d)
	return on("GET /servers/", -1, rewrite(func(body map[string]any) {
		all, _ := body["servers"].([]any)
		for _, each := range append(all, body["server"]) {
			if server, is := each.(map[string]any); is && w.clock.Now().Before(end) {
				server["status"] = status
			}
		}
	}))
}

func expiredToken(_ string, request *http.Request, next send) (*http.Response, error) {
	request.Header.Set("X-Auth-Token", "expired")
	return next()
}

// forbiddenTo refuses a kind of call to those whose login has a text, as an application credential's access rules do.
func forbiddenTo(login, kind string) fault {
	const mark = "limited-"
	return func(what string, request *http.Request, next send) (*http.Response, error) {
		if token, limited := strings.CutPrefix(request.Header.Get("X-Auth-Token"), mark); limited {
			if what+" " == kind {
				return answer(http.StatusForbidden, `{"forbidden": {"message": "Policy does not allow it"}}`)(what, request, next)
			}
			request.Header.Set("X-Auth-Token", token)
		}
		response, err := next()
		if err == nil && what == "POST /auth/tokens" {
			body, _ := request.GetBody()
			if sent, _ := io.ReadAll(body); bytes.Contains(sent, []byte(login)) {
				response.Header.Set("X-Subject-Token", mark+response.Header.Get("X-Subject-Token"))
			}
		}
		return response, err
	}
}

// callsThrough has every request that changes something made by step.
func callsThrough(step func(func() error) error) fault {
	return func(what string, request *http.Request, next send) (response *http.Response, err error) {
		if request.Method == http.MethodGet || strings.Contains(what, "/auth/") {
			return next()
		}
		if err := step(func() error {
			response, err = next() //nolint:bodyclose // It is the caller's, or is dropped with the process.
			return err
		}); err != nil {
			return nil, err
		}
		return response, nil
	}
}

func smallPages(what string, request *http.Request, next send) (*http.Response, error) {
	if query := request.URL.Query(); what+" " == getServers || what == "GET /floatingips" {
		query.Set("limit", "4")
		request.URL.RawQuery = query.Encode()
	}
	return next()
}
