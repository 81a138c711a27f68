package restore

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/wal"
)

// This file plans the recovery of a base backup of PostgreSQL to a moment.

// chooseBase returns the newest base backup that had ended by a moment.
func chooseBase(catalogue backup.Catalogue, query backup.Query, at string) (backup.Backup, error) {
	moment, err := wal.ParseMoment(at)
	if err != nil {
		return backup.Backup{}, err
	}
	if !query.Before.IsZero() {
		return backup.Backup{}, errs.New(errs.Invalid, "at (--at) and before (--before) both choose a time; give one of them")
	}
	if query.ID == backup.Latest {
		if catalogue.Backups, err = basesFor(catalogue, query, moment); err != nil {
			return backup.Backup{}, err
		}
	}
	chosen, err := catalogue.Select(query)
	switch base := chosen.Base(); {
	case err != nil:
		return chosen, err
	case base == nil:
		return chosen, errs.New(errs.NoMatch, "the backup %s of %s is of one moment only, since no continuous Schedule has made it; "+
			"choose a backup with --before in place of --at", chosen.ID, chosen.Source)
	case !moment.IsZero() && moment.Before(base.Time):
		return chosen, errs.New(errs.NoMatch, "the base backup %s ended at %s, and no earlier moment can be recovered from it; give --at a later one",
			chosen.ID, wal.FormatMoment(base.Time))
	}
	return chosen, nil
}

// basesFor narrows a catalogue to the base backups that can reach a moment, or else to what explains why none can.
// It settles the server first, since another server's base backup may be older than the first of this one.
func basesFor(catalogue backup.Catalogue, query backup.Query, moment time.Time) ([]backup.Backup, error) {
	bases := backup.Filter(catalogue.Backups, func(b backup.Backup) bool { return b.Base() != nil && query.Covers(b) })
	if len(bases) == 0 {
		return catalogue.Backups, nil
	}
	catalogue.Backups = backup.Filter(catalogue.Backups, func(b backup.Backup) bool {
		return slices.ContainsFunc(bases, func(base backup.Backup) bool { return base.Host == b.Host && base.Source == b.Source })
	})
	newest, err := catalogue.Select(query)
	if err != nil {
		return nil, err
	}
	bases = backup.Filter(bases, func(b backup.Backup) bool { return b.State.Restorable() && b.SameSource(newest) })
	if len(bases) == 0 {
		return []backup.Backup{newest}, nil
	}
	if earlier := backup.Filter(bases, func(b backup.Backup) bool { return moment.IsZero() || !b.Base().Time.After(moment) }); len(earlier) > 0 {
		return earlier, nil
	}
	return bases[:1], nil
}

// MomentOf returns the moment that a spec asks of the chosen backup, or nothing if that is no base backup.
// The latest backup stands for the latest moment, and any other for its own end.
func MomentOf(spec *v1alpha1.RestoreSpec, chosen backup.Backup) string {
	switch base := chosen.Base(); {
	case base == nil:
		return ""
	case spec.At != "":
		return spec.At
	case cmp.Or(spec.Backup, backup.Latest) == backup.Latest && spec.Before == nil:
		return wal.Latest
	default:
		return wal.FormatMoment(base.Time)
	}
}

// clockSkew is how far in the future a moment may seem to be.
const clockSkew = 5 * time.Second

// CheckPast refuses a moment that has not come yet.
func CheckPast(at string, now time.Time) error {
	if moment, err := wal.ParseMoment(at); err == nil && moment.After(now.Add(clockSkew)) {
		return errs.New(errs.NoMatch, "%s is in the future; check the offset of the time, or give %s", wal.FormatMoment(moment), wal.Latest)
	}
	return nil
}

// recovers reports whether the plan recovers a base backup, and does not merely write out its streams.
func (p *planner) recovers() bool {
	given := p.Spec.Blueprint
	return p.From.Base() != nil && (given == "" || given == p.From.Blueprint) && p.Spec.InlineBlueprint == nil && p.Spec.Options["streams"] == ""
}

// checkMoment refuses the choices that a recovery would ignore, and a moment that nothing would use.
func (p *planner) checkMoment() error {
	switch spec := p.Spec; {
	case !p.recovers() && spec.At != "" && p.From.Base() != nil && spec.At != wal.Latest && spec.At != wal.FormatMoment(p.From.Base().Time):
		return errs.New(errs.Invalid, "only a recovery can reach a moment; leave out --at, or the Blueprint and the option streams")
	case !p.recovers():
		return nil
	case len(spec.Include)+len(spec.Exclude)+len(spec.Patches) > 0 || spec.Delete || spec.Sparse:
		return errs.New(errs.Invalid, "a recovery takes no --include, --exclude, --patch, --delete or --sparse; "+
			"choose a part of it with --option database=NAME or --option table=NAME")
	}
	p.plan.At = MomentOf(p.Spec, p.From)
	return nil
}

