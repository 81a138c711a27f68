package wal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// batchBytes and batchAge end a batch. Until then each upload has all of its pieces, of which restic reads only the new ones.
	// So a recovery needs one run of restic for each batch, and not for each upload.
	batchBytes = 256 << 20
	batchAge   = 10 * time.Minute
	// uploadTimeout gives up on a store that hangs.
	uploadTimeout = 2 * time.Minute
)

// Writer adds WAL to an archive. Its pieces wait in a spool, and a writer that dies loses only what the server still has.
type Writer struct {
	archive Archive
	spool   string
	host    string

	// stored are the batches in the archive, and open is the one in the spool.
	stored []Batch
	open   Batch
	opened time.Time
	// sum has the bytes of the last segment so far. It is nil until Resume or Begin.
	sum     hash.Hash
	tidying *tidying
	// untidy and damaged are the findings of the last prune of each side.
	untidy  [sides]error
	damaged [sides][]string
}

// NewWriter opens an archive, and creates it if need be. It goes on with the archive's last chain. spool is a directory of its own.
func (a Archive) NewWriter(ctx context.Context, spool, host string) (*Writer, error) {
	listing, err := a.List(ctx)
	if err != nil {
		return nil, err
	}
	if len(listing.missing) > 0 {
		// A disk that is not mounted must not get a new archive.
		if _, err := a.Main.Open(ctx); err != nil {
			return nil, err
		}
	}
	for _, side := range listing.missing {
		if _, err := a.side(side).Init(ctx); err != nil {
			return nil, err
		}
	}
	w := &Writer{archive: a, spool: spool, host: host, stored: listing.Batches}
	if len(w.stored) > 0 {
		w.open = w.stored[len(w.stored)-1]
	}
	return w, w.openBatch()
}

// Last returns the batch in the spool. Its ID is empty if the archive has no chain yet.
func (w *Writer) Last() Batch { return w.open }

// Chains returns what is in the archive and not known to be damaged, oldest first.
func (w *Writer) Chains() []Chain {
	return Chains(slices.DeleteFunc(slices.Clone(w.stored), func(b Batch) bool { return slices.Contains(w.damaged[b.side], b.snapshot) }))
}

// Stored returns the end of the current chain in the archive. Its ID is empty if nothing of that is stored.
func (w *Writer) Stored() Chain {
	if last := len(w.stored) - 1; last >= 0 && w.stored[last].ID == w.open.ID {
		return w.stored[last].Chain
	}
	return Chain{}
}

// Pending reports whether the spool has WAL that the archive lacks.
func (w *Writer) Pending() bool { return w.open.To > max(w.open.From, w.Stored().To) }

// Room returns how many more bytes the spool takes.
func (w *Writer) Room() Position { return batchBytes - min(w.open.To-w.open.From, batchBytes) }

// Resume reports whether the server has the same WAL as the chain. tail is the server's last segment of it, up to the chain's end.
func (w *Writer) Resume(tail []byte) bool {
	w.sum = sha256.New()
	w.sum.Write(tail)
	return hex.EncodeToString(w.sum.Sum(nil)) == w.open.Sum
}

// Begin starts a new chain, which is empty and has no ID yet. It has to begin at the start of a segment.
func (w *Writer) Begin(chain Chain) error {
	chain.ID, chain.To = strings.ToLower(rand.Text()[:12]), chain.From
	// No two chains have the same moment, also if a clock is set back.
	for _, earlier := range []time.Time{w.open.Since, w.open.Until} {
		if !chain.Since.After(earlier) {
			chain.Since = earlier.Add(time.Microsecond)
		}
	}
	w.open, w.sum = Batch{Chain: chain, side: w.open.side}, sha256.New()
	return w.openBatch()
}

// openBatch empties the spool. Its first file keeps the snapshot of an idle server from being empty, which restic refuses.
func (w *Writer) openBatch() error {
	w.open.From, w.open.snapshot, w.opened = w.open.To, "", time.Now()
	if err := errors.Join(os.RemoveAll(w.spool), os.Mkdir(w.spool, 0o700)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.spool, "chain"), []byte(w.open.ID+"\n"), 0o600)
}

// Append adds the next bytes of the chain to the spool. They must be of one segment.
func (w *Writer) Append(data []byte) error {
	path := filepath.Join(w.spool, w.open.piece(w.open.To))
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path))
	}
	if w.open.Offset(w.open.To) == 0 {
		w.sum.Reset()
	}
	w.sum.Write(data)
	w.open.To += Position(len(data))
	w.open.Sum = hex.EncodeToString(w.sum.Sum(nil))
	return nil
}

// Reached notes that the spool has all that was committed up to a moment.
func (w *Writer) Reached(moment time.Time) { w.open.Until = moment }

// Store uploads the spool, and returns the bytes that the archive has grown by.
func (w *Writer) Store(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, uploadTimeout, fmt.Errorf("the store has not taken the WAL in %s", uploadTimeout))
	defer cancel()
	summary, err := w.archive.side(w.open.side).Backup(ctx, restic.Backup{
		Host: w.host, Tags: []string{w.open.tag()}, Contents: w.spool, Parent: w.open.snapshot, Fast: true, Impatient: true, NoLockWait: true,
	})
	if err != nil {
		w.open.snapshot = ""
		if errs.Is(err, errs.Locked) && w.tidying == nil {
			w.open.side = (w.open.side + 1) % sides // A prune that was killed has left its lock, which goes stale in time.
		}
		return 0, err
	}
	w.open.snapshot = summary.SnapshotID
	w.stored, _ = withoutRepeats(append(slices.Clone(w.stored), w.open))
	if w.Room() == 0 || time.Since(w.opened) > batchAge {
		err = w.openBatch()
	}
	return summary.AddedPacked, err
}
