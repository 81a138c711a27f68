package velero

import (
	"errors"
	"net/url"
	"path"
	"strings"
)

// address is a directory in an object store.
type address struct {
	// backend is restic's name for the kind of store. Only s3 has an endpoint.
	backend, endpoint string
	// prefix has no slash at either end.
	bucket, prefix string
}

// CheckURL returns an error unless a URL can have the stores of policies below it. The error does not repeat the URL, which may hold keys.
func CheckURL(text string) error {
	_, err := parseAddress(text)
	return err
}

func parseAddress(text string) (a address, _ error) {
	var rest string
	switch a.backend, rest, _ = strings.Cut(text, ":"); a.backend {
	case "s3":
		if a.endpoint, rest = splitEndpoint(strings.TrimPrefix(rest, "//")); a.endpoint != "" {
			a.bucket, a.prefix, _ = strings.Cut(rest, "/")
		}
	case "gs", "azure":
		a.bucket, a.prefix, _ = strings.Cut(rest, ":")
	}
	if a.bucket == "" || strings.Contains(a.bucket, "/") {
		return address{}, errors.New("write it like s3:https://HOST/BUCKET, gs:BUCKET:/PREFIX or azure:CONTAINER:/PREFIX, with no keys in it")
	}
	a.prefix = cleanPrefix(a.prefix)
	return a, nil
}

// splitEndpoint splits a URL after its host. It returns nothing for one that is not valid, or that may hold keys.
func splitEndpoint(text string) (endpoint, rest string) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || strings.ContainsAny(text, "@?#") {
		return "", ""
	}
	return parsed.Scheme + "://" + parsed.Host, cleanPrefix(parsed.Path)
}

func cleanPrefix(prefix string) string { return strings.TrimPrefix(path.Clean("/"+prefix), "/") }

// String returns the address in restic's syntax.
func (a address) String() string {
	if a.backend == "s3" {
		return "s3:" + a.endpoint + "/" + path.Join(a.bucket, a.prefix)
	}
	return a.backend + ":" + a.bucket + ":/" + a.prefix
}

func (a address) below(name string) address {
	a.prefix = path.Join(a.prefix, name)
	return a
}

// overlaps reports whether one address may be inside the other. It ignores the endpoints, since one server can have many names.
func (a address) overlaps(b address) bool {
	first, second := path.Join(a.bucket, a.prefix)+"/", path.Join(b.bucket, b.prefix)+"/"
	return a.backend == b.backend && (strings.HasPrefix(first, second) || strings.HasPrefix(second, first))
}
