package restic

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
)

// OfProfile returns the repository that Kanister's restic functions keep at a path. The caller adds the password.
func OfProfile(profile objectstore.Profile, path string) (Repository, error) {
	address, env, err := profile.ResticLocation(path)
	return Repository{URL: address, Env: env, InsecureTLS: profile.SkipSSLVerify}, err
}

// Store opens the repository's location as plain objects, with the settings that restic takes. It sends no request.
func (r Repository) Store() (*objectstore.Store, error) {
	profile, err := r.profile()
	if err != nil {
		return nil, err
	}
	profile.SkipSSLVerify = r.InsecureTLS
	variable := func(name string) string { return cmp.Or(r.Env[name], r.Env[strings.ToLower(name)]) }
	options := objectstore.Options{Ambient: r.Ambient, CA: r.CA, Proxy: httpproxy.Config{
		HTTPProxy: variable("HTTP_PROXY"), HTTPSProxy: variable("HTTPS_PROXY"), NoProxy: variable("NO_PROXY"),
	}}
	if bundle := r.Env["SSL_CERT_FILE"]; bundle != "" {
		options.Roots = []string{bundle}
	}
	if profile.Secret == "" && !r.Ambient {
		return nil, errs.New(errs.MissingKey, "this needs the keys of %s as AWS_SECRET_ACCESS_KEY, GOOGLE_APPLICATION_CREDENTIALS or AZURE_ACCOUNT_KEY; "+
			"a token or a signature is not enough", r.URL)
	}
	return objectstore.Open(profile, options)
}

func (r Repository) profile() (p objectstore.Profile, _ error) {
	backend, rest, _ := strings.Cut(r.URL, ":")
	switch backend {
	case "s3":
		if rest = strings.TrimPrefix(rest, "//"); !strings.Contains(rest, "://") {
			rest = "https://" + rest
		}
		parsed, err := url.Parse(rest)
		if err != nil {
			return p, errs.New(errs.Invalid, "%s is not a valid URL; write it like s3:https://host/bucket", r.URL)
		}
		p.Provider, p.Endpoint = objectstore.S3, parsed.Scheme+"://"+parsed.Host
		p.Bucket, p.Prefix, _ = strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/")
		p.Region, p.Role = cmp.Or(r.Options["s3.region"], r.Env["AWS_DEFAULT_REGION"]), r.Env["RESTIC_AWS_ASSUME_ROLE_ARN"]
		p.ID, p.Secret = cmp.Or(r.Env["AWS_ACCESS_KEY_ID"], r.Env["MINIO_ACCESS_KEY"]), cmp.Or(r.Env["AWS_SECRET_ACCESS_KEY"], r.Env["MINIO_SECRET_KEY"])
		p.SessionToken, p.BucketLookup = r.Env["AWS_SESSION_TOKEN"], strings.ToLower(r.Options["s3.bucket-lookup"])
	case "gs":
		p.Provider, p.Secret = objectstore.GCS, r.Env["GOOGLE_APPLICATION_CREDENTIALS"]
		p.Bucket, p.Prefix, _ = strings.Cut(rest, ":")
		if filepath.IsAbs(p.Secret) {
			content, err := os.ReadFile(p.Secret)
			if err != nil {
				return p, errs.New(errs.MissingKey, "cannot read GOOGLE_APPLICATION_CREDENTIALS (%v); check its path", err)
			}
			p.Secret = string(content)
		}
	case "azure":
		p.Provider, p.AzureSuffix = objectstore.Azure, cmp.Or(r.Env["AZURE_ENDPOINT_SUFFIX"], "core.windows.net")
		p.ID, p.Secret = r.Env["AZURE_ACCOUNT_NAME"], r.Env["AZURE_ACCOUNT_KEY"]
		p.Bucket, p.Prefix, _ = strings.Cut(rest, ":")
	default:
		return p, errs.New(errs.Invalid, "this needs a repository in an object store, whose URL begins with s3:, gs: or azure:, and %s is none", r.URL)
	}
	return p, nil
}

// Arrivals returns when the store has received each snapshot, by its id. Unlike a snapshot's own time, its writer cannot choose that.
func (r Repository) Arrivals(ctx context.Context) (map[string]time.Time, error) {
	store, err := r.Store()
	if err != nil {
		return nil, err
	}
	arrivals := map[string]time.Time{}
	return arrivals, store.Walk(ctx, "snapshots", func(file objectstore.File) { arrivals[path.Base(file.Name)] = file.Time })
}

// lockedFile matches all that a repository and its archives of WAL consist of, apart from restic's own locks.
var lockedFile = regexp.MustCompile(`^(wal-[0-9a-f]+-[ab]/)?(config|(keys|index|snapshots|data/[0-9a-f]{2})/[0-9a-f]{64})$`)

// clockSkew is how far from its own clock S3 lets that of a client be.
const clockSkew = 15 * time.Minute

// ExtendLocks puts the repository's lock on the files that have arrived since a time. It returns when those locks end.
// If a file has been overwritten, the error is Disturbed, and the locks have been set all the same.
func (r Repository) ExtendLocks(ctx context.Context, since time.Time) (until time.Time, _ error) {
	store, err := r.Store()
	if err != nil {
		return until, err
	}
	until = r.Lock.Until(time.Now())
	overwritten, err := store.Extend(ctx, *r.Lock, since.Add(-clockSkew), until, lockedFile.MatchString)
	if err == nil && len(overwritten) > 0 {
		err = errs.New(errs.Disturbed, "files of the repository have been overwritten, which restic never does (%s); "+
			"replace the store's keys, and read an earlier state with --as-of", errs.Some(overwritten, ", "))
	}
	return until, err
}
