package objectstore

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"belay.dev/belay/internal/base/errs"
)

// markName is the metadata that ties an object to the push that made it.
const markName = "belaypush"

// backend is what the providers have in common. Each call is one try, and may be repeated.
type backend interface {
	stat(ctx context.Context, key string) (Object, error)
	// read returns length bytes from offset or, with no length, all that follows. It also returns their number, if the store tells it.
	// If the object has a version, it reads that very version.
	read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, int64, error)
	// list visits the objects with a prefix. With shallow, all that is below a further slash is one object, whose key ends in that slash.
	list(ctx context.Context, prefix string, shallow bool, visit func(Object)) error
	put(ctx context.Context, key string, content wholeObject) error
	remove(ctx context.Context, key string) error

	// begin may set Upload. What send has sent is not seen at the key before commit.
	begin(ctx context.Context, staged *Staged) error
	// send returns the part's ETag, if commit needs that.
	send(ctx context.Context, staged Staged, part part) (etag string, err error)
	commit(ctx context.Context, staged Staged) error
	// tidy frees what a commit leaves behind, and abort an upload that was not committed.
	tidy(ctx context.Context, staged Staged) error
	abort(ctx context.Context, staged Staged) error
}

// Object is one version of what is stored at a key.
type Object struct {
	Key     string
	Size    int64
	version string
	mark    string
	time    time.Time
}

// Options say how this process reaches stores.
type Options struct {
	// Ambient allows the machine's cloud identity, for a profile without keys.
	Ambient bool
	// Roots are files of certificates to trust besides the system's. They need not exist.
	Roots []string
	// CA has further such certificates, in PEM.
	CA string
	// Proxy, if set, is used in place of the process's own variables.
	Proxy httpproxy.Config
	// Scratch is the directory for parts too large for memory. The default is the temporary directory.
	Scratch string
	// Log is told of retries.
	Log io.Writer
	// Stall is how long a connection may be silent, and Backoff the first pause between tries. Both have defaults.
	Stall, Backoff time.Duration
}

// Store is the bucket of a profile.
type Store struct {
	profile Profile
	options Options
	network *network
	backend backend
	// answered is set once a request has succeeded.
	answered atomic.Bool
}

// Open checks the profile's keys. It sends no request.
func Open(profile Profile, options Options) (*Store, error) {
	return open(profile, Route{Proxy: options.Proxy}, options)
}

func open(profile Profile, route Route, options Options) (*Store, error) {
	if (profile.Secret == "" || profile.ID == "" && profile.Provider != GCS) && (!options.Ambient || profile.Secret != "") {
		return nil, errs.New(errs.MissingKey,
			"the Profile for the bucket %s lacks a key; put both values in its Secret, or have an administrator allow ambient credentials", profile.Bucket)
	}
	options.Stall = cmp.Or(options.Stall, 2*time.Minute)
	options.Backoff = cmp.Or(options.Backoff, 500*time.Millisecond)
	if options.Log == nil {
		options.Log = io.Discard
	}
	s := &Store{profile: profile, options: options, network: newNetwork(profile, route, options)}
	var err error
	switch profile.Provider {
	case S3:
		s.backend, err = newS3(profile, s.network.client)
	case GCS:
		s.backend, err = newGCS(profile, s.network.client)
	default:
		s.backend, err = newAzure(profile, s.network.client)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// key is where Kanister keeps the object of a path.
func (p Profile) key(name string) string { return path.Join("/", p.Prefix, name)[1:] }

// keyToChange refuses a path that means the whole prefix, or something outside it.
func (p Profile) keyToChange(name string) (string, error) {
	if clean := path.Clean(strings.TrimLeft(name, "/")); clean == "." || clean == ".." || strings.HasPrefix(clean, "../") {
		return "", errs.New(errs.Invalid,
			"the path %q names nothing below the Profile's prefix; give --path the object's name, and check the value that it is made from",
			name)
	}
	return p.key(name), nil
}

// bucketID returns a string that is equal for profiles of one bucket.
func (p Profile) bucketID() string {
	account := ""
	if p.Provider == Azure {
		account = p.ID
	}
	return strings.Join([]string{string(p.Provider), p.Endpoint, account, p.Bucket}, " ")
}

func (s *Store) stat(ctx context.Context, key string) (object Object, err error) {
	err = s.retry(ctx, func() error {
		object, err = s.backend.stat(ctx, key)
		return err
	})
	return object, err
}

func (s *Store) keysBelow(ctx context.Context, prefix string) (keys []string, _ error) {
	err := s.backend.list(ctx, prefix, false, func(object Object) { keys = append(keys, object.Key) })
	return keys, err
}

func (s *Store) remove(ctx context.Context, key string) error {
	return unlessMissing(s.retry(ctx, func() error { return s.backend.remove(ctx, key) }))
}
