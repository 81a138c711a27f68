package restic

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
)

// placeVariables are those that take part in saying where a URL leads.
var placeVariables = []string{"AZURE_ACCOUNT_NAME", "AZURE_ENDPOINT_SUFFIX", "OS_AUTH_URL", "OS_STORAGE_URL", "OS_REGION_", "OS_PROJECT_", "OS_TENANT_", "OS_APPLICATION_CREDENTIAL_ID", "ST_AUTH", "ST_USER", "RCLONE_"}

// Place is equal for ways into a repository that are sure to lead to the same. Ways that differ in it may do so too.
// Namespace is that of the worker's pod, if it has one.
func (r Repository) Place(namespace string) string {
	location, _ := ParseLocation(r.URL, "/")
	env := maps.Clone(r.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		for _, prefix := range placeVariables {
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
	return hash(location.Canonical(), namespace, env, nil)
}

func hash(location, namespace string, env, options map[string]string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", location, namespace, env, options)))
}
