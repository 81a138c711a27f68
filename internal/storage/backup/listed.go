package backup

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// Listed is a catalogue that a worker has read, for callers that cannot run restic themselves.
type Listed struct {
	Catalogue
	// Time is when the listing began, so it has all that was written before.
	Time time.Time `json:"time"`
	// Omitted counts the old backups that were left out for lack of room.
	Omitted int `json:"omitted,omitempty"`
	// Intact says, for each copied snapshot whose files were added up, whether it has all of them.
	Intact map[string]bool `json:"intact,omitempty"`
	// Record is the record of the one backup that was asked for.
	Record *Record `json:"record,omitempty"`

	// listing is what restic has listed, and copies are the snapshots in it that restic has given a new id.
	// Only a listing of the repository itself has them.
	listing restic.Listing
	copies  map[string]bool
}

// ListWithRecord reads the catalogue, and the record of the backup with the id, if there is one.
func ListWithRecord(ctx context.Context, client *restic.Client, id string) (listed Listed, err error) {
	listed.Time = time.Now()
	if listed.listing, err = client.Snapshots(ctx); err != nil {
		return listed, err
	}
	listed.Catalogue = NewCatalogue(listed.listing)
	listed.copies = map[string]bool{}
	for _, snapshot := range listed.listing.Snapshots {
		listed.copies[snapshot.ID] = snapshot.Original != ""
	}
	if i := slices.IndexFunc(listed.Backups, func(b Backup) bool { return b.ID == id && b.Record != "" }); i >= 0 {
		// One record that cannot be read says nothing about the rest; whoever asked notices that it is missing.
		if record, err := ReadRecord(ctx, client, listed.Backups[i]); err == nil {
			listed.Record = &record
		}
	}
	return listed, nil
}

// Add adds a snapshot that the caller has written since the listing.
func (l *Listed) Add(snapshot restic.Snapshot) {
	l.listing.Snapshots = append(l.listing.Snapshots, snapshot)
	l.Catalogue = NewCatalogue(l.listing)
}

// Shorten drops a fifth of the backups: those of other hosts first, and the oldest first.
func (l *Listed) Shorten(host string) {
	left := len(l.Backups)/5 + 1
	for _, ownToo := range []bool{false, true} {
		l.Backups = slices.DeleteFunc(l.Backups, func(b Backup) bool {
			if left == 0 || b.Host == host && !ownToo {
				return false
			}
			left--
			l.Omitted++
			return true
		})
	}
}
