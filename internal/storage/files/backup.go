// Package files backs up and restores files and directories.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
	// SQLite is nil in a program that neither backs up nor drills.
	SQLite SQLite
	// Scratch makes a directory that is gone when the job has ended.
	Scratch func() (string, error)
}

// Source is a file, a directory or a block device to back up.
type Source struct {
	Path string `json:"path"`
	// PVC is set if Path is where a worker has a PVC, and Live if a running pod uses that. Image is that of the pod's container.
	PVC   *backup.PVCShape `json:"claim,omitempty"`
	Live  bool             `json:"live,omitempty"`
	Image string           `json:"image,omitempty"`
	// Remote means that a pod on another node may write to the PVC, so that SQLite's locks do not reach it.
	Remote bool `json:"remote,omitempty"`
	// Cloned means that Path is a clone that was made from a snapshot of the PVC.
	Cloned bool `json:"cloned,omitempty"`
}

// Request names some sources that are copied together, as of one moment if that can be done.
type Request struct {
	Sources  []Source `json:"sources,omitempty"`
	Excludes []string `json:"excludes,omitempty"`
	// AcceptLive lets a copy count as good although a database in it was written to, or moved files are missing from it.
	AcceptLive bool `json:"acceptLive,omitempty"`
	// IgnoreInode takes a file for unchanged if its size and modification time are, for storage whose inode numbers change with each mount.
	IgnoreInode bool `json:"ignoreInode,omitempty"`
	// SelfContained means that no other copy is of the same moment, so a database needs its log and its tablespaces among these sources.
	SelfContained bool `json:"selfContained,omitempty"`
	// Dumpable names engines in order of preference. If the sources have a running server of one, nothing is copied.
	Dumpable []string `json:"dumpable,omitempty"`
	// Dumped is set if the server has been dumped, so that its data files are left out. It has no paths yet.
	Dumped *backup.Dump `json:"dumped,omitempty"`
	// RootRefused means that the worker was to run as root, and that the namespace does not allow that.
	RootRefused bool `json:"rootRefused,omitempty"`
	// Hold, if set, keeps the application from writing while it calls its argument.
	Hold func(during func() error) error `json:"-"`
}

// Stored is the result of a backup.
type Stored struct {
	Parts    []backup.Part
	Warnings []string
	// ToDump is the one of Request.Dumpable whose server was found.
	ToDump string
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

// Backup copies the sources.
func (m Mover) Backup(ctx context.Context, run backup.Run, request Request) (stored Stored, err error) {
	if first := request.Sources[0]; first.PVC != nil && first.PVC.Block {
		return m.backUpDevice(ctx, run, first, request.AcceptLive)
	}
	job := &liveBackup{Mover: m, run: run, Request: request}
	for _, source := range request.Sources {
		part, excludes, err := m.prepare(source, request.Excludes)
		if err != nil {
			return stored, err
		}
		job.copies = append(job.copies, &liveCopy{source: source, part: part, excludes: excludes, online: map[string]error{}})
	}
	if stored.ToDump, err = job.copyAll(ctx); err != nil || stored.ToDump != "" {
		return stored, err
	}
	for _, made := range job.copies {
		// restic skips whatever vanishes while it runs, even the whole source.
		if _, err := Inspect(made.source.Path); err != nil {
			return stored, err
		}
		if err := checkStillMounted(made.part); err != nil {
			return stored, err
		}
		parts, err := job.partsOf(ctx, made)
		if err != nil {
			return stored, err
		}
		for _, part := range parts {
			fmt.Fprintf(m.Log, "stored %s as snapshot %.8s (files: %d, bytes: %d)\n", part.Name, part.Snapshot, part.Files, part.Bytes)
		}
		stored.Parts = append(stored.Parts, parts...)
	}
	for _, made := range job.copies {
		warnings, fault := made.judge(request.AcceptLive)
		stored.Warnings = slices.Concat(stored.Warnings, warnings, warnOfSnapshotDirs(made.part))
		err = cmp.Or(err, fault)
	}
	return stored, err
}

// prepare checks a source, and returns its part with the patterns that restic is to leave out.
func (m Mover) prepare(source Source, patterns []string) (part backup.Part, excludes []string, err error) {
	if part, err = Inspect(source.Path); err != nil {
		return part, nil, err
	}
	if err := CheckPatterns(patterns); err != nil {
		return part, nil, err
	}
	if repository, local := m.repositoryDir(); local && realpath.Within(repository, part.Path) {
		return part, nil, errs.New(errs.Invalid, "the source %s is the repository, or inside it; keep the two apart", source.Path)
	}
	part.PVC = source.PVC
	part.Live = source.Live
	part.Image = source.Image
	if source.PVC != nil {
		excludes = anchor("/"+lostAndFound, part, part.Path)
	}
	if part.Kind == backup.Directory {
		excludes = append(excludes, escapeAll(part.Path, snapshotDirsIn(part.Path))...)
		for _, pattern := range patterns {
			part.Excludes = append(part.Excludes, pattern)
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
