package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
)

// The store's keys.
const (
	AccessKey = "dummy"
	SecretKey = "dummy-secret"
)

// Store is SeaweedFS, with one repository that all tests share.
type Store struct {
	address string
	dir     string
	server  *exec.Cmd
}

// URL is that of a repository in the store.
func (s *Store) URL(name string) string { return "s3:" + s.Endpoint() + "/" + Bucket + "/" + name }

// Endpoint is where pods reach the store.
func (s *Store) Endpoint() string { return "http://" + s.address }

// Bucket is the store's only one.
const Bucket = "backups"

// Shared names the repository that exists from the start. A test with a Schedule takes one of its own:
// here it would have the operator start runs in the namespaces of the other tests.
const Shared = "shared"

// Ordinary names one as `restic init` makes it.
const Ordinary = "ordinary"

func startStore() (*Store, error) {
	dir, err := os.MkdirTemp("", "belay-s3-")
	if err != nil {
		return nil, err
	}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return nil, err
	}
	const port = 18333
	s := &Store{address: net.JoinHostPort(Address, strconv.Itoa(port)), dir: dir}
	s.server = exec.Command("weed", "server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-volume.max", "50",
		"-s3", "-s3.ip.bind", Address, "-s3.port", strconv.Itoa(port), "-s3.config", filepath.Join(dir, "s3.json"))
	var log bytes.Buffer
	s.server.Stderr = &log
	if err := s.server.Start(); err != nil {
		return nil, fmt.Errorf("%w; install SeaweedFS, as the lab does", err)
	}
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(200 * time.Millisecond) {
		var conn net.Conn
		if conn, err = net.Dial("tcp", s.address); err == nil {
			_ = conn.Close()
			err = s.plant()
			break
		}
	}
	if err != nil {
		s.stop()
		return nil, errors.Join(err, errors.New(log.String()))
	}
	return s, nil
}

// plant makes the shared repository, through the file server behind S3.
func (s *Store) plant() error {
	// This makes the bucket.
	if _, err := s.restic("init", "--repo", s.URL(Ordinary)); err != nil {
		return err
	}
	for name, content := range testkit.BlankRepository() {
		request, err := http.NewRequest(http.MethodPut, "http://127.0.0.1:8888/buckets/backups/"+Shared+"/"+name, strings.NewReader(content))
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		_ = response.Body.Close()
	}
	_, err := s.restic("cat", "config")
	return err
}

func (s *Store) stop() {
	_ = s.server.Process.Kill()
	_ = s.server.Wait()
	_ = os.RemoveAll(s.dir)
}

func (s *Store) restic(args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(testkit.Root(), "bin", "restic"), append([]string{"--no-cache", "--repo", s.URL(Shared)}, args...)...)
	cmd.Env = []string{"RESTIC_PASSWORD=" + testkit.Password, "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_EC2_METADATA_DISABLED=true"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("restic %s: %w\n%s", args[0], err, out)
	}
	return string(out), err
}

// Valve is another way to the shared repository, on which a test can hold requests for data.
type Valve struct {
	URL, Endpoint string
	// Close makes the repository unreachable this way.
	Close func()

	// Down has it answer 503 to everything.
	Down atomic.Bool
	hold atomic.Pointer[func(*http.Request) bool]
	held atomic.Int32
}

// NewValve opens one for the length of a test.
func (s *Store) NewValve(t testing.TB) *Valve {
	listener, err := net.Listen("tcp", net.JoinHostPort(Address, "0"))
	testkit.Must(t, err)
	v := &Valve{URL: strings.Replace(s.URL(Shared), s.address, listener.Addr().String(), 1), Endpoint: "http://" + listener.Addr().String()}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for hold := v.hold.Load(); hold != nil && v.hold.Load() == hold && strings.Contains(r.URL.Path, "/data/") && (*hold)(r); time.Sleep(50 * time.Millisecond) {
			v.held.Add(1)
		}
		if v.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	v.Close = func() {
		v.Open()
		_ = server.Close()
	}
	t.Cleanup(v.Close)
	return v
}

// Hold keeps back the requests for which the condition holds.
func (v *Valve) Hold(condition func(*http.Request) bool) {
	v.held.Store(0)
	v.hold.Store(&condition)
}

// AwaitHeld waits until a request is being kept back.
func (v *Valve) AwaitHeld(t testing.TB) {
	t.Helper()
	testkit.Eventually(t, "a request is held", func() bool { return v.held.Load() > 0 })
}

// Open lets all through.
func (v *Valve) Open() { v.hold.Store(nil) }
