package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
)

// start prepares the destination, creates the Restore, and follows it unless asked to detach.
func (r *plannedRestore) start(ctx context.Context, flags *submit.StartFlags, variables map[string][]byte) (err error) {
	r.object.Namespace = r.e.Namespace
	if r.object.Name, err = flags.NameFor("restore"); err != nil {
		return err
	}
	if err := r.freeName(ctx); err != nil {
		return err
	}
	repository, err := r.chooseRepository(ctx)
	if err != nil {
		return err
	}
	err = r.prepare(ctx)
	if err == nil {
		err = r.create(ctx, repository, variables)
	}
	if err != nil {
		return errors.Join(err, r.takeBack(ctx))
	}
	return r.follow(ctx, flags, 0)
}

// freeName refuses a name that is taken. A Restore whose ActionSets have been deleted gives its name up.
func (r *plannedRestore) freeName(ctx context.Context) error {
	key := client.ObjectKeyFromObject(r.object)
	var earlier v1alpha1.Restore
	err := r.e.API.Get(ctx, key, &earlier)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%w; upgrade the operator with `belay install`", err)
	}
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	for _, name := range []string{key.Name, earlier.Status.ActionSet} {
		if name != "" && r.e.API.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, &v1alpha1.ActionSet{}) == nil {
			return fmt.Errorf("the ActionSet %s exists already; choose another --name, or delete that one", name)
		}
	}
	switch {
	case earlier.Name == "":
		return nil
	case !earlier.Status.State.Finished():
		return fmt.Errorf("the Restore %s is under way; choose another --name", key.Name)
	}
	return await.Delete(ctx, r.e, &earlier, true)
}

func (r *plannedRestore) create(ctx context.Context, repository *repo.Repository, variables map[string][]byte) (err error) {
	if r.object.Spec.Repository, err = r.registerRepository(ctx, repository); err != nil {
		return err
	}
	secret := &corev1.Secret{Data: variables, ObjectMeta: metav1.ObjectMeta{
		Namespace: r.e.Namespace, GenerateName: "env-", Labels: map[string]string{v1alpha1.LabelRestore: r.object.Name},
	}}
	if len(variables) > 0 {
		if err := r.e.API.Create(ctx, secret); err != nil {
			return fmt.Errorf("storing the variables of --env: %w", err)
		}
		r.object.Spec.Local = &v1alpha1.Caller{EnvSecret: secret.Name}
	}
	r.object.Finalizers = []string{v1alpha1.Finalizer}
	err = r.e.API.Create(ctx, r.object)
	switch {
	case secret.Name == "":
		return err
	case err != nil:
		return errors.Join(err, r.e.API.Delete(ctx, secret))
	}
	secret.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindRestore, Name: r.object.Name, UID: r.object.UID},
	}
	if err := r.e.API.Update(ctx, secret); err != nil {
		r.e.Infof("Warning: the Secret %s will not be deleted with the Restore: %v", secret.Name, err)
	}
	return nil
}

// registerRepository returns the Repository of the Restore's namespace that leads to the backup. It lends one if there is none.
func (r *plannedRestore) registerRepository(ctx context.Context, repository *repo.Repository) (name string, err error) {
	repository.ServiceAccount = string(r.object.Spec.ServiceAccountName)
	if name, err = repo.Register(ctx, r.e, repository); err != nil || r.plan.Objects() == nil || r.found.from.Host == r.e.Namespace {
		return name, err
	}
	// A copy of a namespace keeps no key to the original's repository, also if the user has given that by its URL.
	var stored v1alpha1.Repository
	if err := r.e.Get(ctx, name, &stored); err != nil || stored.Labels[v1alpha1.LabelImplicit] == "" {
		return name, err
	}
	before := stored.DeepCopy()
	stored.Labels[v1alpha1.LabelLent] = "true"
	return name, r.e.API.Patch(ctx, &stored, client.MergeFrom(before))
}

// follow follows the first attempt after the given number of them.
func (r *plannedRestore) follow(ctx context.Context, flags *submit.StartFlags, after int32) error {
	set, err := follow.RunOf(ctx, r.e, r.object, after)
	if err == nil {
		err = submit.Follow(ctx, r.e, flags, set)
	}
	if ctx.Err() != nil {
		return err
	}
	if !flags.Detach {
		ended := follow.EndOf(ctx, r.e, r.object)
		err = cmp.Or(err, ended)
	}
	if err == nil && !flags.Detach {
		if plan := r.object.Status.Plan; plan.At == "" {
			r.e.Infof("The data is as of %s.", plan.Time.Local().Format(time.DateTime))
		}
		return nil
	}
	var lent v1alpha1.Repository
	if !r.scratch && r.e.Get(ctx, r.object.Spec.Repository, &lent) == nil && lent.Labels[v1alpha1.LabelLent] != "" {
		r.e.Infof("The namespace %s keeps a copy of the repository's password and keys until the restore succeeds, or you run `%s`.",
			r.e.Namespace, r.e.Suggestion("delete restore "+r.object.Name))
	}
	return err
}
