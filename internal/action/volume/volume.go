// Package volume decides how PVCs are backed up and restored: which, where, as whom, and what has to stop.
package volume

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// Target is what an action works on.
type Target struct {
	API client.Client
	// Operator is function.Clients.Operator.
	Operator  client.Client
	Namespace string
	// Object is a workload or a PVC. A restore may have none.
	Object *v1alpha1.ObjectReference
	// RepositoryPVC holds the action's repository, if a PVC does.
	RepositoryPVC string
	User          UserOptions
	// SkipHooks ignores the hooks in the pods' annotations.
	SkipHooks bool
}

// UserOptions override as whom the worker runs.
type UserOptions struct {
	// Root is nil if Belay is to choose.
	Root                  *bool
	RunAsUser, RunAsGroup string
}

// UserOptionNames are the options that set UserOptions.
var UserOptionNames = []string{"root", "runAsUser", "runAsGroup"}

// choose returns the worker's identity. That is root if rootWanted is true and the options say nothing else.
// fallback is set if the choice of root was Belay's own, and is for a namespace whose Pod Security level refuses root.
func (o UserOptions) choose(as worker.Identity, rootWanted bool) (chosen, fallback *worker.Identity, _ error) {
	if err := o.applyIDs(&as); err != nil {
		return nil, nil, err
	}
	root := as
	root.User, root.Group, root.FSGroup = 0, 0, nil
	switch {
	case o.Root == nil && o.RunAsUser == "" && rootWanted:
		return &root, &as, nil
	case ptr.Deref(o.Root, false):
		return &root, nil, nil
	}
	return &as, nil, nil
}

func (o UserOptions) applyIDs(as *worker.Identity) error {
	for name, option := range map[string]struct {
		text string
		id   *int64
	}{"runAsUser": {o.RunAsUser, &as.User}, "runAsGroup": {o.RunAsGroup, &as.Group}} {
		if option.text == "" {
			continue
		}
		id, err := strconv.ParseInt(option.text, 10, 32)
		*option.id = id
		if err != nil || id < 0 {
			return errs.New(errs.Invalid, "the option %s is %q; give a number, such as 999", name, option.text)
		}
	}
	return nil
}

// modelPod returns the pod whose settings a PVC's worker copies: one that uses the PVC, or else the one that would.
func modelPod(inventory *workload.Inventory, pvc string) *corev1.Pod {
	all := inventory.PodsUsing(pvc)
	staying := slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Spec.NodeName == "" })
	if pods := slices.Concat(workload.Running(all), staying, all); len(pods) > 0 {
		return &pods[0]
	}
	if users := inventory.Users(pvc); len(users) > 0 {
		return &corev1.Pod{Spec: users[0].Template.Spec}
	}
	return nil
}

// identityLike is the pod's user and groups. In place of root it has the user nobody.
func identityLike(pod *corev1.Pod, pvc string) (as worker.Identity, stated bool) {
	as = worker.Identity{User: protocol.Nobody, Group: protocol.Nobody}
	if pod == nil {
		return as, false
	}
	found := workload.IdentityOf(pod, workload.ContainerUsing(pod, pvc))
	as.Groups, as.FSGroup, as.SELinux = found.Groups, found.FSGroup, found.SELinux
	if found.FSGroup != nil {
		as.Groups = append(as.Groups, *found.FSGroup)
	}
	if found.NonRoot() {
		// With no group of its own, a container gets that of its user in the image, or else 0.
		as.User = *found.User
		as.Group = ptr.Deref(cmp.Or(found.Group, found.User), 0)
		if found.Group == nil {
			as.Groups = append(as.Groups, 0)
		}
	}
	return as, found.NonRoot()
}

func (t Target) checkPVC(pvc *corev1.PersistentVolumeClaim) error {
	switch {
	case pvc.Name == t.RepositoryPVC:
		return errs.New(errs.Invalid, "the PVC %s holds the repository; keep the two apart", pvc.Name)
	case pvc.Status.Phase == corev1.ClaimLost:
		return errs.New(errs.SourceMissing, "the PVC %s has lost its volume; delete it, and restore it from a backup", pvc.Name)
	}
	return nil
}
