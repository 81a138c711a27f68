package repo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/restic"
)

// NamespaceEnabled reports whether the ServiceAccount of workers exists. It is true if the user may not read that, since the run then finds out.
func NamespaceEnabled(ctx context.Context, e *env.Env, name string) bool {
	key := client.ObjectKey{Namespace: e.Namespace, Name: v1alpha1.AccountName(name).OrDefault()}
	return e.Connect(ctx) != nil || !apierrors.IsNotFound(e.API.Get(ctx, key, &corev1.ServiceAccount{}))
}

// ReadDirectly has this machine's restic read a repository that is given by URL, where no worker can run yet.
func ReadDirectly(ctx context.Context, e *env.Env, chosen *Repository) error {
	if !e.InCluster() || chosen.Name != "" || NamespaceEnabled(ctx, e, chosen.ServiceAccount) {
		return nil
	}
	here := *e
	here.Cluster = nil
	repository, err := FromEnv(&here, chosen.Restic.Repository.URL, "")
	if err != nil {
		return explainDirect(e, err)
	}
	repository.Password, repository.AsOf = chosen.Restic.Repository.Password, chosen.Restic.Repository.AsOf
	repository.Env = cmdline.Merged(chosen.Restic.Repository.Env, repository.Env)
	chosen.Direct, err = clientHere(repository)
	return explainDirect(e, err)
}

func clientHere(repository restic.Repository) (*restic.Client, error) {
	binary, err := programs.Find(programs.Restic, os.Getenv("PATH"))
	return &restic.Client{Binary: binary, Repository: repository, BaseEnv: programs.Environ(programs.PlainEnv(os.Environ()))}, err
}

// ClientHere returns this machine's restic for a repository whose settings are made for a cluster. The files that those hold are written to a directory.
func ClientHere(repository restic.Repository, directory string) (*restic.Client, error) {
	isProxy := func(name string) bool { return strings.HasSuffix(strings.ToUpper(name), "_PROXY") }
	repository.Env, repository.Ambient = cmdline.Merged(repository.Env, programs.PickEnv(os.Environ(), isProxy)), AmbientAllowed()
	for _, name := range restic.FileVariables {
		if content := repository.Env[name]; content != "" {
			repository.Env[name] = filepath.Join(directory, name)
			if err := os.WriteFile(repository.Env[name], []byte(content), 0o600); err != nil {
				return nil, err
			}
		}
	}
	if err := repository.Check(); err != nil {
		return nil, err
	}
	return clientHere(repository)
}

// explainDirect adds to an error why this machine, and no worker, read the repository.
func explainDirect(e *env.Env, err error) error {
	if err == nil || errs.Is(err, errs.WrongPassword) {
		return err
	}
	return fmt.Errorf("%w\nthis machine reads the repository, since the namespace %s is not enabled; "+
		"for a worker to, create that and run `belay enable %[2]s`", err, e.Namespace)
}
