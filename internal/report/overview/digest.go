package overview

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
)

const (
	// Few is how many ActionSets are quick to list. With more, the operator keeps a Digest in each namespace.
	Few = 200
	// DigestName is the name of a namespace's only Digest.
	DigestName = "runs"
	// DigestFormat changes whenever the meaning of a History does. Readers ignore Digests of any other format.
	DigestFormat = 2

	// recent is how long a Digest may be behind on runs that were created or deleted since.
	recent = 5 * time.Second
	// maxRefreshed is how many open runs of a namespace are read again from the API server.
	maxRefreshed = 50
	pageSize     = 500
)

// Histories reads the History of a namespace or, if namespace is empty, of all namespaces. It lists every ActionSet only if there are
// few, or if the Digests are out of date.
func Histories(ctx context.Context, reader client.Reader, namespace string) (map[string]*History, error) {
	for range 2 {
		var first v1alpha1.ActionSetList
		if err := reader.List(ctx, &first, client.InNamespace(namespace), client.Limit(1)); err != nil {
			return nil, err
		}
		if first.RemainingItemCount == nil || *first.RemainingItemCount < Few {
			break
		}
		if histories := readDigests(ctx, reader, namespace, int(*first.RemainingItemCount)+len(first.Items)); histories != nil {
			return histories, refreshOpen(ctx, reader, histories)
		}
		select { // an idle operator catches up at once
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
	runs, _, err := ListRuns(ctx, reader, namespace)
	return Summarize(runs), err
}

// readDigests returns the histories in the Digests, or nil if the Digests do not account for count runs.
func readDigests(ctx context.Context, reader client.Reader, namespace string, count int) map[string]*History {
	var digests v1alpha1.DigestList
	if reader.List(ctx, &digests, client.InNamespace(namespace)) != nil {
		return nil
	}
	histories := map[string]*History{}
	covered := 0
	busy := false
	for _, digest := range digests.Items {
		history, err := protocol.Unpack[History](digest.Data)
		if err != nil || digest.Format != DigestFormat || digest.Name != DigestName {
			return nil
		}
		histories[digest.Namespace] = &history
		covered += history.Count
		busy = busy || time.Since(digest.Time.Time) < recent
	}
	if covered == count || busy && max(covered-count, count-covered) < Few/4 {
		return histories
	}
	return nil
}

// Gone reports whether an error means a missing object, and not a kind that is not served, as when its CRD is missing. Both are a 404.
func Gone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// refreshOpen reads the open runs again, since a Digest holds no progress.
func refreshOpen(ctx context.Context, reader client.Reader, histories map[string]*History) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, history := range histories {
		for i, run := range history.Open[:min(len(history.Open), maxRefreshed)] {
			group.Go(func() error {
				var set v1alpha1.ActionSet
				err := reader.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Name}, &set)
				if Gone(err) {
					history.Open[i] = Run{}
					return nil
				}
				history.Open[i] = RunOf(&set)
				return err
			})
		}
	}
	err := group.Wait()
	for _, history := range histories {
		history.refresh(slices.DeleteFunc(history.Open, func(run Run) bool { return run.Name == "" }))
	}
	return err
}

// ListRuns reads every ActionSet, a page at a time, and also returns the resourceVersion to watch from.
func ListRuns(ctx context.Context, reader client.Reader, namespace string) (runs []Run, version string, err error) {
	for next := ""; ; {
		var page v1alpha1.ActionSetList
		if err := reader.List(ctx, &page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, "", err
		}
		runs = append(runs, RunsOf(page.Items)...)
		next = page.Continue
		if next == "" {
			return runs, page.ResourceVersion, nil
		}
	}
}

// RunsOf summarizes each of the ActionSets.
func RunsOf(sets []v1alpha1.ActionSet) []Run {
	runs := make([]Run, len(sets))
	for i := range sets {
		runs[i] = RunOf(&sets[i])
	}
	return runs
}
