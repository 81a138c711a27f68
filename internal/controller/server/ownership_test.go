package server

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/testkit"
)

func (s *site) address(ip string) openstack.Address {
	s.Helper()
	all := s.cloud.Addresses()
	i := slices.IndexFunc(all, func(a openstack.Address) bool { return a.IP == ip })
	if i < 0 {
		s.Fatal(ip, "has been released")
	}
	return all[i]
}

func TestServerDeletedInTheCloud(t *testing.T) {
	s := newWorld(t)
	first := s.provide("db", "")

	t.Log("neither a list that lacks it nor a proxy's 404 means that")
	s.inject(both(s.listsLack(time.Hour), on(getServer, -1, answer(404, "<html>"))))
	s.spend(5 * time.Minute)
	s.await("db", "Ready", "404")
	s.inject(nil)

	s.deleteByHand(first.ID)
	status := s.await("db", "Gone Deleted")
	testkit.Equal(t, []any{meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled) == nil, status.Exports, remote(status, "server").Error}, []any{true, []v1alpha1.ExportedValue(nil), ""})
	s.restart()
	s.edit("db", "timeout: 2h")
	s.spend(10 * time.Minute)
	s.await("db", "Gone")
	s.cloud.Want(0, 0)
	for len(s.events.Events) > 0 {
		testkit.Contains(t, <-s.events.Events, "Normal")
	}

	s.edit("db", "recreate: true")
	second := s.await("db", "Ready")
	s.deleteByHand(second.ID)
	s.await("db", "Provisioning")
	third := s.await("db", "Ready")
	testkit.Equal(t, len(slices.Compact([]string{first.ID, second.ID, third.ID})), 3)
	s.cloud.Want(1, 1)

	s.cloud.Call("POST compute/servers/"+third.ID+"/action", `{"os-stop": null}`)
	s.await("db", "Stopped", "SHUTOFF")
}

func TestServerNeverTakesAnAddress(t *testing.T) {
	s := newWorld(t)
	other := s.provide("other", "floatingIP: {mode: Never}")
	id, ip := s.cloud.Allocate()
	s.cloud.Move(id, other.PortID)
	s.declare("db", "floatingIP: {mode: Reuse, address: "+ip+"}")
	s.await("db", "Error InUse", ip, other.PortID)
	s.cloud.Want(1, 1)

	t.Log("nor one that is attached between the look and the request")
	s.cloud.Move(id, "")
	s.inject(on("PUT", 1, func(_ string, _ *http.Request, next send) (*http.Response, error) {
		s.cloud.Move(id, other.PortID)
		return next()
	}))
	s.retry("db")
	s.await("db", "Error InUse")
	testkit.Equal(t, []any{s.address(ip).Port, s.made("PUT")[0].status}, []any{other.PortID, http.StatusPreconditionFailed})

	s.cloud.Move(id, "")
	s.retry("db")
	db := s.await("db", "Ready")
	testkit.Equal(t, []string{db.FloatingIP, s.address(ip).Port}, []string{ip, db.PortID})

	t.Log("the user's is only detached, and ours is released")
	s.edit("db", "floatingIP: {mode: Always, address: null}")
	own := s.await("db", "Ready").FloatingIP
	testkit.Equal(t, []any{s.address(ip).Port, s.address(own).Port}, []any{"", db.PortID})
	s.edit("db", "floatingIP: {mode: Reuse, address: "+id+"}")
	testkit.Equal(t, s.await("db", "Ready").FloatingIP, ip)
	s.cloud.Want(2, 1)
	s.delete("db")
	testkit.Equal(t, s.address(ip).Port, "")
	s.cloud.Want(1, 1)
}

func TestServerAndItsOwnAddressAreParted(t *testing.T) {
	s := newWorld(t)
	other, db := s.provide("other", "floatingIP: {mode: Never}"), s.provide("db", "")
	id := s.address(db.FloatingIP).ID
	s.cloud.Move(id, "")
	s.await("db", "Provisioning")
	testkit.Equal(t, []string{s.await("db", "Ready").FloatingIP, s.address(db.FloatingIP).Port}, []string{db.FloatingIP, db.PortID})

	s.cloud.Move(id, other.PortID)
	s.await("db", "Error InUse")
	s.delete("db")
	testkit.Equal(t, s.address(db.FloatingIP).Port, other.PortID)
	s.delete("other")
	s.cloud.Want(0, 1)
}

