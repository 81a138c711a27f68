package backup

import (
	"slices"
	"strings"
)

// Dump says that a database server on a PVC was dumped, and that the PVC's part lacks the server's data files.
type Dump struct {
	// Engine names the built-in Blueprint that has made the dump, and Workload is the server's, as KIND/NAME.
	Engine   string `json:"engine"`
	Workload string `json:"workload"`
	// Paths are the server's directories and files, each with a slash in front and counted from the top of the PVC.
	Paths []string `json:"paths,omitempty"`
	// Extras are those of the Paths that also hold other files, such as PostgreSQL's settings.
	Extras []string `json:"extras,omitempty"`
	// Version is what PostgreSQL has in its file PG_VERSION.
	Version string `json:"version,omitempty"`
}

// DumpIn returns the Dump of the first part that has one, or nil. A backup has at most one dump.
func DumpIn(parts []Part) *Dump {
	for _, part := range parts {
		if part.Dump != nil {
			return part.Dump
		}
	}
	return nil
}

// Copy is the online backup of one SQLite database. It names the owner, since a worker may not be able to give its copy away.
type Copy struct {
	// Path has a slash in front, and counts from the top of the directory.
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	User  uint32 `json:"user"`
	Group uint32 `json:"group"`
}

const sqliteSuffix = "/.belay-sqlite"

// SQLiteName is the name of the part that holds the online backups for a directory's part.
func SQLiteName(directory string) string { return directory + sqliteSuffix }

// Source is the name of the part to which this one belongs. Only a part of the kind SQLite belongs to another.
func (p Part) Source() string {
	if p.Kind == SQLite {
		return strings.TrimSuffix(p.Name, sqliteSuffix)
	}
	return p.Name
}

// CopiesFor returns the part with the online backups for a directory's part. It is the zero Part if there is none.
func CopiesFor(parts []Part, directory Part) Part {
	if i := slices.IndexFunc(parts, func(p Part) bool { return p.Kind == SQLite && p.Source() == directory.Name }); i >= 0 {
		return parts[i]
	}
	return Part{}
}

// Folded returns the parts without those of the kind SQLite, whose sizes it adds to their directories'.
func Folded(parts []Part) (folded []Part) {
	for _, part := range parts {
		if part.Kind != SQLite {
			copies := CopiesFor(parts, part)
			part.Bytes += copies.Bytes
			part.Files += copies.Files
			folded = append(folded, part)
		}
	}
	return folded
}
