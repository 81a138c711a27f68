package stores

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/restic"
)

// parallelRotations is how many repositories are changed at once.
const parallelRotations = 4

func newRotateCommand(e *env.Env) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "rotate-password NAME",
		Short: "Change a repository's password",
		Long: `Add a new password to a repository, store it in the Repository's Secret, and remove the old one
once the runs that use it have ended. Other Repositories that share the Secret, or that open the
same repository with the same password, are changed with it. For a BackupPolicy, name the
Repository that has the policy's name, in Belay's own namespace.

If it is cut short at any step, a password in the Secret still opens each repository. Run it
again to finish. It does not shut out someone who has opened the repository before; after a
leak, copy the backups into a new repository.`,
		Example: `  belay repository rotate-password main -n shop
  belay repository rotate-password cluster -n belay-system
  belay --local repository rotate-password main --new-password-file ~/.backup-password-2`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: e.CompleteNames("repository", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmdline.RefuseEmpty(cmd, "new-password-file"); err != nil {
				return err
			}
			return rotatePassword(cmd.Context(), e, args[0], file)
		},
	}
	cmd.Flags().StringVar(&file, "new-password-file", "", "the `FILE` with the new password; if it does not exist, a random one is written to it")
	return cmd
}

// rotation is the change of one password, in all the places that have it.
type rotation struct {
	e *env.Env
	restic.Rotation
	// users are the Repositories that have either password. The one that the command names is first.
	users []user
}

func rotatePassword(ctx context.Context, e *env.Env, name, file string) error {
	var named v1alpha1.Repository
	if err := e.Get(ctx, name, &named); err != nil {
		return err
	}
	first, err := readUser(ctx, e, &named)
	if err != nil {
		return err
	}
	if err := checkRotatable(first); err != nil {
		return err
	}
	r := &rotation{e: e}
	if r.users, err = usersOfPassword(ctx, e, first); err != nil {
		return err
	}
	if r.Rotation, err = choosePasswords(ctx, e, first, file); err != nil {
		return err
	}
	if err := r.run(ctx); err != nil {
		return fmt.Errorf("%w\nthe rotation is not finished, and backups go on; finish it with `%s`", err, e.Suggestion("repository rotate-password "+name))
	}
	e.Printf("repository/%s: the password is changed, and the old one no longer opens it", name)
	e.Infof("Give the new password to whatever else opens the repository. Keep the old one for as long as you may need --as-of for an earlier time.")
	return nil
}

func checkRotatable(u user) error {
	switch policy := u.Labels[v1alpha1.LabelBackupPolicy]; {
	case policy != "" && u.Spec.SecretRef.Name == v1alpha1.TenantSecretPrefix+policy:
		return errs.New(errs.Forbidden, "the BackupPolicy %s manages this password; an administrator replaces those of all its namespaces "+
			"by deleting the Secret %s in Belay's own namespace", policy, v1alpha1.GatewayPrefix+policy)
	case u.Spec.AsOf != nil:
		return errs.New(errs.Invalid, "the Repository %s shows an earlier state, which cannot be changed; name one that has no asOf", u.Name)
	case u.Status.ID == "":
		return errs.New(errs.RepositoryNotReady, "the Repository %s has never been opened; see its condition Ready", u.Name)
	}
	return nil
}

// choosePasswords goes on with a rotation that was cut short, if there is one.
func choosePasswords(ctx context.Context, e *env.Env, first user, file string) (_ restic.Rotation, err error) {
	begun := first.loaded.Rotation
	if begun != nil && file == "" {
		e.Infof("This finishes an earlier rotation, with the new password that the Secret %s has.", first.password.Secret.Name)
		return *begun, nil
	}
	if file == "" {
		file = fmt.Sprintf("belay-%s-%s.password", first.Name, time.Now().Format("20060102-150405"))
	}
	wanted := restic.Rotation{Old: first.loaded.Password}
	switch wanted.New, err = repo.PasswordInFile(ctx, e, file); {
	case err != nil:
		return wanted, err
	case begun != nil && begun.New != wanted.New:
		return wanted, errs.New(errs.Invalid, "a rotation to another password was cut short; finish it first, by leaving out --new-password-file")
	case begun != nil:
		return *begun, nil
	case wanted.New == wanted.Old:
		return wanted, errs.New(errs.Invalid, "%s has the repository's present password; give another file, or leave the flag out", file)
	}
	return wanted, nil
}

