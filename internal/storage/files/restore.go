package files

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Restore writes a backup's files. Nothing at the destination changes until all
// the data has been read: either into a staging directory beside it, or once just to check it.
func (m Mover) Restore(ctx context.Context, from backup.Backup, to Destination) error {
	placements, err := m.Plan(ctx, from, to)
	if err != nil {
		return err
	}
	crowded, err := Crowded(placements, to)
	if err != nil {
		return err
	}
	if crowded != "" && !to.Overwrite {
		return NotEmpty(crowded)
	}
	job := &restoration{Mover: m, to: to, visit: func(string, bool) {}}
	defer job.discardStagingDirs()
	if err = job.divide(ctx, placements); err == nil {
		err = job.read(ctx)
	}
	if err != nil {
		if crowded != "" {
			return fmt.Errorf("%s is unchanged: %w", crowded, err)
		}
		return err
	}
	if err := ctx.Err(); err != nil {
		return context.Cause(ctx)
	}
	if crowded != "" || len(job.direct) > 0 {
		if err := m.BeforeOverwrite(); err != nil {
			return err
		}
	}
	return job.write(ctx)
}

type restoration struct {
	Mover
	to Destination

	// direct parts are written by restic in place. A whole directory restored over
	// a live one goes this way, as staging it would need room for a second copy.
	direct      []Placement
	staged      []Placement
	stagingDirs []*stagingDir
	survey      Survey
	// visit is told each path that a restore of chosen files would write.
	visit func(target string, dir bool)

	// size is the bytes to restore, work is that plus the bytes to check, and done counts toward work.
	size, work, done int64
}

func (r *restoration) divide(ctx context.Context, placements []Placement) error {
	partial := len(r.to.Includes) > 0
	for _, placement := range placements {
		switch part := placement.Part; {
		case part.Kind == backup.Directory && !partial && (placement.Occupied || r.to.SkipVerify):
			r.direct = append(r.direct, placement)
		case part.Kind == backup.Directory || newSelection(r.to.Includes).takes(part, ownName(part)):
			r.staged = append(r.staged, placement)
		default:
			continue
		}
		r.size += placement.Part.Bytes
	}
	// Directories go first, since streams may land inside them.
	slices.SortStableFunc(r.staged, func(a, b Placement) int { return len(a.Path) - len(b.Path) })
	if partial || len(r.direct) > 0 {
		var err error
		// A rescue takes what it can, even past a directory that cannot be listed.
		r.survey, err = r.Mover.survey(ctx, placements, r.to, r.visit)
		if rescue := !partial && r.to.SkipVerify && errs.Is(err, errs.Damaged); err != nil && !rescue {
			return err
		}
		r.size = r.survey.Bytes
	}
	checked, _ := backup.Total(r.toCheck())
	r.work = r.size + checked
	return nil
}

func (r *restoration) toCheck() []backup.Part {
	var parts []backup.Part
	for _, placement := range r.direct {
		if !r.to.SkipVerify {
			parts = append(parts, placement.Part, placement.Copies)
		}
	}
	return slices.DeleteFunc(parts, func(part backup.Part) bool { return part.Snapshot == "" })
}

func (r *restoration) read(ctx context.Context) error {
	if parts := r.toCheck(); len(parts) > 0 {
		fmt.Fprintln(r.Log, "reading the backup back before anything is overwritten")
		if err := r.measure(func(report func(progress.Sample)) error { return backup.Verify(ctx, r.Client, parts, report) }); err != nil {
			return err
		}
	}
	// The streams in one directory of a bundle all come with one run of restic, into the staging directory of the first.
	fetched := map[[2]string]*stagingDir{}
	for _, placement := range r.staged {
		stage, err := newStagingDir(placement)
		if err != nil {
			return err
		}
		r.stagingDirs = append(r.stagingDirs, stage)
		part := placement.Part
		directory := [2]string{part.Snapshot, path.Dir(part.Path)}
		if first := fetched[directory]; first != nil {
			if err := stage.takeFrom(first); err != nil {
				return err
			}
			continue
		}
		fetched[directory] = stage
		// Restoring the parent brings the top directory's own mode, owner and time along.
		request := restic.Restore{Snapshot: part.Snapshot, Dir: path.Dir(part.Path), Target: stage.content()}
		if part.Kind == backup.Directory {
			for _, pattern := range r.to.Includes {
				request.Includes = append(request.Includes, anchor(pattern, part, path.Join("/", path.Base(part.Path)))...)
			}
		}
		if part.Kind == backup.Stream {
			request.Includes = r.streamsBeside(part)
		}
		if err := r.restore(ctx, part, request); err != nil {
			return err
		}
		copies := newSelection(r.to.Includes).copiesOf(placement)
		if err := r.placeCopies(ctx, placement.Copies, copies, filepath.Join(stage.content(), path.Base(part.Path))); err != nil {
			return err
		}
	}
	return r.checkSelection()
}

