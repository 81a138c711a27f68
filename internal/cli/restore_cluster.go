package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// destination is where a restore in a cluster goes. Without an object, that is the source's own name.
type destination struct {
	namespace string
	object    *v1alpha1.ObjectReference
}

func (a *app) parseDestination(o *restoreOptions) (destination, error) {
	to := destination{namespace: o.toNamespace}
	if o.restore.To == "" {
		return to, nil
	}
	object, err := a.parseObject(o.restore.To)
	if err != nil {
		return to, err
	}
	o.restore.To = ""
	to.object = object
	if object.Kind == v1alpha1.KindNamespace {
		if to.namespace != "" && to.namespace != object.Name {
			return to, usagef("--to and --to-namespace name two namespaces; give one")
		}
		to = destination{namespace: object.Name}
	}
	return to, nil
}

// clusterSourceQuery parses --source in a cluster: [NAMESPACE:]KIND/NAME, or the path of a snapshot that another program wrote.
func (a *app) clusterSourceQuery(given string) backup.Query {
	host, source, found := strings.Cut(given, ":")
	if !found || strings.Contains(host, "/") {
		host, source = "", given
	}
	if ref, valid := v1alpha1.ParseReference(source); valid {
		source = ref.String()
		if (ref.Kind == v1alpha1.KindNamespace || ref.Kind == v1alpha1.KindObjects) && host == "" {
			host = ref.Name
			a.setDefaultNamespace(host)
		}
	}
	return backup.Query{Host: cmp.Or(host, a.namespace), Source: source}
}

// member is one of the backups that a restore reads. The restore of a namespace has several.
type member struct {
	from   backup.Backup
	record backup.Record
	// options say which stage of the sequence this member is.
	options map[string]string
}

func (a *app) restoreInCluster(ctx context.Context, o *restoreOptions, work *submission, id string) error {
	to, err := a.parseDestination(o)
	if err != nil {
		return err
	}
	query := a.clusterSourceQuery(o.source)
	if o.source == "" && id != backup.Latest {
		query = backup.Query{}
	}
	repository, err := a.chooseRepository(ctx, o.repository, false)
	if err != nil {
		return err
	}
	repository.serviceAccount = o.call.pod.serviceAccount
	if err := a.readDirectly(ctx, repository); err != nil {
		return err
	}
	if repository.direct != nil && query.Source == "" && id == backup.Latest {
		// The namespace is not enabled yet, so latest can only mean the backup of the whole namespace.
		query.Source = "namespace/" + a.namespace
	}
	catalogue, err := a.listBackups(ctx, repository, true)
	if err != nil {
		return err
	}
	from, err := a.chooseBackup(o, work, catalogue, query, id)
	if err != nil {
		return err
	}
	if err := checkChoices(o, from, query, to, a.givenServers(work, nil)); err != nil {
		return err
	}
	a.warnOfLiveCopy(catalogue, from, id)
	members, err := a.membersInOrder(ctx, o, repository, catalogue, from)
	if err != nil {
		return err
	}
	if repository.direct != nil && from.Members != nil {
		a.setDefaultNamespace(from.Host)
	}
	origin := a.namespace
	a.namespace = cmp.Or(to.namespace, origin)
	if from.Host != a.namespace {
		a.infof("The backup is from %s, and goes to the namespace %s.", from.Host, a.namespace)
	}
	plan, err := a.planMembers(ctx, o, work, members, query, to)
	if err != nil {
		return err
	}
	plan.Backup, plan.Files, plan.Bytes = from, from.Files, from.Bytes
	if o.dryRun {
		return a.printPlan(o, plan)
	}
	if err := a.confirmRestore(ctx, o, plan); err != nil {
		return err
	}
	for i := range work.set.Spec.Actions {
		work.set.Spec.Actions[i].Restore.Overwrite = o.restore.Overwrite
	}
	if from.Members != nil || bringsObjects(members) {
		if err := a.enableNamespace(ctx, o, members); err != nil {
			return err
		}
	}
	if a.namespace == origin || repository.direct != nil {
		return a.startRestore(ctx, o, repository, work, from)
	}
	return a.startInOtherNamespace(ctx, o, origin, repository.name, work, from)
}

// checkChoices refuses what would restore more than the user has asked for.
func checkChoices(o *restoreOptions, from backup.Backup, query backup.Query, to destination, fromEnv map[string]dbserver.Address) error {
	narrowing := slices.ContainsFunc([]string{"database", "host", "port", "pod"}, func(key string) bool { return o.call.options[key] != "" })
	switch {
	case from.Members != nil && (to.object != nil || o.call.blueprint != "" || narrowing || len(fromEnv) > 0 || len(o.restore.Include) > 0):
		return usagef("the backup %s is of a whole namespace; to choose a destination, a Blueprint, a server, a database or files, name one workload or claim of it with --source", from.ID)
	case strings.HasPrefix(query.Source, "pvc/") && to.object != nil && to.object.Kind != v1alpha1.KindClaim && len(pvcsIn(from)) > 1:
		return usagef("%s is one of %d claims in the backup %s; name the claim that receives it with --to pvc/NAME", query.Source, len(pvcsIn(from)), from.ID)
	}
	return nil
}

// warnOfLiveCopy points to a backup that a database is more likely to start from than from its live files.
func (a *app) warnOfLiveCopy(catalogue backup.Catalogue, from backup.Backup, id string) {
	if id != backup.Latest || !from.Live {
		return
	}
	for _, b := range slices.Backward(catalogue.Backups) {
		if b.State == backup.Good && b.Source == from.Source && b.Host == from.Host && b.Blueprint != from.Blueprint {
			a.infof("Warning: latest is a live copy of files. There is also %s, made with the Blueprint %s; --blueprint %[2]s takes that.", describeBackup(b), b.Blueprint)
			return
		}
	}
}

// membersInOrder returns the backups to restore. Volumes come first, since a database is loaded through an application that may need them.
func (a *app) membersInOrder(ctx context.Context, o *restoreOptions, repository *chosenRepository, catalogue backup.Catalogue, from backup.Backup) ([]member, error) {
	var saved, volumes, dumps []member
	for _, b := range membersOf(catalogue, from) {
		if from.Members != nil && (b.State == backup.Incomplete || b.Blueprint == v1alpha1.BlueprintVolumes && len(pvcsIn(b)) == 0) {
			a.infof("Warning: the backup %s of %s is left out: %s.", b.ID, b.Source, cmp.Or(b.Problem, "it holds only a command's output, which --to pvc/NAME gets out"))
			continue
		}
		record, err := a.recordOf(ctx, repository, b)
		if err != nil {
			return nil, err
		}
		each := member{from: b, record: record}
		switch b.Blueprint {
		case blueprint.Objects:
			saved = append(saved, each)
		case v1alpha1.BlueprintVolumes:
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
		if name := backup.ClaimName(part.Name); name != "" && part.Kind != backup.Stream {
			pvcs = append(pvcs, name)
		}
	}
	return pvcs
}
