package testkit

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Fetch returns the status and the body of an answer, or 0 and the error.
func Fetch(t testing.TB, method, url string, change ...func(*http.Request)) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, url, nil)
	Must(t, err)
	for _, do := range change {
		do(request)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(data)
}

// Dashboard is one that runs.
type Dashboard struct {
	*Command
	// URL is the one that it has printed.
	URL string
}

// AwaitDashboard waits for the URL of a `belay dashboard`.
func (c *Command) AwaitDashboard() Dashboard {
	c.t.Helper()
	Eventually(c.t, "it prints its URL", func() bool { return strings.HasSuffix(c.stdout.String(), "\n") })
	return Dashboard{c, strings.TrimSpace(c.stdout.String())}
}

// At is the URL of a page.
func (d Dashboard) At(path string) string { return strings.Replace(d.URL, "/?", path+"?", 1) }

// Await waits until a page has each of the texts, and returns it.
func (d Dashboard) Await(path string, texts ...string) (body string) {
	d.t.Helper()
	for _, text := range texts {
		Eventually(d.t, path+" has "+text, func() bool {
			_, body = Fetch(d.t, http.MethodGet, d.At(path))
			return strings.Contains(body, text)
		})
	}
	return body
}
