// Package maintain connects ActionSets with what the installation knows of a repository.
// It tells a forget, a prune or a check what to keep and what is damaged, and stores what any run has found out.
package maintain

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/storage/wal"
)

// RepositoryStates is the function.RepositoryStates that keeps its knowledge in the state of each repository.
type RepositoryStates struct{ loop.Env }

// CompleteJob adds retention rules, pinned backups and known damage to the maintenance job of an action in a namespace.
// It runs just before the worker starts, so an edit or a finding made during the wait for the lock counts.
func (l RepositoryStates) CompleteJob(ctx context.Context, namespace string, a *v1alpha1.ActionStatus, spec *protocol.Job) error {
	state, err := repostate.Read(ctx, l.Client, l.Namespace, a.RepositoryID)
	if err != nil {
		return err
	}
	finding, damaged := state.DamageAt(a.RepositoryPlace)
	maintenance := &spec.Maintenance
	if spec.Operation == protocol.Check {
		// Only a check of everything can show that the damage is gone.
		maintenance.CheckCount = state.At(a.RepositoryPlace).Health.CheckCount
		maintenance.ReadAll = maintenance.ReadAll || damaged
		return nil
	}
	users, err := l.UsersOf(ctx, a.RepositoryID)
	if err != nil {
		return err
	}
	if namespace == l.Namespace {
		users = l.Trusted(users)
	}
	if err := refuseAtGateway(users, a.RepositoryURL, spec.Operation); err != nil {
		return err
	}
	switch spec.Operation {
	case protocol.ForgetOne:
		maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, l.Cache, client.UnsafeDisableDeepCopy)
	case protocol.ForgetExpired, protocol.Prune:
		if damaged {
			return errs.New(errs.Suspect, "%s", finding.Describe())
		}
		maintenance.HasTenant = slices.ContainsFunc(users, func(user loop.User) bool { return user.Repository.Spec.Tenant != nil })
		maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, l.Cache, client.UnsafeDisableDeepCopy)
		l.addRetention(maintenance, namespace, users, a, &state.State)
	case protocol.CopyBackups:
		l.addRetention(maintenance, namespace, users, a, &state.State)
		err = cmp.Or(l.refuseForeignCopy(users, a.CopyFromID), l.limitCopy(ctx, namespace, spec))
	case protocol.AddPassword, protocol.RemovePassword:
		err = l.addOtherRepositories(ctx, maintenance, users)
	}
	return err
}

// refuseAtGateway explains what the gateway would refuse with no more than a status.
func refuseAtGateway(users []loop.User, url string, operation protocol.Operation) error {
	if operation == protocol.Identify || operation == protocol.CopyBackups {
		return nil
	}
	for _, user := range users {
		if own := user.Repository; own.Spec.Tenant != nil && own.Spec.Tenant.URL == url {
			return errs.New(errs.Refused, "a namespace can only add to the repository of the BackupPolicy %s; "+
				"an administrator can do this with --repository %s -n %s", own.Labels[v1alpha1.LabelBackupPolicy], own.Name, own.Namespace)
		}
	}
	return nil
}

// addRetention adds the rules of all Schedules that use the action's repository. If the job names one of its namespace, only that one forgets.
func (l RepositoryStates) addRetention(job *protocol.Maintenance, namespace string, users []loop.User, a *v1alpha1.ActionStatus, state *repostate.State) {
	for _, user := range users {
		for _, schedule := range user.Schedules {
			rule, flaw := repostate.RuleOf(schedule, l.Installation)
			if _, unknown := cron.Zone(rule.Zone); flaw != nil || unknown != nil {
				rule.Policy, rule.Zone = retention.Policy{}, "" // so it keeps all, while its status names the flaw
			}
			if schedule.Spec.Maintains != nil && schedule.Namespace != l.Namespace {
				continue // It would otherwise decide on the backups of another namespace.
			}
			isOther := job.Schedule != "" && (schedule.Name != job.Schedule || schedule.Namespace != namespace)
			rule.Passive = rule.Passive || isOther || !state.Same(user.Repository.Status.Place, a.RepositoryPlace)
			if !rule.Passive || rule.Adopt != nil {
				job.Rules = append(job.Rules, rule)
			}
		}
	}
}

// refuseForeignCopy keeps the backups of two namespaces of one name apart, since a recovery would give both to the later one.
func (l RepositoryStates) refuseForeignCopy(users []loop.User, sourceID string) error {
	for _, user := range users {
		own := user.Repository
		if !l.HoldsTenant(own) || own.Spec.CopyOf == "" || own.TenantKey() != "" && own.Spec.Tenant.UID == sourceID {
			continue
		}
		if status := own.Status.Tenant; status != nil && status.Error != nil {
			return loop.Error(status.Error)
		}
		return errs.New(errs.NeedsConsent, "the Repository %s takes copies from %s alone, once its BackupPolicy has set it up", own.Name, own.Spec.CopyOf)
	}
	return nil
}

// limitCopy says whose backups a Schedule's copy is for.
func (l RepositoryStates) limitCopy(ctx context.Context, namespace string, spec *protocol.Job) error {
	if spec.Source == nil {
		return errs.New(errs.Invalid, "the action has nothing to copy from; name a Repository in its copyFrom")
	}
	name := spec.Maintenance.Schedule
	if name == "" {
		return nil
	}
	schedule := v1alpha1.Schedule{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	err := l.Cache.Get(ctx, client.ObjectKeyFromObject(&schedule), &schedule)
	if schedule.Spec.Maintains == nil { // A BackupPolicy copies all backups of its namespace.
		spec.Maintenance.CopyOf = &protocol.Maker{Namespace: namespace, Schedule: name}
	}
	return client.IgnoreNotFound(err) // The backups of a deleted Schedule still carry its name.
}

// addOtherRepositories names the repositories that share the password and may have no Repository: archives of WAL, and a BackupPolicy's.
func (l RepositoryStates) addOtherRepositories(ctx context.Context, job *protocol.Maintenance, users []loop.User) error {
	for _, user := range users {
		for _, schedule := range user.Schedules {
			if continuous := schedule.Status.Continuous; continuous != nil {
				job.Archives = append(job.Archives, wal.Key(l.Installation, schedule.Namespace, schedule.Name, continuous.Server()))
			}
		}
		repository := user.Repository
		if !l.InCluster() || repository.Namespace != l.Namespace {
			continue
		}
		var policies v1alpha1.BackupPolicyList
		if err := l.Cache.List(ctx, &policies); err != nil {
			return err
		}
		for _, policy := range policies.Items {
			if policy.Name == repository.Name {
				job.TenantsAt = policy.Spec.Store.URL
			} else if slices.ContainsFunc(policy.Spec.Copies, func(each v1alpha1.Copy) bool { return each.Repository == repository.Name }) {
				job.TenantsAt = repository.Spec.URL
			}
		}
	}
	return nil
}