func TestServerIsKeptAndAdopted(t *testing.T) {
	s := newWorld(t)
	first := s.provide("db", "deletionPolicy: Orphan")
	password := s.secret("server-db")["adminPassword"]
	s.delete("db")
	s.declare("db", "")
	s.await("db", "Error NotOurs", first.ID, "adopt")
	s.delete("db")
	s.cloud.Want(1, 1)

	second := s.provide("db", "adopt: true, deletionPolicy: KeepAddress")
	testkit.Equal(t, []any{second.ID, second.FloatingIP, s.secret("server-db")["adminPassword"], len(s.made(postServer))}, []any{first.ID, first.FloatingIP, password, 1})

	t.Log("a locked server holds up the deletion")
	s.cloud.Call("POST compute/servers/"+first.ID+"/action", `{"lock": null}`)
	s.beginDeletion("db")
	s.await("db", "Error Refused", "is locked")
	s.cloud.Call("POST compute/servers/"+first.ID+"/action", `{"unlock": null}`)
	testkit.Must(t, s.patch("db", "metadata: {annotations: {belay.dev/retry: again}}"))
	s.await("db", "absent")
	s.cloud.Want(0, 1)
}

func TestServerThatMayHoldDataIsLeftAlone(t *testing.T) {
	s := newWorld(t)
	db := s.provide("db", "")
	s.inject(s.seemsTo("ERROR", time.Hour))
	s.await("db", "Error ObjectFailed")
	s.retry("db")
	s.await("db", "Error ObjectFailed")
	s.cloud.Want(1, 1)
	s.inject(nil)
	s.retry("db")
	s.await("db", "Ready")

	t.Log("nor is one deleted that has lost its marks")
	s.cloud.Call("PUT compute/servers/"+db.ID+"/metadata", `{"metadata": {"team": "other"}}`)
	s.await("db", "Error NotOurs")
	s.delete("db")
	s.cloud.Want(1, 1)
	testkit.Equal(t, len(s.made("DELETE")), 0)
}

func TestServerGoesWithItsNamespace(t *testing.T) {
	s := newWorld(t)
	s.provide("db", "")
	s.remove("cloud")
	s.delete("db")
	s.cloud.Want(0, 0)
}

func TestServerLeavesItsCopyAlone(t *testing.T) {
	s := newWorld(t)
	s.provide("db", "")
	s.spend(5 * time.Minute)
	s.cloud.Call("POST compute/servers", "%s", s.made(postServer)[0].body)
	if s.cloud.Fake == nil { // there only seconds have passed
		s.inject(on(getServers, -1, rewrite(func(body map[string]any) {
			if all, _ := body["servers"].([]any); len(all) == 2 {
				all[0].(map[string]any)["created"] = "2999-01-01T00:00:00Z"
			}
		})))
	}
	s.spend(2 * time.Minute)
	s.delete("db")
	s.cloud.Want(1, 0)
}

func TestServerThatIsSuspendedIsNotMade(t *testing.T) {
	s := newWorld(t)
	s.declare("a", "suspend: true")
	s.spend(time.Minute)
	testkit.Equal(t, len(s.made(postServer)), 0)
	testkit.Contains(t, s.standing("a"), " Suspended: ")
	s.edit("a", "suspend: false")
	s.await("a", "Ready")
	s.delete("a")
}

func TestServerThatAnotherFinalizerHoldsIsNotMadeAgain(t *testing.T) {
	s := newWorld(t)
	s.provide("db", "")
	testkit.Must(t, s.patch("db", "metadata: {finalizers: ["+s.get("db").Finalizers[0]+", example.com/held]}"))
	s.beginDeletion("db")
	s.until(func() string { return s.standing("db") }, func() bool { return len(s.get("db").Finalizers) == 1 })
	s.touch("db")
	s.spend(time.Hour)
	s.cloud.Want(0, 0)
	testkit.Equal(t, len(s.made(postServer)), 1)
}
