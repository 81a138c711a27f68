package dashboard

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
)

const (
	// A repository is listed again after catalogueLife or, if that has failed, after retryPause.
	catalogueTTL = 10 * time.Minute
	retryPause   = 30 * time.Second
	listTimeout  = 5 * time.Minute
)

// Lister returns the stored listing of a repository or, if it is asked for a fresh one and can make that without a worker, a new one.
type Lister func(ctx context.Context, repository *v1alpha1.Repository, fresh bool) (backup.Listed, error)

// catalogues reads listings in the background. Listings reach further back than ActionSets, of which a Schedule keeps only a few.
type catalogues struct {
	lifetime  context.Context
	list      Lister
	semaphore chan struct{}

	mu    sync.Mutex
	known map[types.UID]*knownListing
}

type knownListing struct {
	rules.Remote[backup.Listed]
	// version is the version of the stored listing when this listing was requested.
	version string
	// freshAt is when a fresh listing was last requested.
	freshAt time.Time
}

func newCatalogues(lifetime context.Context, list Lister) *catalogues {
	return &catalogues{lifetime: lifetime, list: list, semaphore: make(chan struct{}, 2), known: map[types.UID]*knownListing{}}
}

// of returns the listing as it is known now, and requests a new one if that is due.
func (c *catalogues) of(repository *v1alpha1.Repository) rules.Remote[backup.Listed] {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.known[repository.UID]
	now := time.Now()
	version := ""
	if known == nil {
		known = &knownListing{}
		c.known[repository.UID] = known
	}
	if listing := repository.Status.Listing; listing != nil {
		version = listing.Version
	}
	fresh := now.Sub(known.freshAt) > catalogueTTL || known.Err != nil && now.Sub(known.freshAt) > retryPause
	if !known.Loading() && (fresh || version != known.version) {
		known.version = version
		if fresh {
			known.freshAt = now
		}
		known.Ask(now, listTimeout)
		go c.read(repository, fresh, known)
	}
	return known.Remote
}

func (c *catalogues) read(repository *v1alpha1.Repository, fresh bool, into *knownListing) {
	c.semaphore <- struct{}{}
	defer func() { <-c.semaphore }()
	ctx, cancel := context.WithTimeout(c.lifetime, listTimeout)
	defer cancel()
	listed, err := c.list(ctx, repository, fresh)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		into.Fail(time.Now(), err)
	} else {
		into.Receive(time.Now(), listed)
	}
}
