package backup

import (
	"slices"
	"time"
)

// Point describes a restore point: a backup that stores no data, and names a moment to which a base backup can be recovered.
type Point struct {
	// Base is the id of that base backup, and Bytes is its size.
	Base   string    `json:"base"`
	Bytes  int64     `json:"bytes"`
	Moment time.Time `json:"moment"`
}

// Point returns nil unless the backup is a restore point.
func (b Backup) Point() *Point { return PointIn(b.Parts) }

// PointIn returns nil unless the parts are those of a restore point.
func PointIn(parts []Part) *Point {
	if i := slices.IndexFunc(parts, func(part Part) bool { return part.Point != nil }); i >= 0 {
		return parts[i].Point
	}
	return nil
}

// BaseOf returns the base backup of a restore point, if that is good.
func (c Catalogue) BaseOf(point *Point) (_ Backup, found bool) {
	i := slices.IndexFunc(c.Backups, func(b Backup) bool { return b.ID == point.Base && b.State == Good && b.Base() != nil })
	if i < 0 {
		return Backup{}, false
	}
	return c.Backups[i], true
}

// PointOn returns the id of a good restore point that needs a base backup, or nothing.
func (c Catalogue) PointOn(base string) string {
	for _, b := range c.Backups {
		if point := b.Point(); point != nil && point.Base == base && b.State == Good {
			return b.ID
		}
	}
	return ""
}

// demotePoints makes a restore point incomplete without its base backup, and in a copy of the repository, which lacks the WAL.
func (c Catalogue) demotePoints() {
	for i, b := range c.Backups {
		if b.Point() == nil || b.State == Incomplete {
			continue
		}
		if _, found := c.BaseOf(b.Point()); !found || b.State == Copied {
			c.Backups[i].State, c.Backups[i].Verified = Incomplete, ""
			c.Backups[i].Problem = "it is a restore point, and its base backup " + b.Point().Base + " is gone or was copied"
		}
	}
}
