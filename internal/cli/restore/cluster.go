package restore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// destination is where a restore in a cluster goes. Without an object, that is the source's own name.
type destination struct {
	namespace string
	object    *v1alpha1.ObjectReference
}

func parseDestination(e *env.Env, o *restoreOptions) (destination, error) {
	to := destination{namespace: o.toNamespace}
	if o.restore.To == "" {
		return to, nil
	}
	object, err := submit.ParseObject(e, o.restore.To)
	if err != nil {
		return to, err
	}
	o.restore.To = ""
	to.object = object
	if object.Kind == v1alpha1.KindNamespace {
		if to.namespace != "" && to.namespace != object.Name {
			return to, cmdline.Usagef("--to and --to-namespace name two namespaces; give one")
		}
		to = destination{namespace: object.Name}
	}
	return to, nil
}

// member is one of the backups that a restore reads. The restore of a namespace has several.
type member struct {
	from   backup.Backup
	record backup.Record
	// options say which stage of the sequence this member is.
	options map[string]string
}

func restoreInCluster(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, id string) error {
	to, err := parseDestination(e, o)
	if err != nil {
		return err
	}
	found, err := findBackup(ctx, e, o, work, id, true)
	if err != nil {
		return err
	}
	repository, from := found.repository, found.from
	if err := checkChoices(o, from, found.query, to, submit.GivenServers(e, work, nil)); err != nil {
		return err
	}
	warnOfLiveCopy(e, found.catalogue, from, id)
	members, err := membersInOrder(ctx, e, o, found)
	if err != nil {
		return err
	}
	if repository.Direct != nil && from.Members != nil {
		e.SetDefaultNamespace(from.Host)
	}
	origin := e.Namespace
	e.Namespace = cmp.Or(to.namespace, origin)
	if from.Host != e.Namespace {
		e.Infof("The backup is from %s, and goes to the namespace %s.", from.Host, e.Namespace)
	}
	plan, err := planMembers(ctx, e, o, work, members, found.query, to)
	if err != nil {
		return err
	}
	plan.Backup, plan.Files, plan.Bytes = from, from.Files, from.Bytes
	if o.dryRun {
		return printPlan(e, o, plan)
	}
	if err := confirmRestore(ctx, e, o, plan); err != nil {
		return err
	}
	for i := range work.Set.Spec.Actions {
		work.Set.Spec.Actions[i].Restore.Overwrite = o.restore.Overwrite
	}
	if from.Members != nil || bringsObjects(members) {
		if err := enableNamespace(ctx, e, o, members); err != nil {
			return err
		}
	}
	if e.Namespace == origin || repository.Direct != nil {
		return startRestore(ctx, e, o, repository, work, from)
	}
	return startInOtherNamespace(ctx, e, o, origin, repository.Name, work, from)
}

// checkChoices refuses what would restore more than the user has asked for.
func checkChoices(o *restoreOptions, from backup.Backup, query backup.Query, to destination, fromEnv map[string]dbserver.Address) error {
	narrowing := slices.ContainsFunc([]string{"database", "host", "port", "pod"}, func(key string) bool { return o.call.Options[key] != "" })
	switch {
	case from.Members != nil && (to.object != nil || o.call.Blueprint != "" || narrowing || len(fromEnv) > 0 || len(o.restore.Include) > 0):
		return cmdline.Usagef("the backup %s is of a whole namespace; "+
			"to choose a destination, a Blueprint, a server, a database or files, name one workload or PVC of it with --source", from.ID)
	case strings.HasPrefix(query.Source, "pvc/") && to.object != nil && to.object.Kind != v1alpha1.KindPVC && len(pvcsIn(from)) > 1:
		return cmdline.Usagef("%s is one of %d PVCs in the backup %s; name the PVC that receives it with --to pvc/NAME", query.Source,
			len(pvcsIn(from)), from.ID)
	}
	return nil
}

// warnOfLiveCopy points to a backup that a database is more likely to start from than from its live files.
func warnOfLiveCopy(e *env.Env, catalogue backup.Catalogue, from backup.Backup, id string) {
	if id != backup.Latest || !from.Live || from.Consistency == backup.ConsistencyApplication {
		return
	}
	for _, b := range slices.Backward(catalogue.Backups) {
		if b.State == backup.Good && b.Source == from.Source && b.Host == from.Host && b.Blueprint != from.Blueprint {
			e.Infof("Warning: latest is a live copy of files. There is also %s, made with the Blueprint %s; --blueprint %[2]s takes that.",
				describeBackup(b), b.Blueprint)
			return
		}
	}
}

// membersInOrder returns the backups to restore. Volumes come first, since a database is loaded through an application that may need them.
func membersInOrder(ctx context.Context, e *env.Env, o *restoreOptions, found selection) ([]member, error) {
	from := found.from
	var saved, volumes, dumps []member
	for _, b := range membersOf(found.catalogue, from) {
		if from.Members != nil && (b.State == backup.Incomplete || b.Blueprint == v1alpha1.BlueprintVolumes && len(pvcsIn(b)) == 0) {
			e.Infof("Warning: the backup %s of %s is left out: %s.", b.ID, b.Source,
				cmp.Or(b.Problem, "it holds only a command's output, which --to pvc/NAME gets out"))
			continue
		}
		record, err := repo.RecordOf(ctx, e, found.repository, b)
		if err != nil {
			return nil, err
		}
		each := member{from: b, record: record}
		switch b.Blueprint {
		case blueprint.Objects:
			saved = append(saved, each)
		case v1alpha1.BlueprintVolumes:
			if from.Members != nil && backup.DumpIn(b.Parts) != nil && o.call.Options["load"] == "" {
				// Its server can run only once the objects and all volumes are back.
				dumps = append(dumps, member{from: b, record: record, options: map[string]string{"load": string(volume.LoadOnly)}})
				each.options = map[string]string{"load": string(volume.LoadNot)}
			}
			volumes = append(volumes, each)
		default:
			dumps = append(dumps, each)
		}
	}
	if len(saved) > 0 && !o.skipObjects {
		return withObjects(saved[0], volumes, dumps), nil
	}
	if len(volumes)+len(dumps) == 0 {
		return nil, errs.New(errs.NoMatch, "nothing of the backup %s can be restored in place; `belay backups` lists its members", from.ID)
	}
	return append(volumes, dumps...), nil
}

// pvcsIn returns the names of the PVCs that a backup holds.
func pvcsIn(b backup.Backup) []string {
	var pvcs []string
	for _, part := range b.Parts {
		if name := backup.PVCName(part.Name); name != "" && part.Kind != backup.Stream {
			pvcs = append(pvcs, name)
		}
	}
	return pvcs
}
