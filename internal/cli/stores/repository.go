// Package stores has the commands that store a location and its keys under a name: repository and profile.
package stores

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/restic"
)

type repositoryOptions struct {
	url, caFile, serviceAccount string
	copyOf                      string
	lock                        cmdline.LockFlags
	options                     cmdline.Pairs
	format                      cmdline.Format
}

// NewRepositoryCommand returns `belay create`.
func NewRepositoryCommand(e *env.Env) *cobra.Command {
	var o repositoryOptions
	create := &cobra.Command{
		Use:   "create NAME --url URL",
		Short: "Store a repository's URL, password and keys under a name",
		Long: `Store a repository's URL, password, backend keys and CA under a name, and open it. An
empty location is initialised. If that fails, nothing is kept.

The password comes from RESTIC_PASSWORD, RESTIC_PASSWORD_FILE or a prompt, and backend
keys from restic's usual variables. Keep a copy of them elsewhere: nothing can open the
repository without its password.`,
		Example: `  belay repository create main -n shop --url claim:backups
  belay --local repository create main --url /mnt/backup
  AWS_ACCESS_KEY_ID=… AWS_SECRET_ACCESS_KEY=… \
    belay --local repository create offsite --url s3:https://s3.example.com/backups --cacert ca.pem`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error { return createRepository(cmd.Context(), e, &o, args[0]) },
	}
	create.Flags().StringVar(&o.url, "url", "", "the location, in restic's syntax or, in a cluster, as claim:NAME[/DIRECTORY]")
	create.Flags().StringVar(&o.serviceAccount, "service-account", "", "open it as the service account of this `NAME` (default belay)")
	create.Flags().StringVar(&o.caFile, "cacert", "", "a `FILE` with the store's CA (default: $RESTIC_CACERT)")
	create.Flags().Var(&o.options, "restic-option", "an extended option of restic's, such as s3.region=eu-west-1 (repeatable)")
	create.Flags().StringVar(&o.copyOf, "copy-of", "", "create it to take copies from the Repository with this `NAME`, so that it cuts files alike")
	o.lock.Bind(create)
	o.format.Bind(create)
	cobra.CheckErr(create.MarkFlagRequired("url"))

	cmd := &cobra.Command{
		Use: "repository", Aliases: []string{"repo"}, Short: "Name a repository, or change its password",
		Example: "  belay --local repository create main --url /mnt/backup\n  belay --local get repositories",
		Args:    cobra.NoArgs, RunE: cmdline.ShowHelp,
	}
	cmd.AddCommand(create, newRotateCommand(e))
	return cmd
}

func createRepository(ctx context.Context, e *env.Env, o *repositoryOptions, name string) error {
	if err := cmdline.CheckName("a Repository", name); err != nil {
		return err
	}
	if err := refuseExisting(ctx, e, name, &v1alpha1.Repository{}); err != nil {
		return err
	}
	lock, err := o.lock.Lock(o.url)
	if err == nil && o.copyOf != "" {
		err = e.Get(ctx, o.copyOf, &v1alpha1.Repository{})
	}
	if err != nil {
		return err
	}
	reader, err := repo.NewResticClient(ctx, e)
	if err != nil {
		return err
	}
	reader.Repository.Options = o.options
	if err := repo.LoadCredentials(ctx, e, reader, o.url, o.caFile, true); err != nil {
		return err
	}
	repository, err := storeRepository(ctx, e, name, o, lock, reader.Repository)
	if err != nil {
		return err
	}
	outcome := "opened the existing"
	if repository.Status.Access.CreatedAt != nil {
		outcome = "created the new"
	}
	line := fmt.Sprintf("repository/%s: %s repository %.10s at %s", name, outcome, repository.Status.ID, repository.Spec.URL)
	if locked := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionLocked); locked != nil {
		line += "; " + locked.Message
	}
	return env.PrintResult(e, o.format, repository, line)
}

func storeRepository(
	ctx context.Context, e *env.Env, name string, o *repositoryOptions, lock *v1alpha1.Lock, wanted restic.Repository,
) (*v1alpha1.Repository, error) {
	// The Secret outlives its Repository, as it may hold the only copy of the password.
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: "repository-" + name}, Data: access.SecretData(wanted)}
	if err := e.CreateSecret(ctx, secret); err != nil {
		return nil, err
	}
	repository := &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: name},
		Spec:       access.Spec(wanted, secret.Name, o.serviceAccount),
	}
	repository.Spec.Lock, repository.Spec.CopyOf = lock, o.copyOf
	if e.InCluster() {
		repository.Annotations = map[string]string{v1alpha1.AnnotationCreate: "true"}
	}
	if err := e.API.Create(ctx, repository); err != nil {
		return nil, errors.Join(err, e.API.Delete(ctx, secret))
	}
	err := await.Ready(ctx, e, repository)
	if err != nil && repository.Status.Access.Error != nil {
		err = errors.Join(err, await.Delete(ctx, e, repository, true), e.API.Delete(ctx, secret))
	}
	return repository, err
}

// refuseExisting fails if a Repository or a Profile with the name exists.
func refuseExisting(ctx context.Context, e *env.Env, name string, empty client.Object) error {
	kind := cmdline.KindOf(empty)
	switch err := e.Get(ctx, name, empty); {
	case err == nil:
		return fmt.Errorf("the %s %s exists already; choose another name, or first run `%s`, which removes no backup", kind.Kind, name,
			e.Suggestion("delete "+kind.Singular()+" "+name))
	case !errs.Is(err, errs.NotFound):
		return err
	}
	return nil
}
