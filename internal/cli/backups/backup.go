// Package backups has the commands that make, list and maintain backups: backup, backups, retention, forget, prune and check.
// It also has the hidden command objects, which saves and restores the objects of a namespace in a worker.
package backups

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
)

type backupOptions struct {
	repository              string
	excludes                []string
	purpose                 string
	readBack, ignoreMissing bool
	call                    submit.CallFlags
	start                   submit.StartFlags
}

// NewBackupCommand returns `belay backup`.
func NewBackupCommand(e *env.Env) *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:   "backup TARGET... --repository NAME|URL",
		Short: "Back up workloads, PVCs, namespaces, files or directories",
		Long: `Back up each TARGET as a backup of its own. In a cluster that is an object, such as
statefulset/NAME, pvc/NAME or namespace/NAME; with --local, a file or directory. A repository
is created if the location is empty and Belay has never seen one there.

With a URL, the password comes from RESTIC_PASSWORD, RESTIC_PASSWORD_FILE or a prompt,
and backend keys from restic's usual variables.

If a file cannot be read, or a database's files change while they are copied,
the backup is incomplete and the exit status is 3.`,
		Example: `  belay backup statefulset/pg -n shop --repository main --blueprint postgres
  belay backup namespace/shop --repository main
  belay --local backup ~/photos --repository /mnt/backup
  belay --local backup ~/src --repository s3:https://s3.example.com/backups --exclude node_modules --exclude '*.o'
  belay --local backup /srv/shop --repository main --blueprint shop.yaml --timeout 2h`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && o.call.Blueprint == "" {
				return cmdline.Usagef("name what to back up: an object such as statefulset/NAME, or a file or directory")
			}
			if err := cmdline.RefuseEmpty(cmd, "repository", "blueprint"); err != nil {
				return err
			}
			if o.purpose != backup.PurposeManual && o.purpose != backup.PurposePreUpgrade {
				return cmdline.Usagef("--purpose is %q; give manual or pre-upgrade", o.purpose)
			}
			return runBackup(cmd.Context(), e, &o, args)
		},
	}
	repo.BindFlag(e, cmd, &o.repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringArrayVar(&o.excludes, "exclude", nil, "leave out what matches `PATTERN`; a leading / is the top of the directory or PVC (repeatable)")
	cmd.Flags().StringVar(&o.purpose, "purpose", backup.PurposeManual,
		"manual, or pre-upgrade for one that ages out with a Schedule's backups of the same target")
	cmd.Flags().BoolVar(&o.readBack, "read-back", false, "read all of the backup back before calling it good")
	cmd.Flags().BoolVar(&o.ignoreMissing, "ignore-not-found", false, "pass over an object that does not exist, as before a first install")
	o.call.Bind(e, cmd, " (default: the target's annotation, or volumes, or for a path files)")
	o.start.Bind(cmd)
	return cmd
}

func runBackup(ctx context.Context, e *env.Env, o *backupOptions, paths []string) error {
	if err := files.CheckPatterns(o.excludes); err != nil {
		return cmdline.AsUsageError(err)
	}
	o.call.Exclude(o.excludes...)
	objects, err := submit.ParseTargets(ctx, e, paths)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(object *v1alpha1.ObjectReference) bool {
		missing := o.ignoreMissing && errs.Is(submit.CheckExists(ctx, e, object), errs.NotFound)
		if missing {
			e.Infof("There is no %s, so there is nothing of it to back up.", object)
		}
		return missing
	})
	if len(objects) == 0 {
		return nil
	}
	// A typo in a path should not leave a new repository behind.
	calls := make([]v1alpha1.Action, len(objects))
	for i, object := range objects {
		if calls[i], err = o.callFor(ctx, e, object); err != nil {
			return err
		}
	}
	work, err := submit.NewSubmission(e, &o.call)
	if err != nil {
		return err
	}
	repository, err := repo.Choose(ctx, e, o.repository, true)
	if err != nil {
		return err
	}
	repository.OpenAhead(ctx, e)
	for _, call := range calls {
		chosen, err := manifest.ChooseBlueprint(ctx, e, call.Blueprint)
		if err != nil {
			return err
		}
		if action, found := chosen.Actions["backup"]; found && len(o.excludes) > 0 && !blueprint.Reads(&action, "Options", "exclude") {
			return errs.New(errs.Invalid, "the Blueprint %s never reads .Options.exclude, so it would ignore --exclude; leave that out", chosen.Name)
		}
		if err := submit.AddCall(ctx, e, work, &o.call, chosen, call); err != nil {
			return err
		}
	}
	return submit.StartWithRepository(ctx, e, repository, &o.start, work)
}

// callFor checks a target, and returns its backup. The Blueprint is the flag's, or else the annotation's, or else the default.
func (o *backupOptions) callFor(ctx context.Context, e *env.Env, object *v1alpha1.ObjectReference) (call v1alpha1.Action, err error) {
	call = v1alpha1.Action{
		Name: "backup", Object: object, Blueprint: o.call.Blueprint, Repository: submit.PendingRepository,
		Purpose: v1alpha1.Purpose(o.purpose), ReadBack: o.readBack,
	}
	switch {
	case call.Blueprint != "": // it may create its path itself
		err = submit.CheckExists(ctx, e, object)
	case e.InCluster():
		call.Blueprint, call.Options, err = submit.AnnotatedBlueprint(ctx, e, object)
	default:
		call.Blueprint = blueprint.Files
		_, err = files.Inspect(object.Name)
	}
	return call, err
}
