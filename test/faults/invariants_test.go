//go:build e2e

package faults_test

import (
	"path/filepath"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// monitor returns what judges every state of every ActionSet, until the test ends.
func (w *world) monitor() func() {
	changes, err := w.api.Watch(w.Context(), &v1alpha1.ActionSetList{})
	testkit.Must(w, err)
	return func() {
		earlier := map[types.UID]v1alpha1.ActionSetStatus{}
		for change := range changes.ResultChan() {
			set, ok := change.Object.(*v1alpha1.ActionSet)
			if !ok {
				continue
			}
			was, now := earlier[set.UID], set.Status
			percent := progress.ParsePercent(now.Progress.PercentCompleted)
			switch earlier[set.UID] = now; {
			case percent < progress.ParsePercent(was.Progress.PercentCompleted):
				w.Errorf("the progress of %s fell from %s to %v", set.Name, was.Progress.PercentCompleted, percent)
			case (percent == 100) != (now.State == v1alpha1.StateComplete) || now.State == v1alpha1.StateComplete && now.Error != nil:
				w.Errorf("%s is %s at %v%%, with the error %v", set.Name, now.State, percent, now.Error)
			case was.Deadline != nil && !was.Deadline.Equal(now.Deadline):
				w.Errorf("the deadline of %s moved from %v to %v", set.Name, was.Deadline, now.Deadline)
			case was.State.Finished() && now.State != was.State:
				w.Errorf("%s was %s, and is %s", set.Name, was.State, now.State)
			}
		}
	}
}

// backups are as stock restic finds them, oldest first.
func (w *world) backups() []backup.Backup {
	w.Helper()
	catalogue, err := backup.List(w.Context(), &restic.Client{Binary: filepath.Join(w.m.Bin, "restic"), CacheDir: w.m.Path("cache"), Repository: restic.Repository{URL: w.m.Path("repo"), Password: testkit.Password}})
	testkit.Must(w, err)
	return catalogue.Backups
}

func (w *world) goodBackups() []backup.Backup {
	w.Helper()
	return slices.DeleteFunc(w.backups(), func(b backup.Backup) bool { return b.State != backup.Good })
}

// wantNoLeak deletes everything, and requires that nothing stays behind.
func (w *world) wantNoLeak() {
	w.Helper()
	for _, kind := range []string{"schedule", "stack", "module", "server", "actionset", "repository"} {
		testkit.Eventually(w, "no "+kind+" is left", func() bool {
			list := &unstructured.UnstructuredList{}
			list.SetGroupVersionKind(w.named(kind).GroupVersionKind())
			testkit.Must(w, w.api.List(w.Context(), list))
			for _, object := range list.Items {
				if object.GetDeletionTimestamp() == nil {
					testkit.Must(w, client.IgnoreNotFound(w.api.Delete(w.Context(), &object)))
				}
			}
			return len(list.Items) == 0
		})
	}
	var leaks []string
	defer func() { testkit.Equal(w, leaks, nil) }()
	testkit.Eventually(w, "nothing is left", func() bool { leaks = w.leaks(); return leaks == nil })
}

func (w *world) leaks() (leaks []string) {
	for _, pattern := range []string{filepath.Join(w.m.Home, "workers", "*"), w.m.Path("repo/locks/*")} {
		found, _ := filepath.Glob(pattern)
		leaks = append(leaks, found...)
	}
	var maps corev1.ConfigMapList
	var secrets corev1.SecretList
	var leases coordinationv1.LeaseList
	var digests v1alpha1.DigestList
	for _, list := range []client.ObjectList{&maps, &secrets, &leases, &digests} {
		testkit.Must(w, w.api.List(w.Context(), list))
	}
	for _, digest := range digests.Items {
		leaks = append(leaks, "digest/"+digest.Name)
	}
	for _, stored := range maps.Items {
		claims, _ := lock.Parse(&stored)
		if stays := stored.Name == "installation" || stored.Name == "verdict" || stored.Labels[installation.StateLabel] != "" && len(claims.Requests) == 0; !stays {
			leaks = append(leaks, "configmap/"+stored.Name)
		}
	}
	for _, secret := range secrets.Items {
		if secret.Name != "main" && secret.Name != "cloud" {
			leaks = append(leaks, "secret/"+secret.Name)
		}
	}
	for _, lease := range leases.Items {
		if lease.Spec.HolderIdentity != nil {
			leaks = append(leaks, "lease/"+lease.Name)
		}
	}
	return leaks
}
