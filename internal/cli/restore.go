package cli

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

// restoreFlags are the flags that say what a restore writes, and where.
type restoreFlags struct{ v1alpha1.Restore }

// bind adds the flags to a command.
func (r *restoreFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.To, "to", "", "the `DESTINATION`: pvc/NAME, a workload or namespace/NAME, or with --local a folder (default: the source)")
	flags.StringArrayVar(&r.Include, "include", nil, "restore only what matches `PATTERN`; a leading / is the top of the source (repeatable)")
	flags.BoolVar(&r.Overwrite, "overwrite", false, "write over what is there, without asking")
	flags.BoolVar(&r.Delete, "delete", false, "also remove files that are not in the backup, excluded ones too")
	flags.BoolVar(&r.Sparse, "sparse", false, "write runs of zeros as holes, as disk images need")
	flags.BoolVar(&r.SkipVerify, "skip-verify", false, "write without reading the backup back first")
	flags.BoolVar(&r.AllowIncomplete, "allow-incomplete", false, "accept an incomplete backup that is named by its id")
	cmd.MarkFlagsMutuallyExclusive("include", "delete")
	cobra.CheckErr(cmd.MarkFlagDirname("to"))
}

// complete validates the patterns and, standalone, makes the destination absolute.
func (r *restoreFlags) complete(a *app) (err error) {
	if err := files.CheckPatterns(r.Include); err != nil {
		return asUsageError(err)
	}
	if err = a.resolveMode(); err == nil && r.To != "" && !a.inCluster() {
		r.To, err = absolutePath(r.To)
	}
	return err
}

type restoreOptions struct {
	repository, source, toNamespace string
	before                          timeFlag
	dryRun, skipObjects             bool
	restore                         restoreFlags
	call                            callFlags
	start                           startFlags
}

// bindSelection binds the flags that choose a backup.
func (o *restoreOptions) bindSelection(a *app, cmd *cobra.Command) {
	a.bindRepository(cmd, &o.repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringVar(&o.source, "source", "", "the `SOURCE` that was backed up: [NAMESPACE:]KIND/NAME, or [HOST:]PATH")
	cmd.Flags().Var(&o.before, "before", "take the latest from before a date, a time, or a duration ago")
}

func (a *app) newRestoreCommand() *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore ID|latest --repository NAME|URL",
		Short: "Restore a backup, or a part of it",
		Long: `Restore a backup, named by its id, a prefix of that, or its ActionSet. latest is the
newest good backup of one source. Of several database servers, it means the one that
you restore into. A database goes back to the server that it came from, unless you name
another host or port with --option or --env.

With --to, a claim or a folder receives the backup's files and streams. Without it, files go
back to where they came from, and a Blueprint's backup goes to that Blueprint's restore
action. Workloads that use a claim are stopped while it is made to match the backup.

The backup of a namespace also brings back the objects that are missing, and creates and
enables the namespace itself if need be.

Nothing that holds data is overwritten without a confirmation or --overwrite, nor before
all of the backup has been read back.`,
		Example: `  belay restore latest --source statefulset/pg -n shop --repository main
  belay restore latest --source namespace/shop --repository s3:https://s3.example.com/backups
  belay restore latest --source pvc/uploads -n shop --repository main --to pvc/copy --to-namespace staging
  belay --local restore latest --source ~/photos --repository /mnt/backup --to ./out
  belay --local restore 3f9c21 --repository main --include /2024/march --to ./march
  belay --local restore latest --source ~/photos --repository main --before 2d --overwrite`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.FixedCompletions([]string{backup.Latest}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(refuseEmpty(cmd, "repository", "source", "to", "to-namespace", "blueprint"), o.restore.complete(a)); err != nil {
				return err
			}
			return a.runRestore(cmd.Context(), &o, args[0])
		},
	}
	o.bindSelection(a, cmd)
	cmd.Flags().StringVar(&o.toNamespace, "to-namespace", "", "restore into, and run in, another `NAMESPACE`")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would be restored, and where")
	cmd.Flags().BoolVar(&o.skipObjects, "skip-objects", false, "of a namespace, restore only the data")
	o.restore.bind(cmd)
	o.call.bind(a, cmd, " (default: the backup's own, unless --to takes its plain data)")
	o.start.bind(cmd)
	return cmd
}

