package look

import (
	"context"

	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/storage/restic"
)

// askLocally answers a request with this machine's restic.
func (o *options) askLocally(ctx context.Context, client *restic.Client, request inside.Request, ids []string, receive inside.Receiver) error {
	catalogue, err := backup.List(ctx, client)
	if err != nil {
		return err
	}
	request.Backups = o.queries(repo.LocalSourceQuery(o.source, catalogue), ids)
	return request.Answer(ctx, client, catalogue, receive)
}
