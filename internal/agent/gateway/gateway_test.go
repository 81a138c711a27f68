package gateway_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"belay.dev/belay/internal/agent/gateway"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

const seed gateway.Seed = "seed"

func idOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

type world struct {
	*testing.T
	url     string
	client  *http.Client
	backend *s3mem.Backend
}

// newWorld has the namespaces shop, blog and data. Each file's content is what its name is the hash of.
func newWorld(t *testing.T) *world {
	w := &world{T: t, backend: s3mem.New()}
	testkit.Must(t, w.backend.CreateBucket("bucket"))
	for _, directory := range []string{"shop", "blog", "_data"} {
		for name, content := range map[string]string{
			"config": "config of " + directory, "keys/" + idOf("tenant"): "tenant", "keys/" + idOf("admin"): "admin", "locks/" + idOf("lock"): "lock",
			"snapshots/" + idOf("snapshot"): "snapshot", "index/" + idOf("index"): "index", "data/" + idOf("pack")[:2] + "/" + idOf("pack"): "pack",
		} {
			modified := map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}
			_, err := w.backend.PutObject("bucket", "all/"+directory+"/"+name, modified, strings.NewReader(content), int64(len(content)), nil)
			testkit.Must(t, err)
		}
	}
	store := httptest.NewTLSServer(gofakes3.New(w.backend).Server())
	t.Cleanup(store.Close)
	key, err := x509.MarshalPKCS8PrivateKey(store.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: store.Certificate().Raw}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	config := gateway.Config{
		Store: restic.Repository{URL: "s3:" + store.URL + "/bucket/all", CA: certificate, Env: map[string]string{"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}},
		Seed:  seed, Certificate: certificate, Key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
	go func() { _ = gateway.Serve(t.Context(), config, listener, io.Discard) }()
	w.url, w.client = "https://"+listener.Addr().String(), store.Client()
	return w
}

func (w *world) stored() map[string]string {
	listed, err := w.backend.ListBucket("bucket", &gofakes3.Prefix{}, gofakes3.ListBucketPage{})
	testkit.Must(w, err)
	files := map[string]string{}
	for _, item := range listed.Contents {
		files[item.Key] = item.ETag
	}
	return files
}

func (w *world) ask(user, token, method, path, body string, header ...string) (int, string) {
	request, err := http.NewRequestWithContext(w.Context(), method, w.url+path, strings.NewReader(body))
	testkit.Must(w, err)
	request.SetBasicAuth(user, token)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	answer, err := w.client.Do(request)
	testkit.Must(w, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	testkit.Must(w, err)
	return answer.StatusCode, string(text)
}

var token = seed.Token("shop", idOf("tenant"))

func TestTenantReadsAndAdds(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		method, path, body string
		header             []string
		status             int
		answer             string
	}{
		{"GET", "/shop/config", "", nil, 200, "config of shop"},
		{"GET", "/shop/data/" + idOf("pack"), "", []string{"Range", "bytes=1-2"}, 206, "ac"},
		{"GET", "/shop/keys/", "", nil, 200, `[{"name":"` + idOf("tenant") + `","size":6}]`},
		{"POST", "/shop/data/" + idOf("new"), "new", nil, 200, ""},
		{"POST", "/shop/data/" + idOf("new"), "new", nil, 200, ""},
		{"GET", "/shop/data/" + idOf("new"), "", nil, 200, "new"},
		{"DELETE", "/shop/locks/" + idOf("lock"), "", nil, 200, ""},
		{"GET", "/shop/locks/", "", nil, 200, "[]"},
	} {
		status, answer := w.ask("shop", token, c.method, c.path, c.body, c.header...)
		testkit.Equal(t, []any{c.path, status, answer}, []any{c.path, c.status, c.answer})
	}
	_, answer := w.ask("data", seed.Token("data", idOf("tenant")), "GET", "/data/config", "")
	testkit.Equal(t, answer, "config of _data")
}

func TestTenantChangesNothingAndSeesNoOther(t *testing.T) {
	w := newWorld(t)
	before := w.stored()
	refused := func(user, token, method, path, body string) {
		t.Helper()
		if status, answer := w.ask(user, token, method, path, body); status < 400 || strings.Contains(answer, "127.0.0.1") {
			t.Errorf("%s %s as %s: %d %s", method, path, user, status, answer)
		}
	}
	files := []string{"config", "keys/" + idOf("tenant"), "snapshots/" + idOf("snapshot"), "index/" + idOf("index"), "data/" + idOf("pack"), "data/", ""}
	for _, file := range files {
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			refused("shop", token, method, "/shop/"+file, "other")
			refused("shop", token, method, "/shop/locks/../"+file, "other")
		}
		for _, other := range []string{"/blog/", "/shop/../blog/", "/shop/%2e%2e/blog/", "/shop%2f..%2fblog/", "//blog/", "/shop@/../blog/", "/_data/"} {
			refused("shop", token, "GET", other+file, "")
		}
		refused("blog", token, "GET", "/blog/"+file, "")
		refused("shop", "", "GET", "/shop/"+file, "")
		refused("shop", gateway.Seed("another").Token("shop", idOf("tenant")), "GET", "/shop/"+file, "")
		refused("shop", seed.Token("shop", idOf("the key of an earlier namespace")), "GET", "/shop/"+file, "")
	}
	refused("shop", token, "GET", "/shop/keys/"+idOf("admin"), "")
	refused("shop", token, "POST", "/shop/keys/"+idOf("new"), "new")
	refused("shop", token, "POST", "/shop/data/"+idOf("a later pack"), "rubbish")
	refused("shop", token, "POST", "/shop/?create=true", "")
	refused("shop", token, "POST", "/shop@2027-01-01T00:00:00Z/data/"+idOf("new"), "new")
	testkit.Equal(t, w.stored(), before)
}
