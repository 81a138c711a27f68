package k8up

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/storage/restic"
)

// repository is the Repository that a job's backend has become.
type repository struct {
	name string
	// location is equal for Repositories that are sure to be one, whatever their spelling.
	location string
}

// store is one of K8up's backends.
type store struct {
	name string
	url  func(j *job, spec conversion.Field) string
	// keys gives restic's variable for each reference to a Secret.
	keys map[string]string
}

// stores are in the order in which K8up prefers them.
var stores = []store{
	{"azure", func(_ *job, f conversion.Field) string {
		return "azure:" + required(f, "container") + ":" + cmp.Or(f.Get("path").Text(), "/")
	}, map[string]string{"accountNameSecretRef": "AZURE_ACCOUNT_NAME", "accountKeySecretRef": "AZURE_ACCOUNT_KEY"}},
	{"b2", func(_ *job, f conversion.Field) string {
		return "b2:" + required(f, "bucket") + ":" + f.Get("path").Text()
	}, map[string]string{"accountIDSecretRef": "B2_ACCOUNT_ID", "accountKeySecretRef": "B2_ACCOUNT_KEY"}},
	{"gcs", func(_ *job, f conversion.Field) string {
		return "gs:" + required(f, "bucket") + ":/"
	}, map[string]string{"projectIDSecretRef": "GOOGLE_PROJECT_ID", "accessTokenSecretRef": "GOOGLE_ACCESS_TOKEN"}},
	{"local", localURL, nil},
	{"rest", func(_ *job, f conversion.Field) string {
		return "rest:" + required(f, "url")
	}, map[string]string{"userSecretRef": "RESTIC_REST_USERNAME", "passwordSecretReg": "RESTIC_REST_PASSWORD"}}, // Reg is K8up's spelling
	{"s3", func(_ *job, f conversion.Field) string {
		return "s3:" + strings.TrimRight(required(f, "endpoint"), "/") + "/" + required(f, "bucket")
	}, map[string]string{"accessKeyIDSecretRef": "AWS_ACCESS_KEY_ID", "secretAccessKeySecretRef": "AWS_SECRET_ACCESS_KEY"}},
	{"swift", func(_ *job, f conversion.Field) string {
		return "swift:" + required(f, "container") + ":" + cmp.Or(f.Get("path").Text(), "/")
	}, nil},
}

// required returns a field that must be set. It guesses nothing, since Belay would create a new repository at a wrong URL.
func required(spec conversion.Field, name string) string {
	text := spec.Get(name).Text()
	if text == "" {
		spec.Get(name).Failf("it is missing, so the repository cannot be found; add it, from the settings of K8up's operator if it is there")
	}
	return text
}

func chooseStore(backend conversion.Field) (chosen *store) {
	for i, s := range stores {
		if field := backend.Get(s.name); field.Given() && chosen == nil {
			chosen = &stores[i]
		} else if field.Given() {
			field.Dropf("of several backends K8up used %s; if you meant this one, remove that", chosen.name)
		}
	}
	return chosen
}

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// repository makes the job's Repository, unless an earlier job has. Its name follows from its
// content, so that separate imports share it too, and never replace it with another.
func (n *namespace) repository(j *job) repository {
	s := chooseStore(j.backend)
	if s == nil {
		if n.global == "" {
			j.backend.Failf("it names no store, so K8up used its operator's global one; " +
				"write that here, or create a Repository for it and give that with --repository NAME")
		}
		j.backend.Dropf("it names no store, so the Repository %s stands for it; see that this has the same password and settings", n.global)
		j.dropVariables(n.global)
		return repository{n.global, n.global}
	}
	field := j.backend.Get(s.name)
	url := s.url(j, field)
	location, err := restic.ParseLocation(url, "/")
	if err != nil {
		field.Failf("%v", err)
		return repository{}
	}
	if location.Env != nil {
		field.Get("url").Failf("it holds a user and a password; move them into a Secret, and name that in userSecretRef and passwordSecretReg")
	}
	spec := j.credentials(s, location)
	spec.URL = location.String()
	if location.Backend != restic.Local {
		url = location.Canonical() // for a directory, Canonical would follow this machine's links
	}
	identity := jsonOf([]any{url, spec.EnvFrom, spec.KeysFrom, spec.Options})
	last := path.Base(strings.ReplaceAll(strings.ToLower(url), ":", "/"))
	name := hashed(unfitForName.ReplaceAllString(s.name+"-"+last, "-"), string(identity.Raw))
	if !n.state.Has("Repository", n.name, name) {
		j.backend.Make("Repository", &v1alpha1.Repository{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: name}, Spec: spec})
	}
	return repository{name, url + accountOf(location, spec)}
}

// accountOf tells equal URLs apart where the variables choose the store. Many storage accounts can have a container of the same name.
func accountOf(location restic.Location, spec v1alpha1.RepositorySpec) string {
	if location.Backend != "azure" && location.Backend != "swift" {
		return ""
	}
	choosing := slices.DeleteFunc(slices.Clone(spec.KeysFrom), func(key v1alpha1.KeySource) bool {
		return !location.Uses(key.Name) || key.Name == "AZURE_ACCOUNT_KEY" || key.Name == "AZURE_ACCOUNT_SAS"
	})
	return string(jsonOf([]any{spec.EnvFrom, choosing}).Raw)
}
