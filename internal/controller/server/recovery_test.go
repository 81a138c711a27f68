package server

import (
	"context"
	"net/http"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestServerKeepsItsAddressUntilAnotherCanBeHad(t *testing.T) {
	s := newWorld(t)
	other, db := s.provide("other", ""), s.provide("db", "")
	s.edit("db", "floatingIP: {mode: Reuse, address: 203.0.113.9}")
	s.await("db", "Error NotFound")
	s.edit("db", "floatingIP: {address: "+other.FloatingIP+"}")
	s.await("db", "Error InUse")
	testkit.Equal(t, s.address(db.FloatingIP).Port, db.PortID)
}

func TestServerListIsNotSpoiltByARefusedRenewal(t *testing.T) {
	s := newWorld(t)
	s.provide("db", "")
	s.inject(both(on(getServers, 1, expiredToken), on("POST /auth/tokens", 1, answer(http.StatusUnauthorized, `{"error": {"message": "no"}}`))))
	s.until(func() string { return s.standing("db") }, func() bool { return remote(s.get("db").Status, "servers").Error != "" })
	s.spend(time.Minute)
	testkit.Equal(t, remote(s.get("db").Status, "servers").Error, "")
}

func TestServerListIsNotSpoiltByAnAccountThatMayNotList(t *testing.T) {
	s := newWorld(t)
	limited := s.cloud.Credentials("demo")
	limited["OS_USER_DOMAIN_NAME"] = []byte("Default")
	s.store("limited", limited)
	db := s.provide("db", "")
	s.inject(forbiddenTo(`"name":"Default"`, getServers))
	for _, name := range []string{"a", "b"} {
		s.declare(name, "cloud: {secretName: limited}")
	}
	for _, name := range []string{"a", "b"} {
		s.await(name, "Error Forbidden", "Policy does not allow it")
	}
	s.spend(time.Minute)
	testkit.Equal(t, remote(s.get("db").Status, "servers").Error, "")
	s.deleteByHand(db.ID)
	s.spend(time.Minute)
	testkit.Contains(t, s.standing("db"), "Gone")
}

func TestServerIsGoneOnceRecreateIsWithdrawn(t *testing.T) {
	s := newWorld(t)
	db := s.provide("db", "recreate: true")
	s.cloud.Limit(0, -1)
	s.deleteByHand(db.ID)
	s.await("db", "Error QuotaExceeded")
	s.edit("db", "recreate: false")
	s.spend(time.Second)
	testkit.Contains(t, s.standing("db"), "Gone Deleted")
}

func TestServerNamesItsSecretDespiteALostWrite(t *testing.T) {
	s := newWorld(t)
	lost := false
	s.api = interceptor.NewClient(api, interceptor.Funcs{
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, _ ...client.SubResourceUpdateOption) error {
			if server, is := o.(*v1alpha1.Server); is && server.Status.SecretName != "" && !lost {
				lost = true
				return errInjected
			}
			return c.Status().Update(ctx, o)
		},
	})
	s.restart()
	s.inject(on("POST /servers/ID/remote-consoles", -1, answer(http.StatusNotImplemented, "")))
	testkit.Equal(t, s.provide("db", "").SecretName, "server-db")
}

func TestServerStuckInDeletingIsDeletedAgain(t *testing.T) {
	s := newWorld(t)
	s.provide("db", "")
	s.inject(both(s.listsLack(3*time.Hour), on(getServer, -1, rewrite(func(body map[string]any) {
		if server, is := body["server"].(map[string]any); is {
			server["OS-EXT-STS:task_state"] = "deleting"
		}
	}))))
	s.delete("db")
	testkit.Equal(t, len(s.made("DELETE /servers")), 1)
}
