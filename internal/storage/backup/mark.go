package backup

import (
	"context"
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
}

// WriteMark stores a Mark in the repository.
func WriteMark(ctx context.Context, client *restic.Client, installation, token string) error {
	_, err := client.Backup(ctx, restic.Backup{
		Host: "belay", Tags: []string{tag(tagMark, token), tag(tagInstallation, installation)},
		Stream: "belay-mark", Stdin: strings.NewReader("Belay tells a repository from its replicas by this snapshot. It holds no data.\n"),
	})
	return err
}
