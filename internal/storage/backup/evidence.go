package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// Verification says how far a backup has been shown to restore.
type Verification string

const (
	// VerifiedStructure means that its snapshots and directory listings were read from the store, and that every pack which it needs was there.
	VerifiedStructure Verification = "structure"
	// VerifiedData means that all of its data was read back from the store, too.
	VerifiedData Verification = "data"
	// VerifiedRestore means that a drill has restored it from the store.
	VerifiedRestore Verification = "restore"
)

// strength is -1 for no verification, and for one that this program does not know.
func (v Verification) strength() int {
	return slices.Index([]Verification{VerifiedStructure, VerifiedData, VerifiedRestore}, v)
}

// compareEvidence puts weaker evidence first, and of equal evidence the older.
func compareEvidence(a, b Backup) int {
	return cmp.Or(cmp.Compare(a.Verified.strength(), b.Verified.strength()), a.VerifiedTime.Compare(b.VerifiedTime))
}

// evidence returns the strongest verification that a record and the results of drills give, and its time.
func evidence(record restic.Snapshot, drills []restic.Snapshot) (Verification, time.Time) {
	var best Backup
	for _, snapshot := range append([]restic.Snapshot{record}, drills...) {
		candidate := Backup{Verified: Verification(parseTags(snapshot.Tags).Get(tagVerified)), VerifiedTime: snapshot.Time}
		if candidate.Verified.strength() >= 0 && compareEvidence(candidate, best) > 0 {
			best = candidate
		}
	}
	return best.Verified, best.VerifiedTime
}

// NoteDrill stores in the repository that a drill of the backup has passed.
// The result is a tiny snapshot with the backup's own tags, so that no snapshot's id changes, and it is forgotten with the backup.
func NoteDrill(ctx context.Context, client *restic.Client, drilled Backup) error {
	_, err := client.Backup(ctx, restic.Backup{
		Host: drilled.Host, Tags: drilled.drillTags(), Impatient: true,
		Stream: "belay-verified", Stdin: strings.NewReader("A drill has restored the backup " + drilled.ID + ". This snapshot holds no data.\n"),
	})
	return err
}

func (r Run) drillTags() []string { return append(r.tags(), tag(tagVerified, string(VerifiedRestore))) }

// supersededDrills lists all drill results of a run but the newest.
func supersededDrills(snapshots []restic.Snapshot) []string {
	_, drills, _ := byRole(snapshots)
	slices.SortFunc(drills, func(a, b restic.Snapshot) int { return b.Time.Compare(a.Time) })
	return idsOf(drills[min(len(drills), 1):])
}
