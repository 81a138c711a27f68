package wal

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// Key names the archive and the replication slot that a Schedule has for a server.
func Key(installation, namespace, schedule, server string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(installation+"/"+namespace+"/"+schedule+"/"+server)))
}

// Archive is the WAL that one Schedule has collected from one server. It has two repositories, its sides, inside the one with the base backups.
// The collector writes to one side while it prunes the other, so no lock ever holds it up, and its many snapshots slow nothing else.
type Archive struct {
	// Main is the repository with the base backups.
	Main *restic.Client
	Key  string
}

const sides = 2

func (a Archive) side(number int) *restic.Client {
	return a.Main.Below(fmt.Sprintf("wal-%s-%c", a.Key, 'a'+number))
}

const batchTag = "belay.wal="

func (b Batch) tag() string {
	data, _ := json.Marshal(b) // it has only numbers, times and text
	return batchTag + url.QueryEscape(string(data))
}

func batchOf(snapshot restic.Snapshot, side int) (batch Batch, found bool) {
	for _, tag := range snapshot.Tags {
		escaped, ours := strings.CutPrefix(tag, batchTag)
		text, _ := url.QueryUnescape(escaped) // what is wrong with it fails as JSON
		if ours && json.Unmarshal([]byte(text), &batch) == nil && batch.SegmentSize >= PageSize {
			batch.snapshot, batch.side = snapshot.ID, side
			return batch, true
		}
	}
	return batch, false
}

// Listing is what an archive holds.
type Listing struct {
	// Batches are in order.
	Batches []Batch
	// Flaws describe what could not be read. The archive may then have had more.
	Flaws []string

	repeats []Batch
	missing []int
}

// List reads both sides.
func (a Archive) List(ctx context.Context) (listing Listing, _ error) {
	var found [sides]restic.Listing
	var failures [sides]error
	var group errgroup.Group
	for side := range sides {
		group.Go(func() error {
			found[side], failures[side] = a.side(side).Snapshots(ctx)
			return nil
		})
	}
	_ = group.Wait() // the errors are in failures
	var all []Batch
	for side, err := range failures {
		if errs.Is(err, errs.RepositoryMissing) {
			listing.missing = append(listing.missing, side)
			listing.Flaws = append(listing.Flaws, a.side(side).Repository.URL+" is missing")
		} else if err != nil {
			return listing, err
		}
		listing.Flaws = append(listing.Flaws, found[side].Unreadable...)
		for _, snapshot := range found[side].Snapshots {
			if batch, ours := batchOf(snapshot, side); ours {
				all = append(all, batch)
			}
		}
	}
	listing.Batches, listing.repeats = withoutRepeats(all)
	return listing, nil
}

// concurrentFetches hides the start of each run of restic.
const concurrentFetches = 4

// Fetch writes the WAL of the batches into segments, which have the first timeline up to a position already.
// report is told the bytes that it has read.
func (a Archive) Fetch(ctx context.Context, batches []Batch, from Position, into Segments, report func(int64)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentFetches)
	for _, batch := range slices.DeleteFunc(slices.Clone(batches), func(b Batch) bool { return b.From == b.To }) {
		group.Go(func() error {
			reader, writer := io.Pipe()
			defer reader.Close()
			go func() { writer.CloseWithError(a.side(batch.side).Dump(ctx, batch.snapshot, "/", writer)) }()
			if err := unpack(tar.NewReader(reader), batch, from, into, report); err != nil {
				return fmt.Errorf("reading the WAL from %s to %s: %w", batch.From, batch.To, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func unpack(pieces *tar.Reader, batch Batch, from Position, into Segments, report func(int64)) error {
	if batch.Timeline != into.Timeline {
		from, into.Layout = 0, batch.Layout
	}
	for next := batch.From; ; {
		header, err := pieces.Next()
		if errors.Is(err, io.EOF) && next == batch.To {
			return nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var at Position
		if err == nil {
			var isPiece bool
			if at, isPiece = batch.parsePiece(path.Base(header.Name)); !isPiece {
				continue
			}
		}
		if at != next {
			return errs.New(errs.Damaged, "the archive lacks the bytes at %s; choose an earlier moment, or one after a later base backup", next)
		}
		next += Position(header.Size)
		report(header.Size)
		if next <= from {
			continue
		}
		if _, err := io.CopyN(io.Discard, pieces, int64(max(from, at)-at)); err != nil {
			return err
		}
		if err := into.write(max(from, at), pieces); err != nil {
			return err
		}
	}
}
