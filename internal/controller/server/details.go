package server

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// A server's details are its volumes, its password and its console URL. Provisioning asks for each once, and goes on if that fails.

// passwordWindow is how long after provisioning a guest may post its password.
const passwordWindow = 30 * time.Minute

// isDetail reports whether the query of that name reads one of the details.
func (f *facts) isDetail(name string) bool {
	return name == f.volumes.name || name == f.password.name || name == f.console.name
}

// mayAsk reports whether a detail may be requested now: once during provisioning, and afterwards whenever the server is ours and no
// pause applies.
func mayAsk[T any](f *facts, s snapshot[T]) bool {
	if f.configuring() {
		return s.Due(f.op.StartTime.Time)
	}
	return f.server != nil && !f.marksLost() && !f.server.Deleting() && !s.Loading() && f.due(latest(s.notBefore, f.retryAfter))
}

func (f *facts) needsVolumes() bool {
	if !mayAsk(f, f.volumes) || f.configuring() {
		return mayAsk(f, f.volumes)
	}
	return f.volumes.stale(f.serverAsOf) && (len(f.server.Volumes) != len(f.status.Volumes) ||
		slices.ContainsFunc(f.status.Volumes, func(v v1alpha1.AttachedVolume) bool { return !slices.Contains(f.server.Volumes, v.ID) }))
}

// needsPassword reports whether to ask for the guest's password. After provisioning it holds at doubling intervals, if the server has
// a key pair to which the guest can encrypt a password.
func (f *facts) needsPassword() bool {
	if !mayAsk(f, f.password) || f.configuring() {
		return mayAsk(f, f.password)
	}
	ready := metatime.Time(f.op.EndTime)
	return f.spec.KeyPair != "" && f.password.Data == "" && f.now.Sub(ready) < passwordWindow &&
		f.now.Sub(f.password.AskedAt) >= max(time.Minute, f.password.AskedAt.Sub(ready))
}

func (f *facts) needsConsole() bool { return f.configuring() && mayAsk(f, f.console) }

func (f *facts) details() [2]string { return [2]string{f.password.Data, f.console.Data} }

func (f *facts) secretOutdated() bool { return f.hasServer() && f.details() != f.memo.storedDetails }

func (c *controller) storeDetails(ctx context.Context, f *facts) (rules.Outcome, error) {
	_, err := c.editSecret(ctx, f.objectFacts, func(data map[string][]byte) {
		for key, value := range map[string]string{encryptedPasswordKey: f.password.Data, consoleKey: f.console.Data} {
			if value != "" {
				data[key] = []byte(value)
			}
		}
	})
	if err != nil && !errs.IsPermanent(err) {
		return rules.Outcome{}, err
	}
	if err != nil && f.running() {
		f.memo.storedDetails = [2]string{}
		return f.fail(err)
	}
	f.memo.storedDetails = f.details()
	return rules.Acted()
}
