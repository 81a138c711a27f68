// Package maintain connects ActionSets with what the installation knows of a repository.
// It tells a forget, a prune or a check what to keep and what is damaged, and stores what any run has found out.
package maintain

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/retention"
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
	switch maintenance := &spec.Maintenance; spec.Operation {
	case protocol.Check:
		// Only a check of everything can show that the damage is gone.
		maintenance.CheckCount = state.At(a.RepositoryPlace).Health.CheckCount
		maintenance.ReadAll = maintenance.ReadAll || damaged
	case protocol.ForgetOne:
		maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, l.Cache, client.UnsafeDisableDeepCopy)
		return err
	case protocol.ForgetExpired, protocol.Prune:
		if damaged {
			return errs.New(errs.Suspect, "%s", finding.Describe())
		}
		if maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, l.Cache, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		rules, err := l.retentionAt(ctx, a, &state.State)
		for _, rule := range rules {
			rule.Passive = rule.Passive || maintenance.Schedule != "" && (rule.Schedule != maintenance.Schedule || rule.Namespace != namespace)
			if !rule.Passive || rule.Adopt != nil {
				maintenance.Rules = append(maintenance.Rules, rule)
			}
		}
		return err
	}
	return nil
}

// retentionAt gathers the rules of all Schedules that use the action's repository, in any namespace.
func (l RepositoryStates) retentionAt(ctx context.Context, a *v1alpha1.ActionStatus, state *repostate.State) ([]retention.Rule, error) {
	users, err := l.UsersOf(ctx, a.RepositoryID)
	var rules []retention.Rule
	for _, user := range users {
		for _, schedule := range user.Schedules {
			rule, flaw := repostate.RuleOf(schedule, l.Installation)
			if _, unknown := cron.Zone(rule.Zone); flaw != nil || unknown != nil {
				rule.Policy, rule.Zone = retention.Policy{}, "" // so it keeps all, while its status names the flaw
			}
			rule.Passive = rule.Passive || !state.Same(user.Repository.Status.Place, a.RepositoryPlace)
			rules = append(rules, rule)
		}
	}
	return rules, err
}
