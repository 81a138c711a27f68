// Package files backs up and restores files and directories.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Mover is what moving files needs from the worker.
type Mover struct {
	Client *restic.Client
	Log    io.Writer
	Report func(progress.Sample)
	// BeforeOverwrite is called before live data is first changed, and may forbid it.
	BeforeOverwrite func() error
	// Own are Belay's directories. A backup leaves them out, and a restore never deletes them.
	Own []string
}

// Source is a file or directory to back up.
type Source struct {
	Path     string   `json:"path"`
	Excludes []string `json:"excludes,omitempty"`
	// PVC is set if Path is where a PVC is mounted, and Live if a running pod uses that.
	PVC  *backup.PVCShape `json:"claim,omitempty"`
	Live bool             `json:"live,omitempty"`
	// Cloned means that Path is a clone that was made from a snapshot of the PVC.
	Cloned bool `json:"cloned,omitempty"`
	// AcceptLive lets a copy count as good although a database in it was written to, or moved files are missing from it.
	AcceptLive bool `json:"acceptLive,omitempty"`
}

// Inspect describes the part that a backup of path would be. It follows a link at
// path itself, since restic would store the link and none of the data.
func Inspect(path string) (backup.Part, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return backup.Part{}, errs.New(errs.SourceMissing, "the source %s does not exist; check the path, and that its disk is mounted", path)
	}
	if err != nil {
		return backup.Part{}, errs.New(errs.SourceMissing, "cannot look at the source (%v); check the path and its permissions", err)
	}
	part := backup.Part{Kind: backup.Directory, Name: path}
	if info.Mode().IsRegular() {
		part.Kind = backup.File
	} else if !info.IsDir() {
		return part, errs.New(errs.Invalid,
			"the source %s is neither a file nor a directory; back up what a device or pipe yields with `kando backup-stream`",
			path)
	}
	part.Path, err = filepath.EvalSymlinks(path)
	return part, err
}

// Backup copies the source, and returns the part with the warnings about it.
func (m Mover) Backup(ctx context.Context, run backup.Run, source Source) (backup.Part, []string, error) {
	part, excludes, err := m.prepare(source)
	if err != nil {
		return part, nil, err
	}
	made, err := m.copyUntilQuiet(ctx, run, part, excludes, source.AcceptLive)
	if err != nil && source.PVC != nil {
		return part, nil, explainUnreadable(part.Path, err)
	}
	if err != nil {
		return part, nil, err
	}
	// restic skips whatever vanishes while it runs, even the whole source.
	if _, err := Inspect(part.Path); err != nil {
		return part, nil, err
	}
	if err := checkStillMounted(part); err != nil {
		return part, nil, err
	}
	part = made.part
	switch {
	case len(made.changes)+len(made.lost) > 0:
		part.Consistency = backup.ConsistencyPerFile
	case source.Cloned:
		part.Consistency = backup.ConsistencySnapshot
	default:
		part.Consistency = backup.ConsistencyQuiet
	}
	fmt.Fprintf(m.Log, "stored %s as snapshot %.8s (files: %d, bytes: %d)\n", part.Name, part.Snapshot, part.Files, part.Bytes)
	warnings, err := made.judge(source.AcceptLive)
	return part, warnings, err
}

// prepare checks a source, and returns its part with the patterns that restic is to leave out.
func (m Mover) prepare(source Source) (part backup.Part, excludes []string, err error) {
	if part, err = Inspect(source.Path); err != nil {
		return part, nil, err
	}
	if err := CheckPatterns(source.Excludes); err != nil {
		return part, nil, err
	}
	if repository, local := m.repositoryDir(); local && realpath.Within(repository, part.Path) {
		return part, nil, errs.New(errs.Invalid, "the source %s is the repository, or inside it; keep the two apart", source.Path)
	}
	part.PVC = source.PVC
	part.Live = source.Live
	if source.PVC != nil {
		excludes = anchor("/"+lostAndFound, part, part.Path)
	}
	if part.Kind == backup.Directory {
		for _, pattern := range source.Excludes {
			excludes = append(excludes, anchor(pattern, part, part.Path)...)
		}
		excludes = append(excludes, anchor(stagingPattern, part, part.Path)...)
		for _, own := range m.ownBelow(part.Path) {
			fmt.Fprintf(m.Log, "leaving out %s, which is Belay's own\n", own)
			excludes = append(excludes, globEscaper.Replace(own))
		}
	}
	if source.PVC == nil {
		part.Mounts, err = mountsIn(part.Path, compileExcludes(excludes))
	}
	return part, excludes, err
}

func (m Mover) repositoryDir() (path string, local bool) {
	location, err := restic.ParseLocation(m.Client.Repository.URL, "/")
	return location.Canonical(), err == nil && location.Backend == restic.Local
}

// ownBelow lists Belay's directories, the repository included, that lie strictly inside root.
func (m Mover) ownBelow(root string) []string {
	var below []string
	repository, _ := m.repositoryDir()
	for _, own := range append([]string{repository}, m.Own...) {
		if resolved, err := filepath.EvalSymlinks(own); err == nil && resolved != root && realpath.Within(root, resolved) {
			below = append(below, resolved)
		}
	}
	return below
}
