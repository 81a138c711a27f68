package restore

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestFillChoosesItsBackup(t *testing.T) {
	var listed backup.Listed
	add := func(id, source string, state backup.State, parts ...backup.Part) {
		b := backup.Backup{State: state, Parts: parts}
		b.ID, b.Host, b.Source, b.StartTime = id, "shop", source, time.Unix(int64(len(listed.Backups)), 0)
		listed.Backups = append(listed.Backups, b)
	}
	files := func(pvc string) backup.Part {
		return backup.Part{Kind: backup.Directory, Name: backup.VolumePath(pvc), PVC: &backup.PVCShape{}}
	}
	dumped, device := files("data-pg-0"), files("disk")
	dumped.Dump, device.PVC.Block = &backup.Dump{Engine: "postgres"}, true
	add("both", "statefulset/web", backup.Good, files("data-web-0"), files("data-web-1"))
	add("fewer", "statefulset/web", backup.Good, files("data-web-0"))
	add("alone", "pvc/data-web-0", backup.Good, files("data-web-0"))
	add("broken", "pvc/logs", backup.Incomplete, files("logs"))
	add("dumped", "statefulset/pg", backup.Good, dumped)
	add("stream", "statefulset/my", backup.Good, backup.Part{Kind: backup.Stream, Name: "shop.sql"})
	add("device", "pvc/disk", backup.Good, device)

	const ifNoBackup = v1alpha1.StartEmptyIfNoBackup
	for _, c := range []struct {
		name, source, backup, pvc, startEmpty, load string
		want                                        string
		reason                                      errs.Reason
	}{
		{name: "a workload's latest", source: "statefulset/web", pvc: "data-web-0", want: "fewer"},
		{name: "a replica that the latest lacks", source: "statefulset/web", pvc: "data-web-1", want: "both"},
		{name: "a named backup", source: "statefulset/web", backup: "both", pvc: "data-web-0", want: "both"},
		{name: "a source PVC fills one of any name", source: "pvc/data-web-1", pvc: "copy", want: "both"},
		{name: "a namespace has every backup", source: "namespace/shop", pvc: "data-web-0", want: "alone"},
		{name: "no source is as the namespace", pvc: "data-web-0", want: "alone"},
		{name: "a new replica gets no other's data", source: "statefulset/web", pvc: "data-web-2", reason: errs.NoMatch},
		{name: "a new replica may start empty", source: "statefulset/web", pvc: "data-web-2", startEmpty: ifNoBackup},
		{name: "a backup beats starting empty", source: "statefulset/web", pvc: "data-web-1", startEmpty: ifNoBackup, want: "both"},
		{name: "a mistyped source is not taken for none", source: "statefulset/wbe", pvc: "data-web-0", startEmpty: ifNoBackup, reason: errs.NoMatch},
		{name: "nor is an incomplete backup", pvc: "logs", startEmpty: ifNoBackup, reason: errs.NoMatch},
		{name: "nor is a named backup", backup: "both", pvc: "new", startEmpty: ifNoBackup, reason: errs.NoMatch},
		{name: "nor is a dump", source: "statefulset/my", pvc: "data-my-0", startEmpty: ifNoBackup, reason: errs.NeedsServer},
		{name: "a dump stands in for files", source: "statefulset/pg", pvc: "data-pg-0", reason: errs.NeedsServer},
		{name: "the other files are asked for", source: "statefulset/pg", pvc: "data-pg-0", load: "false", want: "dumped"},
		{name: "a device is no file system", pvc: "disk", reason: errs.Invalid},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec := &v1alpha1.RestoreSpec{Source: c.source, Backup: c.backup, Options: map[string]string{optionLoad: c.load}}
			meta := metav1.ObjectMeta{Name: c.pvc, Annotations: map[string]string{v1alpha1.AnnotationStartEmpty: c.startEmpty}}
			meta.CreationTimestamp = metav1.Unix(100, 0)
			chosen, _, err := Fill{Request: Request{Spec: spec, Namespace: "shop"}, PVC: &corev1.PersistentVolumeClaim{ObjectMeta: meta}}.Choose(listed)
			if c.reason != "" {
				testkit.Because(t, err, c.reason)
				return
			}
			testkit.Must(t, err)
			var id string
			if chosen != nil {
				id = chosen.ID
			}
			testkit.Equal(t, id, c.want)
		})
	}
}

func TestFillRefusesWhatCannotApply(t *testing.T) {
	for field, spec := range map[string]v1alpha1.RestoreSpec{
		"to":           {RestoreOptions: v1alpha1.RestoreOptions{To: "pvc/other"}},
		"dryRun":       {DryRun: true},
		"storageClass": {Options: map[string]string{"storageClass": "fast"}},
		"load":         {Options: map[string]string{optionLoad: "only"}},
	} {
		testkit.Because(t, Fill{Request: Request{Spec: &spec}, PVC: &corev1.PersistentVolumeClaim{}}.Check(), errs.Invalid, field)
	}
}

func TestIfNoBackupNeedsProofOfTheRightRepository(t *testing.T) {
	own := made("own", "pvc/other", "volumes", "other")
	foreign, later := own, own
	foreign.Host, later.StartTime = "blog", time.Unix(200, 0)
	fill := Fill{Request: Request{Spec: &v1alpha1.RestoreSpec{}, Namespace: "shop"}, PVC: &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
		Name: "data", CreationTimestamp: metav1.Unix(100, 0), Annotations: map[string]string{v1alpha1.AnnotationStartEmpty: v1alpha1.StartEmptyIfNoBackup},
	}}}
	choose := func(backups ...backup.Backup) error {
		_, _, err := fill.Choose(backup.Listed{Catalogue: backup.Catalogue{Backups: backups}})
		return err
	}
	testkit.Must(t, choose(own))
	for _, err := range []error{
		fill.Unproven("there is no repository"), choose(), choose(foreign), choose(later), choose(made("objects", "objects/shop", "belay-objects")),
	} {
		testkit.Because(t, err, errs.NoMatch, "URL", "start-empty=Always")
	}
}
