package restore

import (
	"cmp"
	"context"
	"fmt"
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
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

// withObjects puts the stages of a namespace's objects around its volumes and its dumps.
func withObjects(saved member, volumes, dumps []member) []member {
	var servers []string
	for _, dump := range dumps {
		servers = append(servers, cmp.Or(backup.DumpIn(dump.from.Parts), &backup.Dump{Workload: dump.from.Source}).Workload)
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
func enableNamespace(ctx context.Context, e *env.Env, o *restoreOptions, members []member) error {
	if repo.NamespaceEnabled(ctx, e, o.call.Pod.ServiceAccount) {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace, Labels: map[string]string{}}}
	for option, value := range members[0].from.Options {
		if key, isLabel := strings.CutPrefix(option, backup.LabelOption); isLabel && bringsObjects(members) {
			namespace.Labels[key] = value
		}
	}
	namespace.Labels = objects.MoveLabels(namespace.Labels, members[0].from.Host, e.Namespace)
	err := e.API.Get(ctx, client.ObjectKeyFromObject(namespace), &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		err = e.API.Create(ctx, namespace)
		if err == nil && len(namespace.Labels) > 0 {
			e.Infof("Created the namespace %s, with the labels %s.", e.Namespace, labels.Set(namespace.Labels))
		} else if err == nil {
			e.Infof("Created the namespace %s.", e.Namespace)
		}
	}
	who := account.Account{Namespace: e.Namespace, Name: v1alpha1.AccountName(o.call.Pod.ServiceAccount).OrDefault()}
	operator := install.OperatorNamespace(ctx, e.API)
	switch {
	case err != nil:
	case bringsObjects(members):
		if err = install.EnableForRestore(ctx, e.API, who, operator); err == nil {
			e.Infof("Enabled it. Until the objects are back, its service account %s is an admin there.", who.Name)
		}
	default:
		err = install.Enable(ctx, e.API, who, "", operator)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; ask an admin to create the namespace %s, and to run `belay enable %[2]s --role admin`", err, e.Namespace)
	}
	return err
}

// restoreMembers writes each member of a namespace's backup into a directory of its own, named after its source.
func restoreMembers(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, found selection) error {
	from := found.from
	if o.restore.To == "" || o.call.Blueprint != "" || len(o.restore.Include) > 0 {
		return fmt.Errorf("the backup %s is of a whole namespace; write all of it into a directory with --to, or restore one of its members, %s",
			from.ID, strings.Join(from.Members, ", "))
	}
	chosen, err := manifest.ChooseBlueprint(ctx, e, blueprint.Files)
	if err != nil {
		return err
	}
	plan := restorePlan{Backup: from, Blueprint: chosen.Name, Files: from.Files, Bytes: from.Bytes}
	if plan.Overwrites, err = files.Crowded(nil, files.Destination{To: o.restore.To}); err != nil {
		return err
	}
	if o.dryRun {
		return printPlan(e, o, plan)
	}
	if err := confirmRestore(ctx, e, o, plan); err != nil {
		return err
	}
	work.Set.Spec.Execution = v1alpha1.ExecutionSequential
	for _, b := range membersOf(found.catalogue, from) {
		call := v1alpha1.Action{Name: "restore", Repository: submit.PendingRepository, Backup: b.ID, Restore: o.restore.DeepCopy()}
		call.Restore.To = filepath.Join(o.restore.To, filepath.Clean("/"+b.Source))
		if err := submit.AddCall(ctx, e, work, &o.call, chosen, call); err != nil {
			return err
		}
	}
	return startRestore(ctx, e, o, found.repository, work, from)
}
