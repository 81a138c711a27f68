package maintenance

import (
	"encoding/json"
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit/looptest"
)

func scheduledHost(endpoint string) host {
	repository := &v1alpha1.Repository{}
	repository.Name, repository.Status.Place = endpoint, endpoint
	return host{repository, &v1alpha1.Schedule{}}
}

// settledFacts are those of a repository with one endpoint and one Schedule, whose prune and check are not due.
func settledFacts() *facts {
	f := &facts{now: time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC), id: "x", state: &repostate.Stored{}, hosts: []host{scheduledHost("a")}}
	updateEndpoints(f)
	assignTasks(f)
	return f
}

func TestPolicy(t *testing.T) {
	type given = []func(*facts)
	var (
		newHost     = func(f *facts) { f.hosts = append(f.hosts, scheduledHost("b")) }
		newEndpoint = func(f *facts) { newHost(f); updateEndpoints(f) }
		unscheduled = func(f *facts) { f.hosts[0].schedule = nil }
		unusable    = func(f *facts) { f.hosts[0].repository.Status.Access.Error = &v1alpha1.Failure{} }
		damaged     = func(f *facts) { f.state.Endpoints[0].Health.Damage.Time = f.now }
		retimed     = func(f *facts) { f.settings.Check = "@daily-random" }
		dormant     = func(f *facts) { f.dormant = true }
		checkDue    = func(f *facts) { f.state.Endpoints[0].Tasks.Check.Next = f.now }
		pruneDue    = func(f *facts) { f.state.Endpoints[0].Tasks.Prune.Next = f.now }
		named       = func(f *facts) { f.nameChild(repostate.Prune, f.hosts[0], f.now) }
		created     = func(f *facts) { named(f); f.state.Run.Created = true }
		noSteps     = func(f *facts) { f.state.Round.Steps = nil }
		markersOld  = func(f *facts) { f.now = f.now.Add(backup.MarkLife) }
		overLimit   = func(f *facts) {
			f.sets = make([]v1alpha1.ActionSet, 10)
			for i := range f.sets {
				f.sets[i].Status.State = v1alpha1.StateFailed
			}
		}
	)
	runIs := func(state v1alpha1.State) func(*facts) {
		return func(f *facts) { f.run = &v1alpha1.ActionSet{Status: v1alpha1.ActionSetStatus{State: state}} }
	}
	stored := func(f *facts) any {
		data, _ := json.Marshal(f.state.State)
		return string(data)
	}
	// The controller has no clients, so a condition that read anything but its facts would panic.
	looptest.Policy(t, controller{}.rules(), settledFacts, stored, []looptest.Row[*facts]{
		{Rule: "ListPlaces", When: "a Repository has a new endpoint", Given: given{newHost, unscheduled}},
		{Rule: "ListPlaces", When: "there is nothing left to remember", Given: given{unscheduled}},
		{Rule: "DropDuties", When: "only damage is left to remember", Given: given{unscheduled, damaged, overLimit}},
		{Rule: "TrimHistory", When: "a check is due", Given: given{overLimit, checkDue}},

		{Rule: "NoteEnd", When: "the run ended before its creation was stored", Given: given{named, runIs(v1alpha1.StateFailed), overLimit}},
		{Rule: "NoteDeletedRun", When: "the run is gone", Given: given{created, pruneDue}},
		{Rule: "NoteCreation", When: "the run was created before a crash", Given: given{named, runIs(v1alpha1.StateRunning)}},
		{Rule: "WithdrawRun", When: "damage was found after a prune was named", Given: given{pruneDue, named, damaged}},
		{Rule: "WithdrawRun", When: "its host is gone", Given: given{pruneDue, named, func(f *facts) { f.state.Run.Host = "gone" }}},
		{Rule: "LaunchRun", When: "a round is needed as well", Given: given{pruneDue, named, newEndpoint}},
		{Rule: "AwaitRun", When: "a round has steps left", Given: given{newEndpoint, beginRound, created, runIs(v1alpha1.StateRunning)}},

		{Rule: "AbandonRound", When: "its markers may be pruned", Given: given{newEndpoint, beginRound, noSteps, markersOld}},
		{Rule: "ConcludeRound", When: "no step is left", Given: given{newEndpoint, beginRound, noSteps}},
		{Rule: "NameStep", When: "a check is due", Given: given{newEndpoint, beginRound, checkDue}},
		{Rule: "BeginRound", When: "the new endpoint has no tasks", Given: given{newEndpoint, checkDue}},

		{Rule: "AssignDuties", When: "the new endpoint has dropped out of its round", Given: given{newEndpoint, beginRound, retimed, func(f *facts) {
			f.dropOut("b")
			abandonRound(f)
		}}},
		{Rule: "Retime", When: "the settings have changed", Given: given{retimed, checkDue, unusable}},
		{Rule: "NoteNoHost", When: "no Repository can be opened", Given: given{checkDue, unusable}},
		{Rule: "NameRun", When: "a prune is due", Given: given{pruneDue}},
		{Rule: "NameRun", When: "a damaged repository is to be checked", Given: given{checkDue, damaged}},
		{Rule: "AwaitDueTime", When: "nothing is due"},
		{Rule: "AwaitDueTime", When: "a damaged repository would be pruned", Given: given{pruneDue, damaged}},
		{Rule: "AwaitDueTime", When: "the daemon runs on demand", Given: given{dormant, retimed, checkDue}},
	})
}