// run takes steps that can each be repeated. The named Repository's Secret is the first to show the rotation, and the last to pass each later step.
func (r *rotation) run(ctx context.Context) error {
	backward := slices.Clone(r.users)
	slices.Reverse(backward)
	steps := []func() error{
		func() error { return r.editSecrets(ctx, r.users, r.announce) },
		func() error { return r.changeRepositories(ctx, repostate.AddPassword, "Adding the new password") },
		func() error { return r.editSecrets(ctx, backward, r.switchOver) },
		func() error { return r.changeRepositories(ctx, repostate.RemovePassword, "Removing the old password") },
		func() error {
			return r.editSecrets(ctx, backward, func(data map[string][]byte, key string) { delete(data, key+v1alpha1.SuffixPrevious) })
		},
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *rotation) announce(data map[string][]byte, key string) {
	if string(data[key]) == r.New {
		data[key+v1alpha1.SuffixPrevious] = []byte(r.Old)
	} else {
		data[key+v1alpha1.SuffixNext] = []byte(r.New)
	}
}

func (r *rotation) switchOver(data map[string][]byte, key string) {
	data[key], data[key+v1alpha1.SuffixPrevious] = []byte(r.New), []byte(r.Old)
	delete(data, key+v1alpha1.SuffixNext)
}

func (r *rotation) editSecrets(ctx context.Context, users []user, edit func(data map[string][]byte, key string)) error {
	done := map[access.PasswordKey]bool{}
	for i, u := range users {
		// A Secret that the named Repository shares takes that one's turn.
		if done[u.password] || u.password == r.users[0].password && users[i].UID != r.users[0].UID {
			continue
		}
		done[u.password] = true
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			var secret corev1.Secret
			if err := r.e.API.Get(ctx, u.password.Secret, &secret); err != nil {
				return err
			}
			edit(secret.Data, u.password.Key)
			return r.e.API.Update(ctx, &secret)
		})
		if err != nil {
			return fmt.Errorf("changing the Secret %s: %w", u.password.Secret, err)
		}
	}
	return nil
}

// changeRepositories runs a task once for each repository. Those of a policy's namespaces go first, since the policy's own run
// also changes any that it finds in the store, and does not wait for their runs.
func (r *rotation) changeRepositories(ctx context.Context, task repostate.Task, doing string) error {
	seen := map[[2]string]bool{}
	for _, ofTenants := range []bool{true, false} {
		var group errgroup.Group
		group.SetLimit(parallelRotations)
		for _, u := range r.users {
			place := [2]string{u.Status.ID, u.Status.Place}
			if seen[place] || u.Status.ID == "" || u.Spec.AsOf != nil || (u.Labels[v1alpha1.LabelTenant] != "") != ofTenants {
				continue
			}
			seen[place] = true
			r.e.Infof("%s: %s", doing, u.Spec.URL)
			group.Go(func() error { return runTask(ctx, r.e.InNamespace(u.Namespace), u.Repository, task) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// runTask deletes its ActionSet after a success.
func runTask(ctx context.Context, e *env.Env, repository *v1alpha1.Repository, task repostate.Task) error {
	set := task.Set(repository.Name, nil)
	set.Namespace, set.GenerateName = e.Namespace, "rotate-password-"
	set.Spec.ServiceAccountName = repository.Spec.ServiceAccountName
	if !e.InCluster() {
		set.Spec.Local = env.Caller(false)
	}
	if err := e.API.Create(ctx, set); err != nil {
		return err
	}
	err := await.Operator(ctx, e, set, func() bool { return set.Status.State != "" }, func() bool { return set.Status.State.Finished() })
	if err = errors.Join(err, loop.Error(set.Status.Error)); err != nil {
		return fmt.Errorf("repository/%s in %s: %w", repository.Name, e.Namespace, err)
	}
	return await.Delete(ctx, e, set, false)
}
