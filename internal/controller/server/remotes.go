package server

import (
	"cmp"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
)

// settledRewrite is how far a time in the status of a settled Server may fall behind.
const settledRewrite = 5 * time.Minute

func (s seen[T]) status() v1alpha1.RemoteStatus {
	shown := v1alpha1.RemoteStatus{Name: s.name, ReceivedAt: metatime.Micro(s.ReceivedAt)}
	if s.Err != nil {
		shown.Error, shown.ErrorAt = loop.Failure(s.Err).Message, metatime.Micro(s.ErrAt)
	}
	return shown
}

func (f *facts) stored(name string) v1alpha1.RemoteStatus {
	if i := slices.IndexFunc(f.status.Remotes, func(r v1alpha1.RemoteStatus) bool { return r.Name == name }); i >= 0 {
		return f.status.Remotes[i]
	}
	return v1alpha1.RemoteStatus{Name: name}
}

// remotes keeps from status what this process has not asked.
func (f *facts) remotes() (all []v1alpha1.RemoteStatus) {
	own := f.own.status()
	if f.server != nil && f.server != f.own.Data {
		own = v1alpha1.RemoteStatus{Name: own.Name, ReceivedAt: metatime.Micro(f.servers.ReceivedAt)}
	}
	polled := []v1alpha1.RemoteStatus{f.login.status(), f.servers.status(), own, f.addresses.status()}
	for i, remote := range append(polled, f.networks.status(), f.flavors.status(), f.image.status(), f.gateway.status(), f.create.status(), f.ports.status(), f.change.status(),
		f.volumes.status(), f.password.status(), f.console.status()) {
		stored := f.stored(remote.Name)
		// The project's other Servers ask for these too, which is no news of one that is settled.
		if remote.ReceivedAt == nil && remote.Error == "" || !f.running() && slices.Contains([]string{f.networks.name, f.flavors.name, f.image.name}, remote.Name) {
			remote = stored
		}
		remote.ReceivedAt = cmp.Or(remote.ReceivedAt, stored.ReceivedAt)
		// What provisioning has overcome, or an earlier operation has met, is no longer an error.
		detail := remote.Name == f.volumes.name || remote.Name == f.password.name || remote.Name == f.console.name
		if at := metatime.Time(remote.ErrorAt); i >= len(polled) && (at.Before(f.op.StartTime.Time) || !detail && f.op.State == v1alpha1.StateComplete && at.Before(f.op.EndTime.Time)) {
			remote.Error, remote.ErrorAt = "", nil
		}
		if remote.ReceivedAt != nil || remote.Error != "" {
			all = append(all, remote)
		}
	}
	return all
}

// worthWriting reports whether they alone call for a write: an error has come or gone, or a time is too far behind.
func (f *facts) worthWriting(remotes []v1alpha1.RemoteStatus) bool {
	limit := settledRewrite
	if interval, err := budget.Parse(string(f.spec.PollInterval)); err == nil {
		limit = min(limit, max(interval, time.Second))
	}
	if f.running() {
		limit = progress.Interval(f.now.Sub(f.op.StartTime.Time))
	}
	return slices.ContainsFunc(remotes, func(now v1alpha1.RemoteStatus) bool {
		was := f.stored(now.Name)
		return now.Error != was.Error || was.ReceivedAt != nil && metatime.Time(now.ReceivedAt).Sub(was.ReceivedAt.Time) >= limit || metatime.Time(now.ErrorAt).Sub(metatime.Time(was.ErrorAt)) >= limit
	})
}
