package restic

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
)

// Local is the backend of a repository in a directory.
const Local = "local"

// OnPVC is Belay's own backend: a directory on a PersistentVolumeClaim, which a worker mounts.
const OnPVC = "claim"

var backends = []string{Local, OnPVC, "s3", "rest", "sftp", "gs", "azure", "b2", "swift", "rclone"}

// Location is a repository's URL, split at its backend.
type Location struct {
	Backend string
	Rest    string
	// Env holds the credentials that were written into the URL.
	Env map[string]string
}

// ParseLocation reads restic's syntax. A relative path is taken from dir.
func ParseLocation(text, dir string) (Location, error) {
	backend, rest, found := strings.Cut(text, ":")
	if !found || strings.Contains(backend, "/") {
		backend, rest = Local, text
	}
	if backend == "pvc" {
		backend = OnPVC
	}
	if backend == OnPVC {
		rest = strings.TrimPrefix(path.Clean("/"+rest), "/")
	}
	switch {
	case backend == "http" || backend == "https":
		return Location{}, errs.New(errs.Invalid, "the repository URL names no backend; put s3: or rest: before %s://", backend)
	case !slices.Contains(backends, backend):
		return Location{}, errs.New(errs.Invalid, "restic has no backend %q (write ./ before a directory's name); %s", backend, errs.Suggest(backend, backends))
	case rest == "":
		return Location{}, errs.New(errs.Invalid, "the repository URL %q has no location; write it like /mnt/backup or s3:https://host/bucket", text)
	case backend == Local && !filepath.IsAbs(rest):
		rest = filepath.Join(dir, rest)
	case backend == Local:
		rest = filepath.Clean(rest)
	case backend == "rest" || backend == "s3":
		return withoutCredentials(backend, rest)
	}
	return Location{Backend: backend, Rest: rest}, nil
}

func withoutCredentials(backend, rest string) (Location, error) {
	location := Location{Backend: backend, Rest: rest}
	if !strings.Contains(rest, "://") {
		return location, nil
	}
	parsed, err := url.Parse(rest)
	if err != nil {
		// The parser's error would repeat the password.
		return Location{}, errs.New(errs.Invalid, "the repository URL is not a valid URL after %s:; percent-encode special characters", backend)
	}
	if parsed.User == nil {
		return location, nil
	}
	if backend == "s3" {
		return Location{}, errs.New(errs.Invalid, "an s3 URL cannot hold keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	password, _ := parsed.User.Password()
	location.Env = map[string]string{"RESTIC_REST_USERNAME": parsed.User.Username(), "RESTIC_REST_PASSWORD": password}
	parsed.User = nil
	location.Rest = parsed.String()
	return location, nil
}

// String is the URL to give to restic. It holds no credentials.
func (l Location) String() string {
	if l.Backend == Local {
		return l.Rest
	}
	return l.Backend + ":" + l.Rest
}

// PVCOf splits a claim: URL into the PVC's name and the directory on it. For any other URL the name is empty.
func PVCOf(url string) (name, directory string) {
	if location, err := ParseLocation(url, "/"); err == nil && location.Backend == OnPVC {
		name, directory, _ = strings.Cut(location.Rest, "/")
	}
	return name, directory
}

// Relative reports whether a URL means another repository in each namespace: it names a PVC, or a Service by its short name.
func Relative(text string) bool {
	location, err := ParseLocation(text, "/")
	if err != nil || location.Backend != "s3" && location.Backend != "rest" {
		return location.Backend == OnPVC
	}
	host, _, _ := strings.Cut(strings.TrimPrefix(location.Canonical(), location.Backend+":"), "/")
	return !strings.ContainsAny(host, ".[")
}

// Canonical is equal for the spellings of a location that are sure to mean the same.
func (l Location) Canonical() string {
	switch l.Backend {
	case Local:
		return realpath.Of(l.Rest)
	case "s3", "rest":
		rest := strings.TrimPrefix(l.Rest, "//")
		if !strings.Contains(rest, "://") {
			rest = "https://" + rest
		}
		if parsed, err := url.Parse(rest); err == nil {
			defaultPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
			host := strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPort)
			return l.Backend + ":" + host + path.Clean("/"+parsed.Path)
		}
	case "gs", "azure", "b2", "swift":
		bucket, prefix, _ := strings.Cut(l.Rest, ":")
		return l.Backend + ":" + bucket + ":" + path.Clean("/"+prefix)
	}
	return l.Backend + ":" + strings.TrimRight(l.Rest, "/")
}

// SameLocation reports whether two absolute URLs are sure to mean the same.
func SameLocation(a, b string) bool {
	first, errA := ParseLocation(a, "/")
	second, errB := ParseLocation(b, "/")
	return errA == nil && errB == nil && first.Canonical() == second.Canonical()
}

// Below returns a client for another repository, which is in a directory of this one and has the same password and keys.
// restic ignores such a directory.
func (c *Client) Below(name string) *Client {
	below := *c
	below.Repository.URL = URLBelow(c.Repository.URL, name)
	if c.Mounted != "" {
		below.Mounted = filepath.Join(c.Mounted, name)
	}
	return &below
}

// URLBelow returns the URL of a directory in a location.
func URLBelow(url, name string) string {
	backend, rest, _ := strings.Cut(url, ":")
	separator := "/"
	if slices.Contains([]string{"gs", "azure", "b2", "swift"}, backend) && !strings.Contains(rest, ":") {
		separator = ":/"
	} else if backend == "rclone" && strings.HasSuffix(rest, ":") {
		separator = ""
	}
	return strings.TrimSuffix(url, "/") + separator + name
}
