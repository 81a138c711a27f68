package restic

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// ownNames are the names at the top of a repository.
var ownNames = []string{"config", "data", "index", "keys", "locks", "snapshots"}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// DirectoryOf returns the directory of a namespace's repository in a BackupPolicy's store. The store may itself be a repository.
func DirectoryOf(namespace string) string {
	if slices.Contains(ownNames, namespace) {
		return "_" + namespace
	}
	return namespace
}

// Namespaces lists those that have a directory at the location.
func (r Repository) Namespaces(ctx context.Context) (namespaces []string, _ error) {
	store, err := r.Store()
	if err != nil {
		return nil, err
	}
	directories, err := store.Directories(ctx)
	for _, directory := range directories {
		if name := strings.TrimPrefix(directory, "_"); namespaceName.MatchString(name) && DirectoryOf(name) == directory {
			namespaces = append(namespaces, name)
		}
	}
	slices.Sort(namespaces)
	return namespaces, err
}
