package restic

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
)

// backendSettings returns the variables and options that only the repository's kind of backend reads.
func (r Repository) backendSettings() (backend string, env, options map[string]string) {
	location, _ := ParseLocation(r.URL, "/")
	env, options = maps.Clone(r.Env), maps.Clone(r.Options)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return !slices.ContainsFunc(backendPrefixes[location.Backend], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	maps.DeleteFunc(options, func(name, _ string) bool { return !strings.HasPrefix(name, location.Backend+".") })
	return location.Backend, env, options
}

// withSource returns a client whose restic also opens another repository, to read from.
// restic gives both the same keys and certificates, so a source that needs others is served on loopback.
func (c *Client) withSource(ctx context.Context, source *Client) (*Client, error) {
	own, from := c.Repository, source.Repository
	ownBackend, ownEnv, ownOptions := own.backendSettings()
	backend, env, options := from.backendSettings()
	clashes := backend == ownBackend && (!maps.Equal(env, ownEnv) || !maps.Equal(options, ownOptions))
	servable := slices.Contains([]string{"s3", "gs", "azure", "rest"}, backend)
	both := *c
	both.source = source
	if servable && (clashes || own.CA != from.CA || own.InsecureTLS != from.InsecureTLS || !from.AsOf.IsZero()) {
		address, err := source.onLoopback(ctx)
		if err != nil {
			return nil, err
		}
		both.source = &Client{Repository: Repository{URL: address, Password: from.Password}}
		env, options = nil, nil
	}
	if !servable && !strings.Contains(own.CA, from.CA) {
		both.Repository.CA += "\n" + from.CA
	}
	both.Repository.Env, both.Repository.Options = map[string]string{}, map[string]string{}
	for _, settings := range [][3]map[string]string{{both.Repository.Env, own.Env, env}, {both.Repository.Options, own.Options, options}} {
		maps.Copy(settings[0], settings[1])
		for name, value := range settings[2] {
			if has, set := settings[0][name]; set && has != value {
				return nil, errs.New(errs.Invalid, "%s and %s need different values of %s, which restic cannot give them; "+
					"reach one of the two by its S3 API", from.URL, own.URL, name)
			}
			settings[0][name] = value
		}
	}
	return &both, both.moveCAToFile()
}

// moveCAToFile is for a restic that reads the CA once for each repository, which the usual pipe does not allow.
func (c *Client) moveCAToFile() error {
	if c.Repository.CA == "" {
		return nil
	}
	directory := cmp.Or(c.CacheDir, os.TempDir())
	file := filepath.Join(directory, fmt.Sprintf("ca-%.8x.pem", sha256.Sum256([]byte(c.Repository.CA))))
	err := cmp.Or(os.MkdirAll(directory, 0o700), atomicfile.Write(file, []byte(c.Repository.CA), atomicfile.Volatile))
	c.Repository.CA, c.Repository.Env["RESTIC_CACERT"] = "", file
	return err
}

// restProxy passes reads on to a REST server, with that server's own credentials and CA.
func (c *Client) restProxy() (http.Handler, error) {
	r := c.Repository
	address, err := c.address(context.Background()) // that of a REST server takes no request
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(strings.TrimPrefix(address, "rest:"))
	if err != nil {
		return nil, errs.New(errs.Invalid, "%s is not a valid URL; write it like rest:https://host/path", r.URL)
	}
	settings := &tls.Config{InsecureSkipVerify: r.InsecureTLS}
	if r.CA != "" {
		settings.RootCAs = x509.NewCertPool()
		settings.RootCAs.AppendCertsFromPEM([]byte(r.CA))
	}
	if file := r.Env["RESTIC_TLS_CLIENT_CERT"]; file != "" {
		certificate, err := tls.LoadX509KeyPair(file, file)
		if err != nil {
			return nil, errs.New(errs.Invalid, "cannot use RESTIC_TLS_CLIENT_CERT (%v); put the certificate and its key into one file", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return &httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: settings, Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 8},
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.SetBasicAuth(r.Env["RESTIC_REST_USERNAME"], r.Env["RESTIC_REST_PASSWORD"])
		},
	}, nil
}

// InitLike is Init for a repository that cuts files as another does, so that a backup made into it shares data with copies from the other.
func (c *Client) InitLike(ctx context.Context, source *Client) (string, error) {
	both, err := c.withSource(ctx, source)
	if err != nil {
		return "", err
	}
	return both.init(ctx, "--copy-chunker-params")
}

var copyHeading = regexp.MustCompile(`^snapshot ([0-9a-f]{8}) of `)

// CopyFrom copies snapshots, apart from those that the repository has already. It passes over one that it cannot read.
// It takes no lock of restic's on the source, where a prune may then make it fail.
func (c *Client) CopyFrom(ctx context.Context, source *Client, snapshots []Snapshot, report func(progress.Sample)) error {
	if len(snapshots) == 0 {
		return nil
	}
	both, err := c.withSource(ctx, source)
	if err != nil {
		return err
	}
	// What a snapshot has added to its own repository is the best guess of what it adds to this one.
	weights := map[string]float64{}
	var total, done, current float64
	for _, snapshot := range snapshots {
		weights[snapshot.ID[:8]] = float64(max(snapshot.Summary.AddedPacked, 1))
		total += weights[snapshot.ID[:8]]
	}
	stdout := &lineWriter{line: func(line []byte) {
		var share float64
		if heading := copyHeading.FindSubmatch(line); heading != nil {
			done, current = done+current, weights[string(heading[1])]
		} else if counter := counterLine.FindSubmatch(line); counter != nil {
			packs, _ := strconv.ParseFloat(string(counter[1]), 64) // only the progress depends on restic's wording
			all, _ := strconv.ParseFloat(string(counter[2]), 64)
			share = min(packs/max(all, 1), 1)
		} else {
			return
		}
		if report != nil {
			report(progress.Sample{Fraction: min((done+share*current)/total, 1)})
		}
	}}
	for some := range slices.Chunk(snapshots, mostArguments) {
		args := []string{"copy", "--no-lock", "--retry-lock=" + lockPatience, "--"}
		for _, snapshot := range some {
			args = append(args, snapshot.ID)
		}
		if _, err := both.run(ctx, call{args: args, text: true, stdout: stdout}); err != nil {
			return err
		}
	}
	return nil
}
