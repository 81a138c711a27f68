package restic

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// OpenTimeout is how long a store may take to answer before it counts as unreachable.
const OpenTimeout = 30 * time.Second

type config struct {
	ID string `json:"id"`
}

// Open proves the password and returns the repository's id.
func (c *Client) Open(ctx context.Context) (string, error) {
	if err := c.Repository.Check(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, OpenTimeout, Silent(c.Repository.URL))
	defer cancel()
	answer, _, err := runJSON[config](ctx, c, "cat", "config")
	return c.Repository.idOf(answer.ID), err
}

// Silent is the error for a store that never answered.
func Silent(url string) *errs.Error {
	return errs.New(errs.Unreachable, "cannot reach the repository %s (no answer in %s); check the URL, the network and that the store is up", url, OpenTimeout)
}

// Init creates the repository and returns its id. Two at once corrupt it, so the caller must be alone.
func (c *Client) Init(ctx context.Context) (string, error) { return c.init(ctx) }

func (c *Client) init(ctx context.Context, flags ...string) (string, error) {
	answer, _, err := runJSON[config](ctx, c, append([]string{"init"}, flags...)...)
	if err == nil && answer.ID == "" {
		err = errors.New("restic init reported no id")
	}
	return answer.ID, err
}

// Unlock removes the locks of dead processes, and leaves those of live ones.
func (c *Client) Unlock(ctx context.Context) error {
	_, err := c.run(ctx, call{args: []string{"unlock"}, impatient: true})
	return err
}

// Confirm makes sure that the repository which a command has just used is the one with the id.
func (c *Client) Confirm(ctx context.Context, id string) error {
	// restic names its cache after the id, so with a cache of this job's own there is no need to ask.
	if caches, _ := filepath.Glob(filepath.Join(c.CacheDir, "*", "snapshots")); len(caches) == 1 && filepath.Base(filepath.Dir(caches[0])) == id {
		return nil
	}
	found, err := c.Open(ctx)
	if err == nil && found != id {
		return errs.New(errs.RepositoryChanged,
			"%s now holds the repository %.10s, not %.10s; put the right one back or, to use this one, delete the Repository and create it again",
			c.Repository.URL, found, id)
	}
	return err
}
