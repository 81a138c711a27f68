package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/restic"
)

// chosenRepository is the repository that --repository means.
type chosenRepository struct {
	// name is empty for a URL, until it has been registered.
	name   string
	restic *restic.Client
	// serviceAccount is the ServiceAccount that opens a URL in a cluster.
	serviceAccount string
	// copied means that the Repository is a copy of another namespace's.
	copied bool
	// direct reads the repository from this machine, when the cluster can run no worker yet.
	direct *restic.Client
}

// bindRepository adds the flag --repository to a command. usage ends its help text.
func (a *app) bindRepository(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVarP(into, "repository", "r", "", "a Repository's name, or a URL in restic's syntax"+usage)
	completeFlag(cmd, "repository", a.completeNames("repository", cobra.ShellCompDirectiveDefault))
}

// chooseRepository resolves --repository, which is a Repository's name or a URL. mayCreate says that the command may initialise the repository.
func (a *app) chooseRepository(ctx context.Context, given string, mayCreate bool) (*chosenRepository, error) {
	given = cmp.Or(given, os.Getenv("RESTIC_REPOSITORY"))
	if given == "" {
		return nil, usagef("there is no repository; give one with --repository NAME|URL, or set RESTIC_REPOSITORY")
	}
	reader, err := a.newResticClient(ctx)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(given, "/:") || strings.HasPrefix(given, ".") {
		return &chosenRepository{restic: reader}, a.loadCredentials(ctx, reader, given, "", mayCreate)
	}
	var stored v1alpha1.Repository
	if err := a.get(ctx, given, &stored); errs.Is(err, errs.NotFound) && !a.inCluster() {
		return nil, fmt.Errorf("%w (for a folder, write ./%s)", err, given)
	} else if err != nil {
		return nil, err
	}
	if a.inCluster() {
		reader.Repository.URL = stored.Spec.URL // only workers need its Secret
		return &chosenRepository{name: given, restic: reader}, nil
	}
	reader.Repository, err = access.Load(ctx, a.api, &stored, ambientAllowed())
	return &chosenRepository{name: given, restic: reader}, err
}

// loadCredentials sets a client's repository from a URL and the user's credentials for it.
func (a *app) loadCredentials(ctx context.Context, reader *restic.Client, url, caFile string, mayCreate bool) (err error) {
	options := reader.Repository.Options
	if reader.Repository, err = a.repositoryFromEnv(url, caFile); err != nil {
		return err
	}
	reader.Repository.Options = options
	if reader.Repository.Password, err = a.readPassword(ctx, reader, mayCreate); err != nil {
		return err
	}
	return reader.Repository.Check()
}
