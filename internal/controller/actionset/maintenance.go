package actionset

import (
	"context"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/worker"
)

// addRepositoryState adds retention rules, pinned backups and known damage to a maintenance job.
// It runs just before the worker starts, so an edit or a finding made during the wait for the lock counts.
func (c controller) addRepositoryState(ctx context.Context, a action, spec *worker.Spec) error {
	state, err := repostate.Read(ctx, c.Client, c.Namespace, a.RepositoryID)
	if err != nil {
		return err
	}
	finding, damaged := state.DamageAt(a.RepositoryPlace)
	switch maintenance := &spec.Maintenance; spec.Operation {
	case protocol.Check:
		// Only a check of everything can show that the damage is gone.
		maintenance.Turn = state.At(a.RepositoryPlace).Health.Turn
		maintenance.ReadAll = maintenance.ReadAll || damaged
	case protocol.ForgetOne:
		maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, c.Cache, client.UnsafeDisableDeepCopy)
		return err
	case protocol.ForgetExpired, protocol.Prune:
		if damaged {
			return errs.New(errs.Suspect, "%s", finding.Describe())
		}
		if maintenance.Held, err = repostate.BackupsPinnedByModules(ctx, c.Cache, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		rules, err := c.retentionAt(ctx, a, &state.State)
		for _, rule := range rules {
			rule.Passive = rule.Passive || maintenance.Schedule != "" && (rule.Schedule != maintenance.Schedule || rule.Namespace != a.facts.set.Namespace)
			if !rule.Passive || rule.Adopt != nil {
				maintenance.Rules = append(maintenance.Rules, rule)
			}
		}
		return err
	}
	return nil
}

// retentionAt gathers the rules of all Schedules that use the action's repository, in any namespace.
func (c controller) retentionAt(ctx context.Context, a action, state *repostate.State) ([]retention.Rule, error) {
	users, err := c.UsersOf(ctx, a.RepositoryID)
	var rules []retention.Rule
	for _, user := range users {
		for _, schedule := range user.Schedules {
			rule, flaw := repostate.RuleOf(schedule, c.Installation)
			if _, unknown := cron.Zone(rule.Zone); flaw != nil || unknown != nil {
				rule.Policy, rule.Zone = retention.Policy{}, "" // so it keeps all, while its status names the flaw
			}
			rule.Passive = rule.Passive || !state.Same(user.Repository.Status.Place, a.RepositoryPlace)
			rules = append(rules, rule)
		}
	}
	return rules, err
}

// findings returns what the action has learnt about the health of its repository.
func (a action) findings() (health repostate.Health) {
	for _, each := range a.Steps() {
		end := metatime.Time(each.EndTime).UTC()
		if each.Damage != "" {
			health.Damage = repostate.Finding{Time: end, ActionSet: a.facts.set.Namespace + "/" + a.facts.set.Name, Message: each.Damage}
		}
		switch does := (step{Step: each}).function().Maintains; {
		case each.State == v1alpha1.StateFailed && each.Error != nil && each.Error.Reason == string(errs.Damaged):
			health.Damage = repostate.Finding{Time: end, ActionSet: a.facts.set.Namespace + "/" + a.facts.set.Name, Message: each.Error.Message}
		case each.State != v1alpha1.StateComplete:
		case does == protocol.Prune:
			health.LastPrune = end
		case does == protocol.Check:
			subset, _ := strconv.Atoi(each.Output[protocol.OutputTurn])
			health.LastCheck = end
			health.Turn = subset + 1
			if each.Output[protocol.OutputRead] == restic.Everything.String() {
				health.SoundAt = end
			}
		}
	}
	return health
}

// recordFindings stores the findings in the repository's state. It runs before the locks are released, so that no prune gets in between.
func (c controller) recordFindings(ctx context.Context, f *facts) error {
	for _, a := range f.actions() {
		found := a.findings()
		result, drilled := drill.ResultOf(f.set, a.index)
		losses, checked := a.losses()
		if found == (repostate.Health{}) && !checked && !drilled || a.RepositoryID == "" {
			continue
		}
		state, err := repostate.Read(ctx, c.Client, c.Namespace, a.RepositoryID)
		if err != nil {
			return err
		}
		state.Amend(a.RepositoryPlace, func(endpoint *repostate.Endpoint) {
			if checked {
				endpoint.Losses = losses
			}
			endpoint.Health.Merge(found)
			if drilled {
				endpoint.Drills = repostate.MergeDrills(endpoint.Drills, result)
			}
		})
		if err := state.Write(ctx, c.Client); err != nil {
			return err
		}
	}
	return nil
}
