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

// settledStatusLag is how far a time in the status of a settled Server may fall behind.
const settledStatusLag = 5 * time.Minute

func (s snapshot[T]) status() v1alpha1.RemoteStatus {
	shown := v1alpha1.RemoteStatus{Name: s.name, ReceivedAt: metatime.Micro(s.ReceivedAt)}
	if s.Err != nil {
		shown.Error, shown.ErrorAt = loop.Failure(s.Err).Message, metatime.Micro(s.ErrAt)
	}
	return shown
}

func (f *facts) storedRemote(name string) v1alpha1.RemoteStatus {
	if i := slices.IndexFunc(f.status.Remotes, func(r v1alpha1.RemoteStatus) bool { return r.Name == name }); i >= 0 {
		return f.status.Remotes[i]
	}
	return v1alpha1.RemoteStatus{Name: name}
}

// remotes returns the new value of status.remotes. It keeps the stored entry of each query that this process has not sent.
func (f *facts) remotes() (all []v1alpha1.RemoteStatus) {
	own := f.byID.status()
	if f.server != nil && f.server != f.byID.Data {
		own = v1alpha1.RemoteStatus{Name: own.Name, ReceivedAt: metatime.Micro(f.servers.ReceivedAt)}
	}
	polled := []v1alpha1.RemoteStatus{f.login.status(), f.servers.status(), own, f.addresses.status()}
	onDemand := []v1alpha1.RemoteStatus{
		f.networks.status(), f.flavors.status(), f.image.status(), f.gateway.status(), f.create.status(),
		f.ports.status(), f.change.status(), f.volumes.status(), f.password.status(), f.console.status(),
	}
	for i, remote := range slices.Concat(polled, onDemand) {
		stored := f.storedRemote(remote.Name)
		neverAnswered := remote.ReceivedAt == nil && remote.Error == ""
		// The project's other Servers send these queries too, and their answers say nothing about a settled Server.
		irrelevant := !f.running() && slices.Contains([]string{f.networks.name, f.flavors.name, f.image.name}, remote.Name)
		if neverAnswered || irrelevant {
			remote = stored
		}
		remote.ReceivedAt = cmp.Or(remote.ReceivedAt, stored.ReceivedAt)
		if i >= len(polled) && f.errorIsObsolete(remote) {
			remote.Error, remote.ErrorAt = "", nil
		}
		if remote.ReceivedAt != nil || remote.Error != "" {
			all = append(all, remote)
		}
	}
	return all
}

// errorIsObsolete reports whether a query's error is from an earlier operation, or was overcome by provisioning.
func (f *facts) errorIsObsolete(remote v1alpha1.RemoteStatus) bool {
	at := metatime.Time(remote.ErrorAt)
	return at.Before(f.op.StartTime.Time) || !f.isDetail(remote.Name) && f.op.State == v1alpha1.StateComplete && at.Before(f.op.EndTime.Time)
}

// worthWriting reports whether the remotes alone justify a write of the status: an error has come or gone, or a time is too far
// behind.
func (f *facts) worthWriting(remotes []v1alpha1.RemoteStatus) bool {
	limit := settledStatusLag
	if interval, err := budget.Parse(string(f.spec.PollInterval)); err == nil {
		limit = min(limit, max(interval, time.Second))
	}
	if f.running() {
		limit = progress.Interval(f.now.Sub(f.op.StartTime.Time))
	}
	return slices.ContainsFunc(remotes, func(now v1alpha1.RemoteStatus) bool {
		was := f.storedRemote(now.Name)
		return now.Error != was.Error ||
			was.ReceivedAt != nil && metatime.Time(now.ReceivedAt).Sub(was.ReceivedAt.Time) >= limit ||
			metatime.Time(now.ErrorAt).Sub(metatime.Time(was.ErrorAt)) >= limit
	})
}
