package backup

import (
	"context"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// MarkLife is how long a mark is needed at most. The next prune after that removes it.
const MarkLife = 24 * time.Hour

// Mark is a tiny snapshot that is no backup. Whoever sees it is in the repository that it was written to, and not in a replica.
type Mark struct {
	Token, Installation, Snapshot string
	Time                          time.Time
	// Accepts is set on the mark that AcceptLoss writes.
	Accepts []string
	// Vouches is set on a receipt, and has the beginnings of the ids of snapshots.
	Vouches []string
}

// writeListingMarks stores marks that have a tag for each value. They name no installation, since they hold for all.
func writeListingMarks(ctx context.Context, client *restic.Client, token, key string, values []string, text string) error {
	const mostPerMark = 1000
	for some := range slices.Chunk(values, mostPerMark) {
		tags := []string{tag(tagMark, token)}
		for _, value := range some {
			tags = append(tags, tag(key, value))
		}
		if _, err := client.Backup(ctx, restic.Backup{Host: "belay", Tags: tags, Stream: "belay-mark", Stdin: strings.NewReader(text)}); err != nil {
			return err
		}
	}
	return nil
}

// WriteMark stores a Mark in the repository.
func WriteMark(ctx context.Context, client *restic.Client, installation, token string) error {
	_, err := client.Backup(ctx, restic.Backup{
		Host: "belay", Tags: []string{tag(tagMark, token), tag(tagInstallation, installation)},
		Stream: "belay-mark", Stdin: strings.NewReader("Belay tells a repository from its replicas by this snapshot. It holds no data.\n"),
	})
	return err
}
