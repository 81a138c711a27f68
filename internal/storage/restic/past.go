package restic

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/front"
)

// AsOfSeparator comes between a repository's URL at a gateway and the time as of which it is read.
const AsOfSeparator = "@"

// address returns the URL to give to restic.
func (c *Client) address(ctx context.Context) (string, error) {
	r := c.Repository
	switch {
	case r.AsOf.IsZero():
		return cmp.Or(c.Mounted, r.URL), nil
	case strings.HasPrefix(r.URL, "rest:"):
		return strings.TrimSuffix(r.URL, "/") + AsOfSeparator + r.AsOf.UTC().Format(time.RFC3339Nano), nil
	}
	return c.onLoopback(ctx)
}

// loopbacks has the addresses at which this process serves repositories, by their endpoints.
var loopbacks sync.Map

// onLoopback serves the repository for reading, so that restic needs none of its settings.
func (c *Client) onLoopback(ctx context.Context) (string, error) {
	key := c.Repository.Endpoint("")
	if known, served := loopbacks.Load(key); served {
		return fmt.Sprint(known), nil
	}
	handler, err := c.readOnlyFront()
	if err != nil {
		return "", err
	}
	address, err := front.OnLoopback(ctx, handler)
	if err == nil {
		loopbacks.Store(key, address)
	}
	return address, err
}

func (c *Client) readOnlyFront() (http.Handler, error) {
	if strings.HasPrefix(c.Repository.URL, "rest:") {
		return c.restProxy()
	}
	store, err := c.Repository.Store()
	served := front.Repository{Files: store, Log: c.Log}
	if err == nil && !c.Repository.AsOf.IsZero() {
		served.Files, err = store.AsOf(c.Repository.AsOf)
	}
	return served, err
}

// idOf gives an earlier state of a repository an id of its own, so that it shares neither the locks nor the damage of the present one.
func (r Repository) idOf(stored string) string {
	if r.AsOf.IsZero() || stored == "" {
		return stored
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %d", stored, r.AsOf.UnixNano())))
}

// Describe names the repository in a message.
func (r Repository) Describe() string {
	if r.AsOf.IsZero() {
		return r.URL
	}
	return r.URL + " as of " + r.AsOf.UTC().Format(time.RFC3339Nano)
}

// adviseOnThePast corrects the cure in an error of a repository that has, or is, an earlier state.
func (r Repository) adviseOnThePast(err error) error {
	switch {
	case !r.AsOf.IsZero() && errs.Is(err, errs.WrongPassword):
		return errs.New(errs.WrongPassword, "wrong password for the repository %s; give its URL in place of a name, "+
			"with the password that it had then in RESTIC_PASSWORD and the store's keys in the environment", r.Describe())
	case r.Lock != nil && (errs.Is(err, errs.Damaged) || errs.Is(err, errs.RepositoryMissing)):
		return fmt.Errorf("%w; the bucket is locked, so first copy an earlier state out of it, with `belay copy --as-of`", err)
	}
	return err
}
