// Package repo resolves --repository and its credentials, and lists the backups in a repository.
package repo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/storage/restic"
)

// Repository is the repository that --repository means.
type Repository struct {
	// Name is empty for a URL, until it has been registered.
	Name   string
	Restic *restic.Client
	// ServiceAccount is the ServiceAccount that opens a URL in a cluster.
	ServiceAccount string
	// Copied means that the Repository is a copy of another namespace's.
	Copied bool
	// Direct reads the repository from this machine, when the cluster can run no worker yet.
	Direct *restic.Client

	// CopyOf names the Repository that this one is to be created like, if it is given by a URL and does not exist.
	CopyOf string
	// opening is the call that OpenAhead has started, or nil.
	opening *async.Call[string]
}

// BindFlag adds the flag --repository to a command. usage ends its help text.
func BindFlag(e *env.Env, cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVarP(into, "repository", "r", "", "a Repository's name, or a URL in restic's syntax"+usage)
	cmdline.CompleteFlag(cmd, "repository", e.CompleteNames("repository", cobra.ShellCompDirectiveDefault))
}

// Choose resolves --repository, which is a Repository's name or a URL. mayCreate says that the command may initialise the repository.
func Choose(ctx context.Context, e *env.Env, given string, mayCreate bool) (*Repository, error) {
	given = cmp.Or(given, os.Getenv("RESTIC_REPOSITORY"))
	if given == "" {
		return nil, cmdline.Usagef("there is no repository; give one with --repository NAME|URL, or set RESTIC_REPOSITORY")
	}
	reader, err := NewResticClient(ctx, e)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(given, "/:") || strings.HasPrefix(given, ".") {
		return &Repository{Restic: reader}, LoadCredentials(ctx, e, reader, given, "", mayCreate)
	}
	var stored v1alpha1.Repository
	if err := e.Get(ctx, given, &stored); errs.Is(err, errs.NotFound) && !e.InCluster() {
		return nil, fmt.Errorf("%w (for a directory, write ./%s)", err, given)
	} else if errs.Is(err, errs.NotFound) && !NamespaceEnabled(ctx, e, "") {
		return nil, fmt.Errorf("%w (if the namespace is lost, give the repository's URL, with RESTIC_PASSWORD and the store's keys in the environment)", err)
	} else if err != nil {
		return nil, err
	}
	if e.InCluster() {
		reader.Repository.URL = stored.Spec.URL // only workers need its Secret
		return &Repository{Name: given, Restic: reader}, nil
	}
	reader.Repository, err = access.Load(ctx, e.API, &stored, AmbientAllowed())
	return &Repository{Name: given, Restic: reader}, err
}

// LoadCredentials sets a client's repository from a URL and the user's credentials for it.
func LoadCredentials(ctx context.Context, e *env.Env, reader *restic.Client, url, caFile string, mayCreate bool) (err error) {
	options := reader.Repository.Options
	if reader.Repository, err = FromEnv(e, url, caFile); err != nil {
		return err
	}
	reader.Repository.Options = options
	if reader.Repository.Password, err = readPassword(ctx, e, reader, mayCreate); err != nil {
		return err
	}
	return reader.Repository.Check()
}
