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
	var done, shown int64
	for _, part := range Snapshots(parts) {
		err := verifyPart(ctx, client, part, func(read int64) {
			shown = max(shown, done+min(read, part.Bytes)) // a tar's headers are not data
			sample := progress.OfBytes(shown, total)
			sample.ReadBytes = sample.ProcessedBytes
			report(sample)
		})
		if err != nil {
			return fmt.Errorf("reading the backup back: %w", err)
		}
		done += part.Bytes
	}
	return nil
}

const (
	// fewFiles cost about as many round trips as one more run of restic does.
	fewFiles = 20
	// largeFile takes longer to download than a round trip does.
	largeFile = 8 << 20
)

func verifyPart(ctx context.Context, client *restic.Client, part Part, report func(read int64)) error {
	// `restic dump` waits for one request after another, at least one for each file. Whole packs come much sooner.
	// They hold other backups' data too, so after a failure only the dump can tell whether this part is damaged.
	manySmall := part.Kind != Stream && (part.Files == 0 || part.Files > fewFiles && part.Bytes/part.Files < largeFile) && part.Bytes > 0
	if manySmall && client.Remote() && client.PacksAreSound(ctx, part.Snapshot, func(share float64) { report(int64(share * float64(part.Bytes))) }) {
		report(part.Bytes)
		return nil
	}
	counter := &progress.Counter{Report: report}
	if part.Kind == Stream {
		return client.Dump(ctx, part.Snapshot, part.Path, counter)
	}
	// `restic dump` ends quietly, with status 0, at a directory that it cannot read.
	if err := client.Walk(ctx, part.Snapshot, func(restic.Node) {}); err != nil {
		return err
	}
	return client.Dump(ctx, part.Snapshot, "/", counter)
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
