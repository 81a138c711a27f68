package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/admin"
	"belay.dev/belay/internal/cli/look"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/storage/backup"
)

// This file has what the CLI does with its caller's rights before a Restore starts, since the ServiceAccount may not do it.

func (r *plannedRestore) account() account.Account {
	return account.Account{Namespace: r.e.Namespace, Name: r.object.Spec.ServiceAccountName.OrDefault()}
}

// savedObjects returns the backup of the objects that the plan restores, and whether there is one.
func (r *plannedRestore) savedObjects() (backup.Backup, bool) {
	call := r.plan.Objects()
	i := slices.IndexFunc(r.found.catalogue.Backups, func(b backup.Backup) bool { return call != nil && b.ID == call.Backup })
	if i < 0 {
		return backup.Backup{}, false
	}
	return r.found.catalogue.Backups[i], true
}

// withObjects calls do with the objects that the plan restores, if it restores any. They are read as the worker will read them.
func (r *plannedRestore) withObjects(ctx context.Context, do func(*objects.Restore) error) error {
	saved, found := r.savedObjects()
	if !found {
		return nil
	}
	call := r.plan.Objects()
	request, err := objects.NewRequest(r.plan.Namespace, call.Options, call.Restore)
	if err != nil {
		return err
	}
	request.Stage = ""
	request.Overwrite = r.object.Spec.Overwrite
	reader, writer := io.Pipe()
	var reading errgroup.Group
	reading.Go(func() error {
		err := look.CopyObjects(ctx, r.origin, r.found.repository, saved, writer)
		return cmp.Or(writer.CloseWithError(err), err)
	})
	set, err := objects.Read(reader, request)
	_ = reader.Close()
	switch readErr := reading.Wait(); {
	case errs.Is(readErr, errs.Forbidden):
		r.e.Infof("Warning: only the service account's own rights are used for the objects: %v", readErr)
		return nil
	case readErr != nil && !errors.Is(readErr, io.ErrClosedPipe):
		return readErr
	case err != nil:
		return err
	}
	defer set.Close()
	return do(objects.NewRestore(set, r.e.API))
}

// prepare creates and enables the namespace if need be. It creates the objects that the ServiceAccount may not,
// and lends that the right to create the custom resources, which have to wait for their data.
func (r *plannedRestore) prepare(ctx context.Context) error {
	if _, hasObjects := r.savedObjects(); !hasObjects {
		if r.found.from.Members == nil {
			return nil
		}
		return r.enable(ctx, func() error { return nil })
	}
	return r.withObjects(ctx, func(restore *objects.Restore) error {
		consent, err := r.confirmCluster(ctx, restore)
		if err == nil {
			err = restore.CreateCluster(ctx, consent)
		}
		if err == nil && r.lacksNamespace(ctx) {
			err = restore.CheckClasses(ctx)
		}
		if err == nil {
			// The saved RoleBindings come first, so that the ServiceAccount has no more rights than it had.
			err = r.enable(ctx, func() error { return restore.CreatePolicies(ctx) })
		}
		if done := slices.Sorted(slices.Values(slices.Concat(restore.Created, restore.Replaced))); len(done) > 0 {
			r.e.Infof("Restored with your rights: %s.", objects.Some(done, 20))
		}
		if err != nil {
			return err
		}
		lent, err := install.Lend(ctx, r.e.API, r.account(), r.object.Name, restore.Kinds())
		if len(lent) > 0 {
			r.e.Infof("Until the restore ends, the service account %s may write %s.", r.account().Name, objects.Some(lent, 10))
		}
		return err
	})
}

// takeBack ends what prepare has lent, for an attempt that has not begun.
func (r *plannedRestore) takeBack(ctx context.Context) error {
	if !r.e.InCluster() {
		return nil
	}
	return install.TakeBack(context.WithoutCancel(ctx), r.e.API, r.account(), r.object.Name)
}

