package repo

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/loop"
)

// openAheadTimeout is short, since the operator opens the repository again after any failure, and explains it.
const openAheadTimeout = 2 * time.Second

// OpenAhead begins to open a standalone repository, so that restic derives the key while the command does other work.
func (r *Repository) OpenAhead(ctx context.Context, e *env.Env) {
	if e.InCluster() {
		return
	}
	quiet := *r.Restic
	quiet.Log = nil
	r.opening = async.Start(ctx, async.Spec[string]{Timeout: openAheadTimeout, Do: func(ctx context.Context) (string, error) {
		began := time.Now()
		id, err := quiet.Open(ctx)
		return loop.Opened(id, began), err
	}})
}

// MarkOpened waits for OpenAhead, if it was called. After a success it tells the operator that the ActionSet's repository has just been opened.
func (r *Repository) MarkOpened(set *v1alpha1.ActionSet) {
	if opened, err := r.opening.Result(); err == nil && opened != "" {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.AnnotationOpened, opened)
	}
}
