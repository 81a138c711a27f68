package restic

import (
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
)

// AmbientVariable is set to true for belay itself to let restic use the machine's cloud identity.
const AmbientVariable = "BELAY_AMBIENT_CREDENTIALS"

// Repository is all that it takes to open a restic repository.
type Repository struct {
	URL      string            `json:"url"`
	Password string            `json:"password"`
	Env      map[string]string `json:"env,omitempty"`
	CA       string            `json:"ca,omitempty"`
	Options  map[string]string `json:"options,omitempty"`
	Ambient  bool              `json:"ambient,omitempty"`
	// InsecureTLS accepts any certificate.
	InsecureTLS bool `json:"insecureTLS,omitempty"`
	// Lock, if set, is kept on its files.
	Lock *objectstore.Lock `json:"lock,omitempty"`
	// AsOf, if set, is the time whose state of a versioned bucket is read.
	AsOf time.Time `json:"asOf,omitzero"`
	// Rotation is set while its password is being changed. Password is one of the two.
	Rotation *Rotation `json:"rotation,omitempty"`
}

// Rotation is a change from one password to another.
type Rotation struct {
	Old string `json:"old"`
	New string `json:"new"`
}

var backendPrefixes = map[string][]string{
	"s3":     {"AWS_", "MINIO_", "RESTIC_AWS_"},
	"rest":   {"RESTIC_REST_"},
	"gs":     {"GOOGLE_"},
	"azure":  {"AZURE_"},
	"b2":     {"B2_"},
	"swift":  {"OS_", "ST_", "SWIFT_"},
	"rclone": {"RCLONE_"},
}

var sharedVariables = []string{
	"RESTIC_COMPRESSION", "RESTIC_PACK_SIZE", "RESTIC_READ_CONCURRENCY", "RESTIC_TLS_CLIENT_CERT", "RESTIC_KEY_HINT",
}

// FileVariables name files. In a cluster a Secret holds the file's content instead.
var FileVariables = []string{"GOOGLE_APPLICATION_CREDENTIALS", "RESTIC_TLS_CLIENT_CERT", "RCLONE_CONFIG", "AWS_WEB_IDENTITY_TOKEN_FILE"}

var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}

// Uses reports whether restic reads the variable for this location.
func (l Location) Uses(name string) bool {
	return slices.Contains(sharedVariables, name) ||
		l.Backend != Local && l.Backend != OnPVC && slices.Contains(proxyVariables, strings.ToUpper(name)) ||
		slices.ContainsFunc(backendPrefixes[l.Backend], func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// keySets lists, for backends whose library falls back to instance metadata,
// the sets of variables that keep it from doing so.
var keySets = map[string][][]string{
	"s3":    {{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}, {"MINIO_ACCESS_KEY", "MINIO_SECRET_KEY"}},
	"gs":    {{"GOOGLE_APPLICATION_CREDENTIALS"}, {"GOOGLE_ACCESS_TOKEN"}},
	"azure": {{"AZURE_ACCOUNT_NAME", "AZURE_ACCOUNT_KEY"}, {"AZURE_ACCOUNT_NAME", "AZURE_ACCOUNT_SAS"}},
}

// Check refuses a repository whose password or backend keys are missing.
func (r Repository) Check() error {
	if r.Password == "" {
		return errs.New(errs.MissingKey, "the repository %s has no password; put it under the key password in its Secret", r.URL)
	}
	backend, _, _ := strings.Cut(r.URL, ":")
	sets := keySets[backend]
	complete := func(set []string) bool {
		return !slices.ContainsFunc(set, func(name string) bool { return r.Env[name] == "" })
	}
	if len(sets) == 0 || r.Ambient || slices.ContainsFunc(sets, complete) {
		return nil
	}
	return errs.New(errs.MissingKey, "the repository %s has no backend keys; set %s (or %s=true to use this machine's own cloud identity)",
		r.URL, strings.Join(sets[0], " and "), AmbientVariable)
}

// Secrets lists the backend's values that a server's error could repeat. The password is not among them: neither restic nor a phase's
// command has a way to print it.
func (r Repository) Secrets() []string {
	var secrets []string
	for name, value := range r.Env {
		for _, word := range []string{"SECRET", "PASS", "TOKEN", "_SAS", "ACCOUNT_KEY", "ST_KEY"} {
			if strings.Contains(name, word) {
				secrets = append(secrets, value)
				break
			}
		}
	}
	return secrets
}
