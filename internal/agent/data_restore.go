package agent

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

// landing is a folder of a snapshot, and the folder on a volume that receives it.
type landing struct {
	from, to string
	// root is the folder's own node, if the snapshot has it.
	root  *restic.Node
	nodes int
	bytes int64
}

// landings cuts a restore down to the volumes, since anything else would go with the pod.
func landings(data protocol.Data) []*landing {
	var all []*landing
	for _, volume := range data.Volumes {
		switch {
		case realpath.Within(volume, data.Target):
			return []*landing{{from: data.Path, to: data.Target}}
		case slices.ContainsFunc(data.Volumes, func(other string) bool {
			return other != volume && realpath.Within(other, volume) && realpath.Within(data.Target, other)
		}):
		case realpath.Within(data.Target, volume):
			all = append(all, &landing{from: path.Join(data.Path, strings.TrimPrefix(volume, data.Target)), to: volume})
		}
	}
	if len(all) == 0 {
		return []*landing{{from: data.Path, to: data.Target}} // podOverride may have a volume there; all else is read-only
	}
	return all
}

// survey finds what each landing gets, and names a file that none does.
func survey(ctx context.Context, client *restic.Client, snapshot string, data protocol.Data) (all []*landing, total int64, stray string, err error) {
	all = landings(data)
	err = client.Walk(ctx, snapshot, func(node restic.Node) {
		total += node.Size
		i := slices.IndexFunc(all, func(l *landing) bool { return realpath.Within(l.from, node.Path) })
		switch {
		case i >= 0:
			if all[i].nodes, all[i].bytes = all[i].nodes+1, all[i].bytes+node.Size; node.Path == all[i].from {
				all[i].root = &node
			}
		case node.Type != "dir" && realpath.Within(data.Path, node.Path):
			stray = node.Path
		}
	})
	return slices.DeleteFunc(all, func(l *landing) bool { return l.nodes == 0 }), total, stray, err
}

func verifyData(ctx context.Context, w placeWork) error {
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	_, total, _, err := survey(ctx, w.Client, snapshot.ID, protocol.Data{Path: "/", Target: "/"})
	if err != nil {
		return err
	}
	return backup.Verify(ctx, w.Client, []backup.Part{{Snapshot: snapshot.ID, Kind: backup.Folder, Bytes: total}}, w.report)
}

func (a *agent) restoreData(ctx context.Context, w placeWork) error {
	data := a.job.Data
	snapshot, err := w.snapshot(ctx)
	if err != nil {
		return err
	}
	wanted, total, stray, err := survey(ctx, w.Client, snapshot.ID, data)
	switch {
	case err != nil:
		return err
	case len(wanted) == 0:
		return errs.New(errs.NoMatch, "nothing of the snapshot %.8s, which holds %s, would land on a volume (%s), so nothing was written; check volumes, restorePath and backupPath",
			snapshot.ID, strings.Join(snapshot.Paths, ", "), strings.Join(data.Volumes, ", "))
	case stray != "":
		w.outputs["stray"] = stray
	}
	var before float64
	if !data.Verified {
		before = verifyShare
		err := backup.Verify(ctx, w.Client, []backup.Part{{Snapshot: snapshot.ID, Kind: backup.Folder, Bytes: total}}, func(sample progress.Sample) {
			sample.Fraction *= verifyShare
			w.report(sample)
		})
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
	}
	return land(ctx, w, snapshot.ID, wanted, before)
}

func land(ctx context.Context, w placeWork, snapshot string, wanted []*landing, before float64) error {
	var done, total int64
	for _, l := range wanted {
		total += l.bytes
	}
	for _, l := range wanted {
		err := w.Client.Restore(ctx, restic.Restore{Snapshot: snapshot, Folder: l.from, Target: l.to, Report: func(own progress.Sample) {
			sample := progress.OfBytes(done+own.ProcessedBytes, total)
			sample.Fraction = before + (1-before)*sample.Fraction
			w.report(sample)
		}})
		if err != nil {
			return fmt.Errorf("%s may be half written: %w", l.to, err)
		}
		if done += l.bytes; l.root != nil {
			// restic leaves its target as it is. Only root can do this, and any other user has a volume that suits it.
			_ = os.Chown(l.to, int(l.root.UID), int(l.root.GID))
			_ = os.Chmod(l.to, l.root.Mode&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky))
		}
	}
	return nil
}
