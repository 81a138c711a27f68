package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
)

// Fill is the request to fill a new PVC that names a Restore as its data source.
type Fill struct {
	Request
	PVC *corev1.PersistentVolumeClaim
	// Users are the workloads that mount the PVC, as KIND/NAME.
	Users []string
}

// Check refuses what has no meaning for a new PVC.
func (f Fill) Check() error {
	spec := f.Spec
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"to", spec.To != ""}, {"exclude", len(spec.Exclude) > 0}, {"patches", len(spec.Patches) > 0}, {"storageClasses", len(spec.StorageClasses) > 0},
		{"skipObjects", spec.SkipObjects}, {"dryRun", spec.DryRun}, {"blueprint", spec.Blueprint != ""}, {"inlineBlueprint", spec.InlineBlueprint != nil},
		{"the option size", spec.Options["size"] != ""}, {"the option storageClass", spec.Options["storageClass"] != ""},
		{"the option streams", spec.Options["streams"] != ""}, {"an option load other than false", f.load() != "" && f.load() != volume.LoadNot},
	} {
		if field.given {
			return errs.New(errs.Invalid, "%s does not apply to a Restore that fills new PVCs; remove it from the Restore", field.name)
		}
	}
	if value := f.startEmpty(); !slices.Contains([]string{"", v1alpha1.StartEmptyIfNoBackup, v1alpha1.StartEmptyAlways}, value) {
		return errs.New(errs.Invalid, "the annotation %s is %q; give %s or %s",
			v1alpha1.AnnotationStartEmpty, value, v1alpha1.StartEmptyIfNoBackup, v1alpha1.StartEmptyAlways)
	}
	return nil
}

func (f Fill) load() volume.LoadMode { return volume.LoadMode(f.Spec.Options[optionLoad]) }

func (f Fill) startEmpty() string { return f.PVC.Annotations[v1alpha1.AnnotationStartEmpty] }

// AlwaysEmpty reports whether the PVC asks for an empty volume, whatever the repository holds.
func (f Fill) AlwaysEmpty() bool { return f.startEmpty() == v1alpha1.StartEmptyAlways }

// StartEmptyCommand returns the command that lets the PVC have an empty volume.
func (f Fill) StartEmptyCommand(when string) string {
	return fmt.Sprintf("`kubectl annotate pvc/%s -n %s --overwrite %s=%s`", f.PVC.Name, f.Namespace, v1alpha1.AnnotationStartEmpty, when)
}

// query finds the PVC's counterpart in the backups. That has the same name, unless the source names one PVC.
func (f Fill) query() backup.Query {
	query := f.Source()
	if !strings.HasPrefix(query.Source, "pvc/") && !strings.HasPrefix(query.Source, "/") {
		query.Source = "pvc/" + f.PVC.Name
	}
	return query
}

// Choose returns the backup that fills the PVC, and warnings about it. The backup is nil if the PVC may start empty, and has to.
func (f Fill) Choose(listed backup.Listed) (*backup.Backup, []string, error) {
	query, source := f.query(), f.Source().Source
	// Latest is the newest backup that has this PVC. A newer one of the workload may be from a time when it had fewer replicas.
	catalogue := listed.Catalogue
	if ref, _ := v1alpha1.ParseReference(source); workload.Is(ref.KnownKind()) {
		catalogue.Backups = slices.DeleteFunc(slices.Clone(catalogue.Backups), func(b backup.Backup) bool { return b.Source != source })
	}
	catalogue.Backups = slices.DeleteFunc(slices.Clone(catalogue.Backups), func(b backup.Backup) bool { return b.Members != nil })
	if !slices.ContainsFunc(catalogue.Backups, query.Covers) {
		return nil, nil, f.withoutFiles(listed)
	}
	chosen, notes, err := Choose(catalogue, query, f.Spec, f.ServerSettings())
	if err != nil {
		return nil, nil, err
	}
	notes = slices.Concat(notes, chosen.Warnings)
	if dump := f.lastDump(listed); dump != nil && dump.StartTime.After(chosen.StartTime) && !query.Covers(*dump) {
		notes = append(notes, fmt.Sprintf("The Blueprint %s has made a newer backup, %s, which cannot fill a PVC.", dump.Blueprint, dump.ID))
	}
	for _, part := range (member{Backup: chosen, source: query.Source}).pvcs() {
		if part.PVC != nil && part.PVC.Block != workload.IsBlock(f.PVC) {
			return nil, nil, errs.New(errs.Invalid, "only one of the PVC and its backup %s is a block device; "+
				"create the PVC again with the other volumeMode", chosen.ID)
		}
		if part.Dump == nil {
			continue
		}
		load := fmt.Sprintf("load the dump with `belay restore %s --source %s:%s -r %s -n %s --option load=only --overwrite`",
			chosen.ID, chosen.Host, chosen.Source, f.Spec.Repository, f.Namespace)
		if f.load() != volume.LoadNot {
			return nil, nil, errs.New(errs.NeedsServer, "the backup %s has a %s dump in place of the database's files, and only a running server can load that; "+
				`give the Restore options: {load: "false"} so that the pod starts with an empty database, and then %s`, chosen.ID, part.Dump.Engine, load)
		}
		notes = append(notes, "The volume has no database; "+load+".")
	}
	return &chosen, notes, nil
}

