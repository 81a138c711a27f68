package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Destination holds the choices of a restore.
type Destination struct {
	// To receives the contents. Empty means the path that they came from.
	To string `json:"to,omitempty"`
	// Only names the one source to restore, of a backup that has several.
	Only       string   `json:"only,omitempty"`
	Includes   []string `json:"includes,omitempty"`
	Overwrite  bool     `json:"overwrite,omitempty"`
	Delete     bool     `json:"delete,omitempty"`
	Sparse     bool     `json:"sparse,omitempty"`
	SkipVerify bool     `json:"skipVerify,omitempty"`
	// CheckOnly ends a restore of a volume where it would begin to write.
	CheckOnly bool `json:"checkOnly,omitempty"`
	// Live means that pods go on using the volume, so that the files of its databases are refused.
	Live bool `json:"live,omitempty"`
	// Extras has a restore of a volume write only the other files in the directories of a server that was dumped.
	Extras bool `json:"extras,omitempty"`
}

// Passes reports whether the restore skips the part.
func (d Destination) Passes(part backup.Part) bool { return d.Only != "" && part.Source() != d.Only }

// Placement says where one part goes.
type Placement struct {
	Part backup.Part `json:"part"`
	// Copies is the part with the online backups of its SQLite databases, if there is one.
	Copies backup.Part `json:"-"`
	// Path is the file or directory that the part becomes.
	Path string `json:"path"`
	// Occupied means that there is something at Path to overwrite.
	Occupied bool `json:"occupied"`
}

// Plan decides where each part goes, and looks at what is there. It changes nothing.
func (m Mover) Plan(ctx context.Context, from backup.Backup, to Destination) ([]Placement, error) {
	if err := CheckPatterns(to.Includes); err != nil {
		return nil, err
	}
	parts := slices.DeleteFunc(slices.Clone(from.Parts), func(part backup.Part) bool {
		return to.Passes(part) || part.Kind == backup.SQLite || to.To == "" && part.Kind == backup.Stream
	})
	switch {
	case len(parts) == 0 && to.Only != "":
		return nil, errs.New(errs.NoMatch, "the backup %s does not hold %s; `belay backups -o yaml` lists its parts", from.ID, to.Only)
	case len(parts) == 0:
		return nil, errs.New(errs.NoMatch, "the backup %s holds no files to put back in place; write its streams into a directory with --to", from.ID)
	}
	trees := CountTrees(parts)
	placements := make([]Placement, len(parts))
	for i, part := range parts {
		var err error
		if part.Kind == "" {
			if part, err = m.identify(ctx, part, to); err != nil {
				return nil, err
			}
		}
		if placements[i], err = m.placementAt(part, Target(part, to.To, trees)); err != nil {
			return nil, err
		}
		placements[i].Copies = backup.CopiesFor(from.Parts, part)
		if own := m.ownBelow(placements[i].Path); to.Delete && len(own) > 0 {
			return nil, errs.New(errs.Invalid, "--delete would remove %s, which Belay needs; restore without it", own[0])
		}
	}
	return placements, checkDelete(placements, to)
}

// identify is Identify for a restore, which needs a destination for an external snapshot.
func (m Mover) identify(ctx context.Context, part backup.Part, to Destination) (backup.Part, error) {
	part, err := Identify(ctx, m.Client, part)
	if err == nil && to.To == "" {
		err = errs.New(errs.Invalid, "another program wrote the snapshot %.8s, so its paths may not be this machine's; give a destination with --to",
			part.Snapshot)
	}
	return part, err
}

// Identify finds out what an external snapshot holds. One taken by a relative path, or of several paths, is the whole tree that it is.
func Identify(ctx context.Context, client *restic.Client, part backup.Part) (backup.Part, error) {
	err := client.Walk(ctx, part.Snapshot, func(node restic.Node) {
		if node.Path == part.Path {
			part.Kind = map[string]backup.Kind{"dir": backup.Directory, "file": backup.File}[node.Type]
			part.Bytes = cmp.Or(part.Bytes, node.Size) // older restics record no size
		}
	}, part.Path)
	if part.Kind == "" {
		part.Kind, part.Path = backup.Directory, "/"
	}
	return part, err
}

// CountTrees counts the parts that are directories or single files.
func CountTrees(parts []backup.Part) int {
	return len(slices.DeleteFunc(backup.Folded(parts), func(part backup.Part) bool { return part.Kind == backup.Stream }))
}

// Target returns where a part goes in the directory to, if the backup has that many trees. With no directory it goes where it came from.
func Target(part backup.Part, to string, trees int) string {
	switch {
	case to == "":
		return part.Name
	case part.Kind == backup.Stream || trees > 1:
		return filepath.Join(to, path.Clean("/"+part.Name))
	case part.Kind == backup.File:
		return filepath.Join(to, path.Base(part.Name))
	default:
		return to
	}
}

func (m Mover) placementAt(part backup.Part, target string) (Placement, error) {
	if resolved, err := filepath.EvalSymlinks(target); err == nil && (part.Kind == backup.Directory || target == part.Name) {
		target = resolved
	}
	placement := Placement{Part: part, Path: target}
	if repository, local := m.repositoryDir(); local && realpath.Within(repository, target) {
		return placement, errs.New(errs.Invalid, "the destination %s is the repository, or inside it; choose another with --to", target)
	}
	info, err := os.Lstat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return placement, nil
	case err != nil:
		return placement, errs.New(errs.Invalid, "cannot use the destination (%v); choose another with --to", err)
	case info.IsDir() && part.Kind != backup.Directory:
		return placement, errs.New(errs.Invalid, "%s is a directory, but a file in the backup; move it away, or choose another destination with --to", target)
	case !info.IsDir() && part.Kind == backup.Directory:
		return placement, errs.New(errs.Invalid, "%s is not a directory; move it away, or choose another destination with --to", target)
	case !info.IsDir():
		placement.Occupied = true
		return placement, nil
	}
	placement.Occupied, err = occupied(target)
	return placement, err
}

// Crowded returns a path that the restore may write to only with Overwrite, or "" if there is none.
func Crowded(placements []Placement, to Destination) (string, error) {
	if i := slices.IndexFunc(placements, func(p Placement) bool { return p.Occupied }); i >= 0 {
		return placements[i].Path, nil
	}
	if to.To == "" {
		return "", nil
	}
	if full, err := occupied(to.To); err != nil || !full {
		return "", err
	}
	return to.To, nil
}

// NotEmpty returns the error for a destination that already holds something.
func NotEmpty(path string) error {
	return errs.New(errs.NotEmpty, "%s is not empty; choose an empty directory with --to, or write over it with --overwrite", path)
}

// occupied reports whether a directory has entries, apart from what a fresh file system or a killed restore leaves.
func occupied(directory string) (bool, error) {
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, errs.New(errs.Invalid, "cannot use the destination (%v); choose another with --to", err)
	}
	reserved := reservedIn(directory)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !slices.Contains(reserved, "/"+entry.Name()) && !strings.HasPrefix(entry.Name(), StagingPrefix)
	}), nil
}
