package files

import (
	"context"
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

// Survey is what a restore would write.
type Survey struct {
	Files, Bytes int64
	// logged are the SQLite databases at the destination that it would replace, and that have a log.
	logged []string
}

// Survey goes through the snapshots' listings, and refuses a restore that would
// match nothing or run into something of another type half way.
func (m Mover) Survey(ctx context.Context, placements []Placement, to Destination) (Survey, error) {
	return m.survey(ctx, placements, to, func(string, bool) {})
}

// survey is Survey, and visits each path at the destination that the restore would write.
func (m Mover) survey(ctx context.Context, placements []Placement, to Destination, visit func(target string, dir bool)) (Survey, error) {
	var survey Survey
	selected := newSelection(to.Includes)
	var taken int64
	for _, placement := range placements {
		part := placement.Part
		var clashes []string
		var clash string
		err := m.Client.Walk(ctx, part.Snapshot, func(node restic.Node) {
			if !realpath.Within(part.Path, node.Path) {
				return
			}
			name := strings.TrimPrefix(node.Path, strings.TrimSuffix(part.Path, "/"))
			live := filepath.Join(placement.Path, name)
			switch {
			case part.Kind != backup.Directory:
				name = ownName(part)
			case name != "" && placement.Occupied && !to.Delete && clash == "" && inTheWay(node, live):
				clashes = append(clashes, live)
			}
			if !selected.takes(part, name) {
				return
			}
			if i := slices.IndexFunc(clashes, func(c string) bool { return realpath.Within(c, live) }); i >= 0 {
				clash = clashes[i]
			}
			taken++
			visit(live, node.Type == "dir")
			if node.Type == "file" {
				survey.Files++
				survey.Bytes += node.Size
			}
			if node.Type == "file" && placement.Occupied && !to.Delete && hasSQLiteLog(live) {
				survey.logged = append(survey.logged, live)
			}
		})
		if err != nil {
			return survey, err
		}
		for _, each := range selected.copiesOf(placement) {
			taken++
			visit(filepath.Join(placement.Path, each.Path), false)
			survey.Files++
			survey.Bytes += each.Bytes
		}
		if clash != "" {
			return survey, errs.New(errs.NotEmpty, "%s is a directory in only one of the backup and the destination (a link to one does not count); "+
				"move it away, or restore elsewhere with --to",
				clash)
		}
	}
	return survey, selected.check(taken)
}

// inTheWay reports whether restoring the node would hide or fail on data that the backup does not replace.
func inTheWay(node restic.Node, live string) bool {
	info, err := os.Lstat(live)
	if err != nil || info.IsDir() == (node.Type == "dir") {
		return false
	}
	entries, _ := os.ReadDir(live) // through a link, too
	return len(entries) > 0
}

// ownName is what include patterns see of a part that is a single file.
func ownName(part backup.Part) string {
	if part.Kind == backup.Stream {
		return path.Clean("/" + part.Name)
	}
	return "/" + path.Base(part.Name)
}
