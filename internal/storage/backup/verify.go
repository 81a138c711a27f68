package backup

import (
	"context"
	"fmt"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/restic"
)

// Verify reads every byte of the parts back. restic checks each blob against its hash as it does.
func Verify(ctx context.Context, client *restic.Client, parts []Part, report func(progress.Sample)) error {
	total, _ := Total(parts)
	var before int64
	for _, part := range Snapshots(parts) {
		if part.Kind != Stream {
			// `restic dump` ends quietly, with status 0, at a directory that it cannot read.
			if err := client.Walk(ctx, part.Snapshot, func(restic.Node) {}); err != nil {
				return fmt.Errorf("reading the backup back: %w", err)
			}
		}
		counter := &progress.Counter{Report: func(read int64) {
			sample := progress.OfBytes(before+min(read, part.Bytes), total) // a tar's headers are not data
			sample.ReadBytes = sample.ProcessedBytes
			report(sample)
		}}
		path := "/"
		if part.Kind == Stream {
			path = part.Path
		}
		if err := client.Dump(ctx, part.Snapshot, path, counter); err != nil {
			return fmt.Errorf("reading the backup back: %w", err)
		}
		before += part.Bytes
	}
	return nil
}

// checkCopy checks that a copied snapshot has all its files and bytes. `restic repair` empties some files and leaves the summary as it
// was.
func checkCopy(ctx context.Context, client *restic.Client, part Part) error {
	var files, bytes int64
	err := client.Walk(ctx, part.Snapshot, func(node restic.Node) {
		if node.Type == "file" {
			files, bytes = files+1, bytes+node.Size
		}
	})
	if err == nil && (files != part.Files || bytes != part.Bytes) {
		return errs.New(errs.NoMatch,
			"the snapshot %.8s was altered, and has %d of its %d bytes; choose another backup, or take what it has with --allow-incomplete",
			part.Snapshot, bytes, part.Bytes)
	}
	return err
}
