package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// StopCure is the advice where files cannot go into a volume that is in use.
const StopCure = "have the workload stopped for the restore with --option live=false --overwrite, or restore to a new PVC with --to pvc/NAME"

// restoreChosen adds the files that the include patterns choose to a volume, and leaves all else as it is.
// They are written to a staging directory first, and each then takes its place by one rename.
func (m Mover) restoreChosen(ctx context.Context, placements []Placement, to Destination) error {
	found := &findings{to: to, databases: recognizer{root: to.To, layouts: map[string]*layout{}}}
	job := &restoration{Mover: m, to: to, visit: found.inspect}
	defer job.discardStagingDirs()
	if err := job.divide(ctx, placements); err != nil {
		return err
	}
	if err := found.refusal(); err != nil || to.CheckOnly {
		return err
	}
	if err := job.read(ctx); err != nil {
		return err
	}
	for _, stage := range job.stagingDirs {
		if err := stage.sync(); err != nil {
			return explainWrite(err)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if found.existing > 0 {
		if err := m.BeforeOverwrite(); err != nil {
			return err
		}
	}
	return job.write(ctx)
}

// findings are what a volume has in the places of the chosen files.
type findings struct {
	to        Destination
	databases recognizer

	// existing counts the files that would be replaced, of which first is one.
	existing int
	first    string
	// engine is that of a database which may be running, and inDatabase is a chosen file of it.
	engine, inDatabase string
}

func (f *findings) inspect(target string, dir bool) {
	info, err := os.Lstat(target)
	if err == nil && dir && info.IsDir() {
		return // it stays as it is
	}
	if err == nil {
		f.existing++
		f.first = cmp.Or(f.first, target)
	}
	if f.to.Live && f.engine == "" {
		f.engine, f.inDatabase = f.engineOf(target, dir), target
	}
}

// engineOf names the database to which a path belongs, if any. Logs belong to none.
func (f *findings) engineOf(target string, dir bool) string {
	db, belongs := f.databases.byDirectory(entry{path: target, dir: dir})
	if !belongs && filepath.Base(target) == "postmaster.pid" {
		belongs = db.engine != "" // a backup can do without it, but a server stops if it changes
	}
	if !belongs && !dir {
		db, belongs = byFile(strings.TrimSuffix(target, "-shm"))
	}
	if !belongs {
		return ""
	}
	return db.engine
}

func (f *findings) refusal() error {
	pvc := filepath.Base(f.to.To)
	switch {
	case f.engine != "":
		return errs.New(errs.InUse, "%s belongs to a %s database in the PVC %s, which is in use, so nothing was written; %s",
			strings.TrimPrefix(f.inDatabase, f.to.To), f.engine, pvc, StopCure)
	case f.existing > 0 && !f.to.Overwrite:
		return errs.New(errs.NotEmpty, "the PVC %s has %d of the chosen files already, such as %s, so nothing was written; "+
			"replace them with --overwrite, or choose fewer with --include", pvc, f.existing, strings.TrimPrefix(f.first, f.to.To))
	}
	return nil
}

// sync writes the staged files to the disk, so that a power cut after a rename leaves no empty file in place of the old one.
func (s *stagingDir) sync() error {
	return filepath.WalkDir(s.content(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // The patterns may match nothing here, and a mode may keep the worker out.
		}
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrPermission) {
			return nil
		}
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}
