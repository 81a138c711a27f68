package dashboard

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/backup"
	"belay.dev/belay/internal/rules"
)

const (
	// A repository is listed again after catalogueLife or, if a run has used it since, after cataloguePause.
	catalogueLife  = 10 * time.Minute
	cataloguePause = 30 * time.Second
	listTimeout    = 5 * time.Minute
)

// catalogues lists repositories in the background. They reach further back than runs, of which a Schedule keeps few.
type catalogues struct {
	lifetime context.Context
	list     func(context.Context, *v1alpha1.Repository) (backup.Catalogue, error)
	turns    chan struct{}

	mu    sync.Mutex
	known map[types.UID]*rules.Remote[[]backup.Backup]
}

func newCatalogues(lifetime context.Context, list func(context.Context, *v1alpha1.Repository) (backup.Catalogue, error)) *catalogues {
	return &catalogues{lifetime: lifetime, list: list, turns: make(chan struct{}, 2), known: map[types.UID]*rules.Remote[[]backup.Backup]{}}
}

// of returns what is known now, and asks again if that is due.
func (c *catalogues) of(repository *v1alpha1.Repository, lastUsed time.Time) rules.Remote[[]backup.Backup] {
	c.mu.Lock()
	defer c.mu.Unlock()
	remote, now := c.known[repository.UID], time.Now()
	if remote == nil {
		remote = &rules.Remote[[]backup.Backup]{}
		c.known[repository.UID] = remote
	}
	if remote.Due(now.Add(-catalogueLife)) || remote.Due(now.Add(-cataloguePause)) && (remote.Err != nil || remote.Due(lastUsed)) {
		remote.Ask(now, listTimeout)
		go c.read(repository, remote)
	}
	return *remote
}

func (c *catalogues) read(repository *v1alpha1.Repository, into *rules.Remote[[]backup.Backup]) {
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	ctx, cancel := context.WithTimeout(c.lifetime, listTimeout)
	defer cancel()
	catalogue, err := c.list(ctx, repository)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		into.Fail(time.Now(), err)
	} else {
		into.Receive(time.Now(), catalogue.Backups)
	}
}