// streamsBeside returns the patterns for the wanted streams that share a stream's directory and snapshot.
func (r *restoration) streamsBeside(part backup.Part) (patterns []string) {
	for _, placement := range r.staged {
		if other := placement.Part; other.Snapshot == part.Snapshot && path.Dir(other.Path) == path.Dir(part.Path) {
			patterns = append(patterns, globEscaper.Replace("/"+path.Base(other.Path)))
		}
	}
	return patterns
}

// checkSelection makes sure that restic read the patterns as the survey did, since it succeeds on any part of them.
func (r *restoration) checkSelection() error {
	if len(r.to.Includes) == 0 {
		return nil
	}
	var staged int64
	for _, stage := range r.stagingDirs {
		staged += stage.files()
	}
	if staged != r.survey.Files {
		return errs.New(errs.NoMatch, "the patterns match %d files, but restic took %d, so nothing was restored; name the paths more plainly",
			r.survey.Files, staged)
	}
	return nil
}

func (r *restoration) write(ctx context.Context) error {
	if err := dropSQLiteLogs(r.loggedDatabases()); err != nil {
		return err
	}
	for _, placement := range r.direct {
		part := placement.Part
		request := restic.Restore{Snapshot: part.Snapshot, Dir: part.Path, Target: placement.Path, Delete: r.to.Delete}
		request.Keep = append(escapeAll("", reservedIn(placement.Path)), stagingPattern)
		if request.Delete {
			if err := r.clearIfEmpty(ctx, request); err != nil {
				return err
			}
		}
		if err := r.restore(ctx, part, request); err != nil {
			return err
		}
		if err := r.placeCopies(ctx, placement.Copies, placement.Copies.Copies, placement.Path); err != nil {
			return err
		}
		if r.to.To == "" || !placement.Occupied {
			if err := r.restoreTop(ctx, part, placement.Path); err != nil {
				return err
			}
		}
		fmt.Fprintf(r.Log, "restored %s into %s\n", part.Name, placement.Path)
	}
	for _, stage := range r.stagingDirs {
		filled, err := stage.commit(r.to, r.Log)
		if err == nil && filled {
			err = r.restoreTop(ctx, stage.Part, stage.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loggedDatabases lists the SQLite databases at the destination that are about to be replaced, and that have a log.
func (r *restoration) loggedDatabases() []string {
	var replaced []string
	for _, placement := range r.staged {
		if placement.Part.Kind == backup.File {
			replaced = append(replaced, placement.Path)
		}
		for _, each := range newSelection(r.to.Includes).copiesOf(placement) {
			replaced = append(replaced, filepath.Join(placement.Path, each.Path))
		}
	}
	return append(slices.DeleteFunc(replaced, func(file string) bool { return !r.to.Overwrite || !hasSQLiteLog(file) }), r.survey.logged...)
}

func (r *restoration) restore(ctx context.Context, part backup.Part, request restic.Restore) error {
	return r.measure(func(report func(progress.Sample)) error {
		request.Report = report
		request.Sparse = r.to.Sparse || !part.Dense
		return r.Client.Restore(ctx, request)
	})
}

// measure runs one step over the data, and reports its progress as a share of the whole work.
func (r *restoration) measure(step func(report func(progress.Sample)) error) error {
	var moved int64
	err := step(func(sample progress.Sample) {
		moved = sample.ProcessedBytes
		if r.work == 0 {
			r.Report(sample) // an old external snapshot does not state its size
			return
		}
		read, checked := r.done+moved, r.work-r.size
		r.Report(progress.Sample{
			Fraction:  progress.OfBytes(read, r.work).Fraction,
			ReadBytes: read, ProcessedBytes: min(max(read-checked, 0), r.size), TotalBytes: r.size,
		})
	})
	r.done += moved
	return err
}

func (r *restoration) discardStagingDirs() {
	for _, stage := range slices.Backward(r.stagingDirs) {
		if err := stage.discard(); err != nil {
			fmt.Fprintf(r.Log, "could not remove the stage: %v\n", err)
		}
	}
}
