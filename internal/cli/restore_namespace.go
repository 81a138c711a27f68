package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
)

// namespaceEnabled reports whether the ServiceAccount of workers exists. It is true if the user may not read that, since the run then finds out.
func (a *app) namespaceEnabled(ctx context.Context, name string) bool {
	key := client.ObjectKey{Namespace: a.namespace, Name: v1alpha1.AccountName(name).OrDefault()}
	return a.connect(ctx) != nil || !apierrors.IsNotFound(a.api.Get(ctx, key, &corev1.ServiceAccount{}))
}

// readDirectly has this machine's restic read a repository that is given by URL, where no worker can run yet.
func (a *app) readDirectly(ctx context.Context, chosen *chosenRepository) error {
	if !a.inCluster() || chosen.name != "" || a.namespaceEnabled(ctx, chosen.serviceAccount) {
		return nil
	}
	here := *a
	here.cluster = nil
	repository, err := here.repositoryFromEnv(chosen.restic.Repository.URL, "")
	if err != nil {
		return a.explainDirect(err)
	}
	repository.Password = chosen.restic.Repository.Password
	repository.Env = merged(chosen.restic.Repository.Env, repository.Env)
	binary, err := programs.Find(programs.Restic, os.Getenv("PATH"))
	chosen.direct = &restic.Client{Binary: binary, Repository: repository, BaseEnv: programs.Environ(programs.PlainEnv(os.Environ()))}
	return a.explainDirect(err)
}

// explainDirect adds to an error why this machine, and no worker, read the repository.
func (a *app) explainDirect(err error) error {
	if err == nil || errs.Is(err, errs.WrongPassword) {
		return err
	}
	return fmt.Errorf("%w\nthis machine reads the repository, since the namespace %s is not enabled; for a worker to, create that and run `belay enable %[2]s`", err, a.namespace)
}

// withObjects puts the stages of a namespace's objects around its volumes and its dumps.
func withObjects(saved member, volumes, dumps []member) []member {
	var servers []string
	for _, dump := range dumps {
		servers = append(servers, dump.from.Source)
	}
	at := func(stage objects.Stage) []member {
		staged := saved
		staged.options = map[string]string{"stage": string(stage), "servers": strings.Join(servers, ",")}
		return []member{staged}
	}
	switch {
	case len(volumes)+len(dumps) == 0:
		return []member{saved}
	case len(dumps) == 0:
		return slices.Concat(at(objects.Create), volumes, at(objects.Finish))
	}
	return slices.Concat(at(objects.Create), volumes, at(objects.Serve), dumps, at(objects.Finish))
}

func bringsObjects(members []member) bool { return members[0].from.Blueprint == blueprint.Objects }

// enableNamespace creates and enables the destination of a namespace's restore, with the caller's rights.
func (a *app) enableNamespace(ctx context.Context, o *restoreOptions, members []member) error {
	if a.namespaceEnabled(ctx, o.call.pod.serviceAccount) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.namespace, Labels: map[string]string{}}}
	for option, value := range members[0].from.Options {
		if key, isLabel := strings.CutPrefix(option, backup.LabelOption); isLabel && bringsObjects(members) {
			namespace.Labels[key] = value
		}
	}
	namespace.Labels = objects.MoveLabels(namespace.Labels, members[0].from.Host, a.namespace)
	err := a.api.Get(ctx, client.ObjectKeyFromObject(namespace), &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		if err = a.api.Create(ctx, namespace); err == nil {
			a.infof("Created the namespace %s%s.", a.namespace, strings.TrimSuffix(", with the labels "+labels.Set(namespace.Labels).String(), ", with the labels "))
		}
	}
	who := account.Account{Namespace: a.namespace, Name: v1alpha1.AccountName(o.call.pod.serviceAccount).OrDefault()}
	operator := install.OperatorNamespace(ctx, a.api)
	switch {
	case err != nil:
	case bringsObjects(members):
		if err = install.EnableForRestore(ctx, a.api, who, operator); err == nil {
			a.infof("Enabled it. Until the objects are back, its service account %s is an admin there.", who.Name)
		}
	default:
		err = install.Enable(ctx, a.api, who, "", operator)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; ask an admin to create the namespace %s, and to run `belay enable %[2]s --role admin`", err, a.namespace)
	}
	return err
}

// restoreMembers writes each member of a namespace's backup into a directory of its own, named after its source.
func (a *app) restoreMembers(ctx context.Context, o *restoreOptions, work *submission, repository *chosenRepository, catalogue backup.Catalogue, from backup.Backup) error {
	if o.restore.To == "" || o.call.blueprint != "" || len(o.restore.Include) > 0 {
		return fmt.Errorf("the backup %s is of a whole namespace; write all of it into a folder with --to, or restore one of its members, %s", from.ID, strings.Join(from.Members, ", "))
	}
	chosen, err := a.chooseBlueprint(ctx, blueprint.Files)
	if err != nil {
		return err
	}
	plan := restorePlan{Backup: from, Blueprint: chosen.name, Files: from.Files, Bytes: from.Bytes}
	if plan.Overwrites, err = files.Crowded(nil, files.Destination{To: o.restore.To}); err != nil {
		return err
	}
	if o.dryRun {
		return a.printPlan(o, plan)
	}
	if err := a.confirmRestore(ctx, o, plan); err != nil {
		return err
	}
	work.set.Spec.Execution = v1alpha1.ExecutionSequential
	for _, b := range membersOf(catalogue, from) {
		call := v1alpha1.Action{Name: "restore", Repository: pendingRepository, Backup: b.ID, Restore: o.restore.DeepCopy()}
		call.Restore.To = filepath.Join(o.restore.To, filepath.Clean("/"+b.Source))
		if err := a.addCall(ctx, work, &o.call, chosen, call); err != nil {
			return err
		}
	}
	return a.startRestore(ctx, o, repository, work, from)
}
