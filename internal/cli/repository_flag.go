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
	// account is the ServiceAccount that opens a URL in a cluster.
	account string
	// lent means that the Repository is a copy of another namespace's.
	lent bool
	// direct reads the repository from this machine, when the cluster can run no worker yet.
	direct *restic.Client
}

func (a *app) bindRepository(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVarP(into, "repository", "r", "", "a Repository's name, or a URL in restic's syntax"+usage)
	completeFlag(cmd, "repository", a.completeNames("repository", cobra.ShellCompDirectiveDefault))
}

func (a *app) chooseRepository(ctx context.Context, given string, mayCreate bool) (*chosenRepository, error) {
	given = cmp.Or(given, os.Getenv("RESTIC_REPOSITORY"))
	if given == "" {
		return nil, usagef("there is no repository; give one with --repository NAME|URL, or set RESTIC_REPOSITORY")
	}
	reader, err := a.restic(ctx)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(given, "/:") || strings.HasPrefix(given, ".") {
		return &chosenRepository{restic: reader}, a.complete(ctx, reader, given, "", mayCreate)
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
	reader.Repository, err = access.Load(ctx, a.api, &stored, ambient())
	return &chosenRepository{name: given, restic: reader}, err
}

// complete gives a client its repository: a URL, and the caller's credentials for that.
func (a *app) complete(ctx context.Context, reader *restic.Client, url, caFile string, mayCreate bool) (err error) {
	options := reader.Repository.Options
	if reader.Repository, err = a.fromEnvironment(url, caFile); err != nil {
		return err
	}
	reader.Repository.Options = options
	if reader.Repository.Password, err = a.password(ctx, reader, mayCreate); err != nil {
		return err
	}
	return reader.Repository.Check()
}
