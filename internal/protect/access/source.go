package access

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// AddSource gives a job that has its own repository a second one, to copy from. operator reads that Repository, and secrets its Secrets.
func AddSource(ctx context.Context, operator, secrets client.Reader, key client.ObjectKey, job *protocol.Job) error {
	var stored v1alpha1.Repository
	err := operator.Get(ctx, key, &stored)
	if apierrors.IsNotFound(err) {
		return errs.New(errs.NotFound, "the Repository %q to copy from does not exist; create it, or correct the name", key.Name)
	}
	if err != nil {
		return err
	}
	source, err := Load(ctx, secrets, &stored, job.Restic.Repository.Ambient)
	job.Source = &restic.Client{Repository: source}
	job.Secrets = append(job.Secrets, source.Secrets()...)
	return err
}
