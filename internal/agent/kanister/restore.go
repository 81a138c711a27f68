package kanister

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// verifyShare is how much of a restore's progress reading back stands for.
const verifyShare = 0.4

// restoreDir is a directory of a snapshot, and the directory on a volume that receives it.
type restoreDir struct {
	from, to string
	// root is the directory's own node, if the snapshot has it.
	root  *restic.Node
	nodes int
	bytes int64
}

// restoreDirs cuts a restore down to the volumes, since anything else would be lost with the pod.
func restoreDirs(data protocol.Data) []*restoreDir {
	var all []*restoreDir
	for _, volume := range data.Volumes {
		switch {
		case realpath.Within(volume, data.Target):
			return []*restoreDir{{from: data.Path, to: data.Target}}
		case slices.ContainsFunc(data.Volumes, func(other string) bool {
			return other != volume && realpath.Within(other, volume) && realpath.Within(data.Target, other)
		}):
		case realpath.Within(data.Target, volume):
			all = append(all, &restoreDir{from: path.Join(data.Path, strings.TrimPrefix(volume, data.Target)), to: volume})
		}
	}
	if len(all) == 0 {
		return []*restoreDir{{from: data.Path, to: data.Target}} // podOverride may have a volume there; all else is read-only
	}
	return all
}

// survey finds what each restoreDir receives, and names a file that none of them does.
func survey(ctx context.Context, client *restic.Client, snapshot string, data protocol.Data) (all []*restoreDir, total int64, stray string, err error) {
	all = restoreDirs(data)
	err = client.Walk(ctx, snapshot, func(node restic.Node) {
		total += node.Size
		i := slices.IndexFunc(all, func(l *restoreDir) bool { return realpath.Within(l.from, node.Path) })
		switch {
		case i >= 0:
			all[i].nodes++
			all[i].bytes += node.Size
			if node.Path == all[i].from {
				all[i].root = &node
			}
		case node.Type != "dir" && realpath.Within(data.Path, node.Path):
			stray = node.Path
		}
	})
	return slices.DeleteFunc(all, func(l *restoreDir) bool { return l.nodes == 0 }), total, stray, err
}

func (w repositoryTask) verifyData(ctx context.Context) error {
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	_, total, _, err := survey(ctx, w.Client, snapshot.ID, protocol.Data{Path: "/", Target: "/"})
	if err != nil {
		return err
	}
	return backup.Verify(ctx, w.Client, []backup.Part{{Snapshot: snapshot.ID, Kind: backup.Directory, Bytes: total}}, w.report)
}

func (w repositoryTask) restoreData(ctx context.Context) error {
	data := w.Data
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	wanted, total, stray, err := survey(ctx, w.Client, snapshot.ID, data)
	switch {
	case err != nil:
		return err
	case len(wanted) == 0:
		return errs.New(errs.NoMatch, "nothing of the snapshot %.8s, which holds %s, would land on a volume (%s), so nothing was written; "+
			"check volumes, restorePath and backupPath",
			snapshot.ID, strings.Join(snapshot.Paths, ", "), strings.Join(data.Volumes, ", "))
	case stray != "":
		w.outputs["stray"] = stray
	}
	var before float64
	if !data.Verified {
		before = verifyShare
		err := backup.Verify(ctx, w.Client, []backup.Part{{Snapshot: snapshot.ID, Kind: backup.Directory, Bytes: total}}, func(sample progress.Sample) {
			sample.Fraction *= verifyShare
			w.report(sample)
		})
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
	}
	return w.writeDirs(ctx, snapshot.ID, wanted, before)
}

func (w repositoryTask) writeDirs(ctx context.Context, snapshot string, wanted []*restoreDir, before float64) error {
	var done, total int64
	for _, l := range wanted {
		total += l.bytes
	}
	for _, l := range wanted {
		err := w.Client.Restore(ctx, restic.Restore{Snapshot: snapshot, Dir: l.from, Target: l.to, Report: func(own progress.Sample) {
			sample := progress.OfBytes(done+own.ProcessedBytes, total)
			sample.Fraction = before + (1-before)*sample.Fraction
			w.report(sample)
		}})
		if err != nil {
			return fmt.Errorf("%s may be half written: %w", l.to, err)
		}
		done += l.bytes
		if l.root != nil {
			// restic leaves its target as it is. Only root can do this, and any other user has a volume that suits it.
			_ = os.Chown(l.to, int(l.root.UID), int(l.root.GID))
			_ = os.Chmod(l.to, l.root.Mode&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky))
		}
	}
	return nil
}
