package server

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// Provisioning asks for each of these once, and does without one that fails.

// passwordPatience is how long after provisioning a guest may post its password.
const passwordPatience = 30 * time.Minute

func mayAsk[T any](f *facts, s seen[T]) bool {
	if f.equipping() {
		return s.Due(f.op.StartTime.Time)
	}
	return f.server != nil && !f.foreign() && !f.server.Deleting() && !s.Loading() && f.due(latest(s.notBefore, f.heldUntil))
}

func (f *facts) needsVolumes() bool {
	if !mayAsk(f, f.volumes) || f.equipping() {
		return mayAsk(f, f.volumes)
	}
	return f.volumes.stale(f.serverAsOf) && (len(f.server.Volumes) != len(f.status.Volumes) ||
		slices.ContainsFunc(f.status.Volumes, func(v v1alpha1.AttachedVolume) bool { return !slices.Contains(f.server.Volumes, v.ID) }))
}

func (c *controller) askVolumes(_ context.Context, f *facts) (rules.Outcome, error) {
	id := f.status.ID
	return ask(c, f, f.volumes, func(ctx context.Context, cloud *openstack.Client) ([]openstack.Volume, error) {
		return cloud.Volumes(ctx, id)
	})
}

// needsPassword asks again at doubling intervals, if there is a key pair for a guest to encrypt it to.
func (f *facts) needsPassword() bool {
	if !mayAsk(f, f.password) || f.equipping() {
		return mayAsk(f, f.password)
	}
	ready := metatime.Time(f.op.EndTime)
	return f.spec.KeyPair != "" && f.password.Data == "" && f.now.Sub(ready) < passwordPatience &&
		f.now.Sub(f.password.AskedAt) >= max(time.Minute, f.password.AskedAt.Sub(ready))
}

func (c *controller) askPassword(_ context.Context, f *facts) (rules.Outcome, error) {
	id := f.status.ID
	return ask(c, f, f.password, func(ctx context.Context, cloud *openstack.Client) (string, error) { return cloud.Password(ctx, id) })
}

func (f *facts) needsConsole() bool { return f.equipping() && mayAsk(f, f.console) }

func (c *controller) askConsole(_ context.Context, f *facts) (rules.Outcome, error) {
	id := f.status.ID
	return ask(c, f, f.console, func(ctx context.Context, cloud *openstack.Client) (string, error) { return cloud.Console(ctx, id) })
}

func (f *facts) details() [2]string { return [2]string{f.password.Data, f.console.Data} }

func (f *facts) secretOutdated() bool { return f.hasServer() && f.details() != f.memo.stored }

func (c *controller) storeDetails(ctx context.Context, f *facts) (rules.Outcome, error) {
	_, err := c.editSecret(ctx, f, func(data map[string][]byte) {
		for key, value := range map[string]string{encryptedPasswordKey: f.password.Data, consoleKey: f.console.Data} {
			if value != "" {
				data[key] = []byte(value)
			}
		}
	})
	if err != nil && !errs.IsPermanent(err) {
		return rules.Outcome{}, err
	}
	if f.memo.stored = f.details(); err != nil && f.running() {
		f.memo.stored = [2]string{}
		return f.fail(err)
	}
	return rules.Acted()
}