// lastDump returns the newest backup that another Blueprint has made of the source or of a workload that uses the PVC, or nil.
func (f Fill) lastDump(listed backup.Listed) *backup.Backup {
	source := f.Source()
	for _, b := range slices.Backward(listed.Backups) {
		concerned := b.Host == source.Host && (b.Source == source.Source || slices.Contains(f.Users, b.Source))
		if concerned && b.Members == nil && len(whole(b).pvcs()) == 0 && len(b.Parts) > 0 {
			return &b
		}
	}
	return nil
}

// withoutFiles says why the PVC cannot be filled when no backup of the source has its files. It returns nil if it may start empty.
func (f Fill) withoutFiles(listed backup.Listed) error {
	query := f.query()
	wanted := strings.TrimPrefix(query.Host+":"+query.Source, ":")
	if dump := f.lastDump(listed); dump != nil {
		return errs.New(errs.NeedsServer, "the backup %s of %s has a dump and not the PVC's files, and only a running server can load that; "+
			"let the pod start with %s, and then run `belay restore %[1]s -r %[4]s -n %[5]s --overwrite`",
			dump.ID, dump.Source, f.StartEmptyCommand(v1alpha1.StartEmptyAlways), f.Spec.Repository, f.Namespace)
	}
	if i := slices.IndexFunc(listed.Backups, func(b backup.Backup) bool { return b.Members == nil && query.Covers(b) }); i >= 0 {
		return errs.New(errs.NoMatch, "no backup of %s has %s, but one of %s does; set the Restore's source to %[2]s",
			f.Spec.Source, wanted, listed.Backups[i].Source)
	}
	if len(listed.Unreadable) > 0 || listed.Omitted > 0 {
		return errs.New(errs.Damaged, "no listed backup has %s, but some snapshots could not be read or listed; run `belay check -r %s -n %s`, "+
			"or accept an empty volume with %s", wanted, f.Spec.Repository, f.Namespace, f.StartEmptyCommand(v1alpha1.StartEmptyAlways))
	}
	switch {
	case !slices.ContainsFunc(listed.Backups, f.provesRepository):
		return f.Unproven("the repository holds no backup of " + wanted + ", and no earlier one of other data in that namespace")
	case f.startEmpty() == v1alpha1.StartEmptyIfNoBackup && cmp.Or(f.Spec.Backup, backup.Latest) == backup.Latest:
		return nil
	}
	return errs.New(errs.NoMatch, "the repository holds no backup of %s; "+
		"correct the Restore or, for a new PVC with no backup named, accept an empty volume with %s", wanted, f.StartEmptyCommand(v1alpha1.StartEmptyIfNoBackup))
}

// provesRepository reports whether a backup shows that the namespace's data goes to this repository.
// One that is newer than the PVC does not, since a Schedule creates a repository at a mistyped URL too. Nor does one of objects alone.
func (f Fill) provesRepository(b backup.Backup) bool {
	return b.Host == cmp.Or(f.Source().Host, b.Host) && b.Members == nil && b.Blueprint != blueprint.Objects && b.StartTime.Before(f.PVC.CreationTimestamp.Time)
}

// Unproven returns the error for a repository that may be the wrong one. A mistyped URL looks just like a first deployment, so a person has to decide.
func (f Fill) Unproven(cause string) error {
	return errs.New(errs.NoMatch, "%s; check the Repository's URL and the Restore's source or, on a first deployment, accept an empty volume with %s",
		cause, f.StartEmptyCommand(v1alpha1.StartEmptyAlways))
}

// Into returns the request that writes a backup into the PVC's temporary one.
// That has no live data to protect, so nothing is read twice. A kept snapshot is not used, since a swap would replace the temporary PVC.
func (f Fill) Into(temporary string, from backup.Backup) Request {
	request := f.Request
	request.Spec = f.Spec.DeepCopy()
	request.Spec.Source = from.Host + ":" + f.query().Source
	request.Spec.To = "pvc/" + temporary
	request.Spec.SkipVerify = true
	request.Spec.Options = merged(request.Spec.Options, map[string]string{"snapshot": string(volume.SnapshotNever)})
	return request
}
