package k8up

import (
	"path"
	"regexp"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

var snapshotID = regexp.MustCompile(`^[0-9a-f]{4,64}$`)

const nameSnapshot = "set spec.snapshot to an id from `belay backups`"

// restore converts a Restore into an action. It never sets overwrite: a file with no status may be a Restore that ran long ago.
func restore(j *job) v1alpha1.Action {
	method := j.spec.Get("restoreMethod")
	target := method.Get("folder").Get("claimName")
	pvc := target.Text()
	switch {
	case method.Get("s3").Given():
		method.Get("s3").Failf("Belay restores into PVCs and directories, not to S3; leave this Restore out, and use `belay --local restore --to DIRECTORY`")
	case !blueprint.ValidName(pvc):
		target.Failf("%q names no PVC; give the one to restore into", pvc)
	}
	target.Notef("the restore starts when it is applied, stops the workloads of %s, and writes only if that is empty or new; "+
		"to replace its files, deleting those that the backup lacks, add restore.overwrite: true", pvc)
	if readOnly := method.Get("folder").Get("readOnly"); readOnly.Bool() {
		readOnly.Failf("nothing can be restored into a read-only PVC; remove this")
	}
	for _, name := range []string{"tlsOptions", "volumeMounts"} {
		method.Get(name).Dropf("it serves a restore to S3; what the repository needs goes under backend")
	}

	action := v1alpha1.Action{Name: "restore", Blueprint: v1alpha1.BlueprintVolumes, Restore: &v1alpha1.RestoreOptions{To: "pvc/" + pvc}}
	action.Backup, action.Object = chooseBackup(j.spec, pvc)
	if filter := j.spec.Get("restoreFilter"); !filter.Empty() {
		action.Restore.Include = []string{filter.Text()}
		if err := files.CheckPatterns(action.Restore.Include); err != nil {
			filter.Failf("%v", err)
		}
	}
	if remove := j.spec.Get("delete"); remove.Bool() && action.Restore.Include != nil {
		remove.Dropf("with a filter, Belay only adds files; delete the others yourself")
	} else {
		action.Restore.Delete = remove.Bool()
	}
	return j.withPod(action)
}

// chooseBackup says which backup to restore. It refuses a filter that it cannot keep, since the restore would then take other data.
func chooseBackup(spec conversion.Field, pvc string) (id string, source *v1alpha1.ObjectReference) {
	snapshot, paths := spec.Get("snapshot"), spec.Get("paths")
	filters := []conversion.Field{spec.Get("tags"), spec.Get("restoreTimeFilter")}
	if id = snapshot.Text(); id != "" && id != backup.Latest {
		if !snapshotID.MatchString(id) {
			snapshot.Failf("%q is not a snapshot's id; give at least its first four digits", id)
		}
		for _, filter := range append(filters, paths) {
			filter.Dropf("spec.snapshot alone chooses the snapshot; check that it is the right one")
		}
		return id, nil
	}
	for _, filter := range filters {
		if !filter.Empty() {
			filter.Failf("an ActionSet cannot choose a backup by this, and the latest may be another; %s", nameSnapshot)
		}
	}
	if given := paths.Texts(); len(given) > 0 {
		if pvc = backup.PVCName(path.Clean(given[0])); pvc == "" || len(given) > 1 {
			paths.Failf("only one path of the form /data/PVC can choose the backup; %s", nameSnapshot)
		}
	}
	snapshot.Notef(
		"with no id, K8up took the newest snapshot of any namespace, and Belay takes the latest backup of pvc/%s in this one; for another, %s",
		pvc, nameSnapshot)
	return "", &v1alpha1.ObjectReference{Kind: v1alpha1.KindPVC, Name: pvc}
}