// withMoment gives a call the moment, if it recovers a base backup.
func (p *planner) withMoment(call *v1alpha1.Action) {
	if p.recovers() {
		call.Options = merged(call.Options, map[string]string{protocol.OptionAt: p.plan.At})
	}
}

// FindMoment returns the action that a dry run has if the plan recovers to a moment, or else none.
func (p *Plan) FindMoment(repository string) []v1alpha1.Action {
	if p.At == "" {
		return nil
	}
	calls := repostate.FindMoment.Set(repository, map[string]string{protocol.OptionAt: p.At}).Spec.Actions
	calls[0].Backup = p.Backup
	return calls
}

// directoryCall returns the call that makes a data directory in a PVC. found is false if the restore has to go through the running server,
// as it does for a part of the data, and for a server that has replicas or no PVC.
func (p *planner) directoryCall(m member) (call v1alpha1.Action, found bool, _ error) {
	inPart := slices.ContainsFunc([]string{"database", "table", "exclude", "host", "port", "pod"}, func(key string) bool { return p.Spec.Options[key] != "" })
	if !p.recovers() || inPart && p.to.object.KnownKind() != v1alpha1.KindPVC {
		return call, false, nil
	}
	call = p.newCall(m)
	call.Restore.SkipVerify = true // The recovery reads all of the backup before anything is replaced.
	call.Options = map[string]string{protocol.OptionAt: p.plan.At, protocol.OptionDirectory: "/"}
	if container := p.Records[m.ID].Options["container"]; container != "" && p.to.object == nil {
		call.Options["container"] = container
	}
	var server *workload.Workload
	if p.Inventory != nil {
		server = p.Inventory.Find(call.Object)
		if users := p.Inventory.Users(strings.TrimPrefix(call.Restore.To, "pvc/")); call.Restore.To != "" && len(users) > 0 {
			server, call.Object = users[0], users[0].Reference()
		}
	}
	// Another namespace's record must not choose what runs here.
	if server == nil && m.Host == p.to.namespace && m.Base().Image != "" {
		call.Options["image"] = m.Base().Image
	}
	if server != nil {
		pvc, directory := p.dataDirectory(server, m.Base().Directory)
		if pvc != "" {
			call.Options[protocol.OptionDirectory] = directory
		}
		// A backup that has named its host may be of another server than the workload's.
		isTarget := p.to.object != nil || p.Records[m.ID].Options["host"] == ""
		if pvc != "" && isTarget && server.Replicas <= 1 && server.Scalable() {
			call.Restore.To = cmp.Or(call.Restore.To, "pvc/"+pvc)
		}
	}
	if call.Restore.To == "" {
		return call, false, nil
	}
	if server == nil && p.Spec.Options[protocol.OptionDirectory] == "" {
		call.Options[protocol.OptionDirectory] = "/" + path.Base(m.Base().Directory)
		p.note("The data directory goes to " + call.Options[protocol.OptionDirectory] + " in the PVC; the option directory names another place.")
	}
	err := p.complete(&call, p.Blueprints[blueprint.Recover])
	return call, true, err
}

// dataDirectory returns the PVC in which the first pod of a workload has PostgreSQL's data directory, and its path in there.
// The PVC is empty if there is none, or if the WAL is on another volume.
func (p *planner) dataDirectory(server *workload.Workload, recorded string) (pvc, directory string) {
	containers := server.Template.Spec.Containers
	container := containers[max(slices.IndexFunc(containers, func(c corev1.Container) bool { return workload.RunsServer(&c, volume.ServerImages) }), 0)]
	recorded = cmp.Or(volume.DataDirectoryOf(&container), recorded)
	var holder corev1.VolumeMount
	for _, mount := range container.VolumeMounts {
		if mount.MountPath = path.Clean(mount.MountPath); mount.MountPath == path.Join(recorded, "pg_wal") {
			return "", ""
		}
		if realpath.Within(mount.MountPath, recorded) && len(mount.MountPath) > len(holder.MountPath) {
			holder = mount
		}
	}
	if holder.Name == "" || holder.SubPathExpr != "" {
		return "", ""
	}
	directory = path.Join("/", holder.SubPath, strings.TrimPrefix(recorded, holder.MountPath))
	if own := holder.Name + "-" + server.GetName() + "-0"; server.Kind == v1alpha1.KindStatefulSet && server.Uses(own) {
		return own, directory
	}
	for _, each := range server.Template.Spec.Volumes {
		if each.Name == holder.Name && each.PersistentVolumeClaim != nil {
			return each.PersistentVolumeClaim.ClaimName, directory
		}
	}
	return "", ""
}

// folderCall returns the call that makes a data directory on this machine.
func (p *planner) folderCall() ([]v1alpha1.Action, error) {
	call := p.newStandaloneCall(p.From)
	p.withMoment(&call)
	err := p.complete(&call, p.Blueprints[blueprint.RecoverFolder])
	return []v1alpha1.Action{call}, err
}
