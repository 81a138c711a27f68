package agent

import (
	"context"
	"fmt"
	"time"

	"belay.dev/belay/internal/agent/protocol"
)

// Abandoning gets what is left of the budget, within these bounds.
const (
	shortestAbandon = 500 * time.Millisecond
	longestAbandon  = 10 * time.Second
)

// publishUploads makes objects of what the command pushed, now that it has succeeded.
func (a *agent) publishUploads(ctx context.Context, result *protocol.Result) error {
	uploads, err := a.dir.Uploads()
	if err != nil || len(uploads) == 0 {
		return err
	}
	// A script may answer SIGTERM with success.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	err = uploads.Publish(ctx, a.job.StoreOptions(a.log))
	result.Published = err == nil
	return err
}

// abandonUploads leaves nothing of a failed phase that looks like a backup.
func (a *agent) abandonUploads() {
	uploads, err := a.dir.Uploads()
	if len(uploads) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), min(max(time.Until(a.job.Deadline), shortestAbandon), longestAbandon))
		defer cancel()
		err = uploads.Abandon(ctx, a.job.StoreOptions(nil))
	}
	if err != nil {
		fmt.Fprintf(a.log, "the store may keep something of this phase: %v\n", err)
	}
}