func (a *app) runRestore(ctx context.Context, o *restoreOptions, id string) error {
	work, err := a.newSubmission(&o.call)
	switch {
	case err != nil:
		return err
	case a.inCluster():
		return a.restoreInCluster(ctx, o, work, id)
	case o.toNamespace != "":
		return usagef("--to-namespace is for a cluster; on this machine, give a folder with --to")
	}
	repository, catalogue, from, err := a.findBackup(ctx, o, work, id)
	if err != nil {
		return err
	}
	if from.Members != nil {
		return a.restoreMembers(ctx, o, work, repository, catalogue, from)
	}
	call := v1alpha1.Action{Name: "restore", Repository: pendingRepository, Backup: from.ID, Restore: &o.restore.Restore}
	if filepath.IsAbs(from.Source) && from.State != backup.External {
		call.Object = pathObject(from.Source)
	}
	plan := restorePlan{Backup: from, Files: from.Files, Bytes: from.Bytes}
	chosen, err := a.localBlueprint(ctx, o, repository, from, &call)
	switch {
	case err != nil:
	case chosen == nil:
		chosen, err = a.planFiles(ctx, o, repository, &plan, &call)
	case o.restore.To == "":
		plan.Overwrites = from.Source
	default:
		plan.Overwrites, err = files.Crowded(nil, files.Destination{To: o.restore.To})
	}
	if err != nil {
		return err
	}
	plan.Blueprint = chosen.name
	if err := a.addCall(ctx, work, &o.call, chosen, call); err != nil {
		return err
	}
	if server := a.lastServer(work, chosen); server != "" {
		plan.Servers = []string{server}
		plan.Overwrites = a.serverToOverwrite(o, server)
	}
	if o.dryRun {
		return a.printPlan(o, plan)
	}
	if err := a.confirmRestore(ctx, o, plan); err != nil {
		return err
	}
	return a.startRestore(ctx, o, repository, work, from)
}

func (a *app) startRestore(ctx context.Context, o *restoreOptions, repository *chosenRepository, work *submission, from backup.Backup) error {
	err := a.startWithRepository(ctx, repository, &o.start, work)
	if err == nil && !o.start.detach {
		a.infof("The data is as of %s.", from.StartTime.Local().Format(time.DateTime))
	}
	return err
}

func (a *app) findBackup(ctx context.Context, o *restoreOptions, work *submission, id string) (repository *chosenRepository, catalogue backup.Catalogue, from backup.Backup, err error) {
	var query backup.Query
	if a.inCluster() && (o.source != "" || id == backup.Latest) {
		query = a.clusterSourceQuery(o.source)
	}
	if repository, err = a.chooseRepository(ctx, o.repository, false); err != nil {
		return nil, catalogue, from, err
	}
	repository.serviceAccount = o.call.pod.serviceAccount
	if catalogue, err = a.listBackups(ctx, repository, true); err != nil {
		return nil, catalogue, from, err
	}
	if !a.inCluster() {
		query = localSourceQuery(o.source, catalogue)
	}
	from, err = a.chooseBackup(o, work, catalogue, query, id)
	return repository, catalogue, from, err
}

// membersOf returns the backups that make up the backup of a namespace. Any other backup is its own only member.
func membersOf(catalogue backup.Catalogue, from backup.Backup) []backup.Backup {
	return slices.DeleteFunc(slices.Clone(catalogue.Backups), func(b backup.Backup) bool {
		return !slices.Contains(from.Members, b.ID) && (b.ID != from.ID || from.Members != nil)
	})
}

func (a *app) chooseBackup(o *restoreOptions, work *submission, catalogue backup.Catalogue, query backup.Query, id string) (backup.Backup, error) {
	if o.call.blueprint != blueprint.Files { // That Blueprint reads any backup.
		query.Blueprint = o.call.blueprint
	}
	query.ID = id
	query.Before = o.before.Time
	query.AllowIncomplete = o.restore.AllowIncomplete
	query.Options = o.call.options
	query.Servers = a.givenServers(work, o.call.options)
	chosen, err := catalogue.Select(query)
	if err == nil && id == backup.Latest && o.before.IsZero() && slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
		return b.State == backup.Incomplete && b.SameSource(chosen) && backup.Compare(b, chosen) > 0
	}) {
		a.infof("A newer backup is incomplete, so latest is %s.", describeBackup(chosen))
	}
	if err == nil && id == backup.Latest {
		a.warnOfOtherOptions(chosen, catalogue, o.call.options)
		a.warnOfOtherServer(chosen, catalogue)
	}
	switch {
	case err != nil:
	case chosen.Empty:
		a.infof("Warning: the backup %s holds no file. If its disk was not mounted then, choose an earlier one.", chosen.ID)
	case chosen.State == backup.External:
		a.infof("Warning: another program wrote the snapshot %s, so nothing vouches that it is whole.", chosen.ID)
	case chosen.Live && chosen.State != backup.Incomplete:
		a.infof("The backup %s was copied while a pod was using the files, so they may not be from one moment.", chosen.ID)
	case chosen.State == backup.Incomplete:
		a.infof("Warning: the backup %s is incomplete: %s.", chosen.ID, chosen.Problem)
	}
	a.printWarnings(chosen)
	return chosen, err
}

// warnOfOtherOptions says which options latest stands for, where the user may have meant others.
func (a *app) warnOfOtherOptions(chosen backup.Backup, catalogue backup.Catalogue, given pairsFlag) {
	for _, key := range slices.Sorted(maps.Keys(chosen.Options)) {
		value, named := given[key]
		varies := slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
			return b.Record != "" && b.SameSource(chosen) && b.Options[key] != chosen.Options[key]
		})
		if key != "exclude" && chosen.Identifies(key) && (named && value != chosen.Options[key] || !named && varies) {
			a.infof("Warning: latest is the backup made with %s=%s; `belay backups` lists the others.", key, chosen.Options[key])
		}
	}
}
