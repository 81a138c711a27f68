package kanister

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/programs"
	"belay.dev/belay/internal/storage/restic"
)

// withPaths adds $0 to a command. Kanister hands it to a shell, so it may be several paths, or a pattern.
// restic applies no exclude to a path that is named, so the script itself leaves out the directory that Belay has lent, with its keys.
const withPaths = `if [ -e "$0" ]; then exec "$@" "$0"; fi
for path in $0; do
  [ -e "$path" ] || { echo "Fatal: $path does not exist; check includePath" >&2; exit 1; }
  if [ -n "$BELAY_WORKER" ]; then case "$path/" in "$BELAY_WORKER"/*) continue ;; esac; fi
  set -- "$@" "$path"
done
exec "$@"`

const rootsVariable = "SSL_CERT_FILE"

func (w repositoryTask) backupData(ctx context.Context) error {
	backup := restic.Backup{Host: w.Host, Tags: []string{w.Tag}, Path: w.Data.Path, Report: w.report}
	if w.In != nil {
		end, err := w.runInContainer(ctx, &backup)
		if err != nil {
			return err
		}
		defer end()
	}
	summary, err := w.Client.Backup(ctx, backup)
	if err == nil {
		err = w.checkStored(ctx, summary)
	}
	if err != nil && summary.SnapshotID != "" {
		// The failure of another pod's backup ends the context.
		if unmarked := w.markIncomplete(context.WithoutCancel(ctx), summary.SnapshotID); unmarked != nil {
			return fmt.Errorf("%w; delete its snapshot %.8s, which could not be marked as incomplete (%w)", err, summary.SnapshotID, unmarked)
		}
	}
	if err != nil {
		return err
	}
	w.outputs["backupID"], w.outputs["backupTag"] = summary.SnapshotID[:8], w.Tag
	w.outputs["fileCount"] = strconv.FormatInt(summary.Files, 10)
	w.outputs["size"] = restic.FormatSize(summary.Bytes)
	w.outputs["phySize"] = restic.FormatSize(summary.AddedPacked)
	return nil
}

// checkStored fails unless the store has all that a new snapshot needs.
func (w repositoryTask) checkStored(ctx context.Context, summary restic.Summary) error {
	presence, err := w.Client.Present(ctx, []string{summary.SnapshotID}, summary.Bytes)
	if err = cmp.Or(err, presence.Err()); err != nil {
		return err
	}
	if !presence.Sound() {
		fmt.Fprintf(w.Log, "this snapshot has all that it needs, but older ones may not: %s\n", presence.Describe())
	}
	return nil
}

// runInContainer makes a backup run restic in the container that has the files: Belay's restic or, if that cannot be copied there, the
// container's own.
func (w repositoryTask) runInContainer(ctx context.Context, backup *restic.Backup) (end func(), err error) {
	server, err := podexec.InCluster()
	if err != nil {
		return nil, err
	}
	files := map[string]string{programs.Restic: w.Client.Binary, rootsVariable: protocol.ImageRoots}
	for _, name := range restic.FileVariables {
		if file := w.Client.Repository.Env[name]; file != "" {
			files[name] = file
		}
	}
	loan, refusal := server.Lend(ctx, *w.In, files, func([]protocol.Transfer) error { return nil })
	switch {
	case refusal == nil:
		end = loan.End
		backup.Excludes = []string{loan.Dir}
	case errs.Is(refusal, errs.ToolUnusable) && len(files) == 2:
		end = func() {}
		fmt.Fprintf(w.Log, "%v; trying its own restic\n", refusal)
	default:
		return nil, refusal
	}
	backup.Runner = func(cmd *exec.Cmd) error {
		command := commandIn(*w.In, cmd)
		if loan != nil {
			loan.Apply(&command)
			for name := range files {
				command.Env[name] = path.Join(loan.Dir, name)
			}
			delete(command.Env, programs.Restic)
			command.Env["TMPDIR"] = loan.Dir // for the packs on their way
		}
		err := server.Run(ctx, command)
		if podexec.NotFound(err) && loan == nil {
			return errs.New(errs.ToolUnusable, "%v, and it has no restic; give it an emptyDir, or use CopyVolumeData", refusal)
		}
		return err
	}
	return end, nil
}

// commandIn adapts a restic backup command to another container, without the settings that hold only in this pod. It drops the cache,
// which would fill the application's disk.
func commandIn(target protocol.ExecTarget, cmd *exec.Cmd) podexec.Command {
	args := slices.Clone(cmd.Args[1 : len(cmd.Args)-1])
	last := cmd.Args[len(cmd.Args)-1]
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--cache-dir=") || arg == "--cleanup-cache" })
	env := programs.ParseEnv(cmd.Env)
	for _, name := range []string{"PATH", "HOME", "TMPDIR", rootsVariable, protocol.Variable} {
		delete(env, name)
	}
	return podexec.Command{
		Target: target, Words: slices.Concat([]string{"sh", "-c", withPaths, last, programs.Restic, "--no-cache"}, args),
		Env: env, Stdout: cmd.Stdout, Stderr: cmd.Stderr, Secret: true,
	}
}