// enable creates the namespace, calls first, and then enables the namespace unless it was enabled before.
func (r *plannedRestore) enable(ctx context.Context, first func() error) error {
	if repo.NamespaceEnabled(ctx, r.e, string(r.object.Spec.ServiceAccountName)) {
		return first()
	}
	err := r.createNamespace(ctx)
	if err == nil {
		err = first()
	}
	if err == nil {
		err = admin.Enable(ctx, r.e, r.account(), "", install.OperatorNamespace(ctx, r.e.API))
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; ask an admin to create the namespace %s, and to run `%s`", err, r.e.Namespace, r.account().EnableCommand())
	}
	return err
}

func (r *plannedRestore) lacksNamespace(ctx context.Context) bool {
	return apierrors.IsNotFound(r.e.API.Get(ctx, client.ObjectKey{Name: r.plan.Namespace}, &corev1.Namespace{}))
}

func (r *plannedRestore) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.e.Namespace}}
	if err := r.e.API.Get(ctx, client.ObjectKeyFromObject(namespace), &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		return err
	}
	namespace.Labels = objects.MoveLabels(r.savedLabels(), r.found.from.Host, r.e.Namespace)
	described := ""
	if len(namespace.Labels) > 0 {
		described = ", with the labels " + labels.Set(namespace.Labels).String()
	}
	if err := r.e.API.Create(ctx, namespace); err != nil {
		return err
	}
	r.e.Infof("Created the namespace %s%s.", r.e.Namespace, described)
	return nil
}

// savedLabels returns the labels that the namespace had.
func (r *plannedRestore) savedLabels() map[string]string {
	saved, _ := r.savedObjects()
	return labelsOf(saved)
}

// labelsOf returns the labels of the namespace whose objects a backup has.
func labelsOf(saved backup.Backup) map[string]string {
	found := map[string]string{}
	for option, value := range saved.Options {
		if key, isLabel := strings.CutPrefix(option, backup.LabelOption); isLabel {
			found[key] = value
		}
	}
	return found
}

// printCluster lists the cluster-scoped objects that are missing. It returns the names of those that give access.
func (r *plannedRestore) printCluster(ctx context.Context, restore *objects.Restore) (givingAccess []string, _ error) {
	missing, err := restore.PreviewCluster(ctx)
	if len(missing) > 0 {
		r.e.Infof("The cluster lacks these objects, which the backup has:")
	}
	for _, each := range missing {
		r.e.Infof("  %s", strings.TrimSpace(each.Name+" "+each.Detail))
		if each.GivesAccess {
			givingAccess = append(givingAccess, each.Name)
		}
	}
	return givingAccess, err
}

// confirmCluster reports whether the objects that give access may be created. Whoever can write the repository could have put them there.
func (r *plannedRestore) confirmCluster(ctx context.Context, restore *objects.Restore) (consent bool, _ error) {
	names, err := r.printCluster(ctx, restore)
	if err != nil || len(names) == 0 || r.allowClusterAccess {
		return r.allowClusterAccess, err
	}
	refusal := errs.New(errs.Refused, "%s would give access beyond the namespace, so nothing was restored; "+
		"if you trust the repository, add --allow-cluster-access, or else leave them out with --exclude", objects.Some(names, 5))
	err = r.e.Confirm(ctx, "Create "+objects.Some(names, 5)+", which give access beyond the namespace?", refusal)
	return err == nil, err
}

// previewObjects says what a restore would do to the objects. The API server can check them only in a namespace that exists.
func (r *plannedRestore) previewObjects(ctx context.Context, restore *objects.Restore) error {
	if _, err := r.printCluster(ctx, restore); err != nil {
		return err
	}
	for _, note := range restore.Notes {
		r.e.Infof("Warning: %s.", note)
	}
	if r.lacksNamespace(ctx) {
		r.e.Infof("It would create the namespace %s, with %d objects.", r.plan.Namespace, restore.Count())
		return nil
	}
	restore.DryRun, restore.Notes = true, nil
	err := restore.Run(ctx)
	for _, list := range []struct {
		verb  string
		names []string
	}{{"create", restore.Created}, {"put back", restore.Replaced}} {
		if len(list.names) > 0 {
			r.e.Infof("It would %s %s.", list.verb, objects.Some(slices.Sorted(slices.Values(list.names)), 20))
		}
	}
	return err
}
