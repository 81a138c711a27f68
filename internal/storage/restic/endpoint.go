package restic

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
)

// endpointVariables are the prefixes of the variables that help to decide where a URL leads.
var endpointVariables = []string{
	"AZURE_ACCOUNT_NAME", "AZURE_ENDPOINT_SUFFIX",
	"OS_AUTH_URL", "OS_STORAGE_URL", "OS_REGION_", "OS_PROJECT_", "OS_TENANT_", "OS_APPLICATION_CREDENTIAL_ID",
	"ST_AUTH", "ST_USER", "RCLONE_",
}

// Endpoint returns a hash of the repository's endpoint. Equal hashes are sure to lead to the same repository, and different ones may.
// namespace is the namespace of the worker's pod, if it has one.
func (r Repository) Endpoint(namespace string) string {
	location, _ := ParseLocation(r.URL, "/")
	env := maps.Clone(r.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		for _, prefix := range endpointVariables {
			if strings.HasPrefix(name, prefix) && location.Uses(name) {
				return false
			}
		}
		return true
	})
	if location.Backend == "rclone" || location.Backend == "sftp" {
		return hash(location.Canonical(), namespace, env, r.Options) // an option may name the program that connects
	}
	if !Relative(r.URL) {
		namespace = ""
	}
	return hash(r.idOf(location.Canonical()), namespace, env, nil)
}

func hash(location, namespace string, env, options map[string]string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", location, namespace, env, options)))
}
