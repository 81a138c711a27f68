package look

import (
	"context"
	"io"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
)

// CopyObjects writes the stream of a backup of a namespace's objects, for a command in a cluster.
func CopyObjects(ctx context.Context, e *env.Env, repository *repo.Repository, saved backup.Backup, out io.Writer) error {
	request := inside.Request{Verb: inside.Objects, Backups: []backup.Query{{ID: saved.ID, AllowIncomplete: true}}}
	receive := func(message inside.Message) error {
		_, err := out.Write(message.Data)
		return err
	}
	if repository.Direct != nil {
		return request.Answer(ctx, repository.Direct, backup.Catalogue{Backups: []backup.Backup{saved}}, receive)
	}
	return askWorker(ctx, e, repository, 0, request, receive)
}
