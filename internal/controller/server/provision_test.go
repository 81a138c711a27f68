package server

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cloudkit"
)

func remote(status v1alpha1.ServerStatus, name string) v1alpha1.RemoteStatus {
	return (&facts{objectFacts: &objectFacts{status: &status}}).storedRemote(name)
}

func (s *site) keyPair() string {
	name := "key-" + rand.String(6)
	s.cloud.Call("POST compute/os-keypairs", `{"keypair": {"name": %q}}`, name)
	return name
}

func TestServerFromStartToEnd(t *testing.T) {
	s := newWorld(t)
	var shown []float64
	s.afterReconcile = func(name string) {
		shown = append(shown, progress.ParsePercent(s.get(name).Status.Progress.PercentCompleted))
	}
	s.store("init", openstack.Credentials{"userData": []byte("abcd")}) // this looks like base64
	status := s.provide("db", "keyPair: "+s.keyPair()+", securityGroups: [default], userDataFrom: {secretName: init}")
	s.afterReconcile = nil

	server, address, secret := s.cloud.Servers()[0], s.cloud.Addresses()[0], s.secret("server-db")
	owner := openstack.Owner{Installation: s.id, Object: string(s.get("db").UID)}
	testkit.Equal(t, []any{server.Marks, owner.Owns(address), address.Port}, []any{openstack.Marks{Owner: owner, Name: s.namespace + "/db", Attempt: 1}, true, status.PortID})
	testkit.Equal(t, []any{status.ID, status.FixedIPs, status.FloatingIP, string(status.Exports[0].Value.Raw)}, []any{server.ID, server.FixedIPs, address.IP, `"` + address.IP + `"`})
	testkit.Contains(t, s.made(postServer)[0].body, "belay-installation-"+s.id, "belay-object-"+owner.Object, `"key_name":"key-`, `"name":"default"`,
		base64.StdEncoding.EncodeToString([]byte("abcd")), `"adminPass":"`+string(secret["adminPassword"])+`"`)
	testkit.Contains(t, string(secret["consoleURL"]), "token")

	var steps []string
	for _, step := range status.Operation.Steps {
		steps = append(steps, step.Name)
		testkit.Equal(t, step.Duration != "", true)
	}
	testkit.Equal(t, steps, []string{"prepare", "create", "build", "address", "details"})
	testkit.Equal(t, []any{slices.IsSorted(shown), len(slices.Compact(shown)) > 5, status.Progress.PercentCompleted}, []any{true, true, "100.00"})
	for _, name := range []string{"login", "server", "networks", "ports", "floatingIPs", "volumes", "password", "console"} {
		testkit.Equal(t, []any{name, remote(status, name).ReceivedAt != nil, remote(status, name).Error}, []any{name, true, ""})
	}

	t.Log("a password that the guest posts later is stored")
	s.inject(on("GET /servers/ID/os-server-password", -1, answer(200, `{"password": "c2VhbGVk"}`)))
	s.until(func() string { return "no password" }, func() bool { return string(s.secret("server-db")["encryptedPassword"]) == "c2VhbGVk" })

	testkit.Contains(t, s.patch("db", "spec: {flavor: lab-huge}").Error(), "Invalid value", "flavor")
	s.delete("db")
	s.cloud.Want(0, 0)
	testkit.Equal(t, []any{s.secret("server-db"), s.secret("init") != nil}, []any{map[string][]byte(nil), true})
}

func TestServersOfTwoInstallations(t *testing.T) {
	first := newWorld(t)
	second, names := first.install(), []string{"web", "web-2", "db"}
	for _, name := range names {
		first.declare(name, "")
		second.declare(name, "")
	}
	owned := map[*site][]string{}
	for _, s := range first.sites {
		for _, name := range names {
			status := s.await(name, "Ready")
			owned[s] = append(owned[s], status.ID, status.PortID)
		}
		testkit.Equal(t, []int{len(s.made(postServer)), len(s.made(postAddress)), len(s.made("POST /auth")), len(s.made("POST /servers/ID/remote-consoles"))}, []int{3, 3, 1, 3})
	}
	first.cloud.Want(6, 6)
	for _, name := range names {
		first.delete(name)
	}
	first.spend(5 * time.Minute)
	first.cloud.Want(3, 3)
	testkit.Equal(t, []int{len(first.made("DELETE")), len(second.made("DELETE")), len(first.made("PUT"))}, []int{6, 0, 0})
	for s, other := range map[*site]*site{first: second, second: first} {
		for _, made := range s.made("") {
			// A 404 is how a deletion ends, and a list's marker is no more than a place in it.
			target, _, _ := strings.Cut(made.url, "marker=")
			if made.status >= 400 && (made.status != 404 || made.what+" " != getServer) || slices.ContainsFunc(owned[other], func(id string) bool { return strings.Contains(target+made.body, id) }) {
				t.Error("a call failed, or touched the other's:", made)
			}
		}
		for len(s.events.Events) > 0 {
			testkit.Contains(t, <-s.events.Events, "Normal")
		}
	}
	second.await("db", "Ready")
}

func TestServerThatCannotBeMade(t *testing.T) {
	for _, c := range []struct {
		why, spec string
		servers   int
		want      []string
	}{
		{"an unknown image", "image: lab-imgae", -1, []string{"NotFound", `image "lab-imgae"`, `"lab-image"`}},
		{"an unknown image id", "image: 5f1b0a52-0000-4000-8000-00000000dead", -1, []string{"Refused", "Can not find requested image", "400"}},
		{"an unknown flavor", "flavor: small", -1, []string{"NotFound", `flavor "small"`}},
		{"an ambiguous network", "network: twin", -1, []string{"Ambiguous", "network", `"twin"`}},
		{"no network among several", "network: ''", -1, []string{"Ambiguous", "isolated, private"}},
		{"an unknown key pair", "keyPair: none", -1, []string{"Refused", "key_name"}},
		{"an unknown security group", "securityGroups: [none]", -1, []string{"Refused", "none"}},
		{"an unknown external network", "floatingIP: {network: private}", -1, []string{"NotFound", `external network "private"`}},
		{"an unknown address", "floatingIP: {mode: Reuse, address: 192.0.2.1}", -1, []string{"NotFound", "floating IP 192.0.2.1"}},
		{"no user data", "userDataFrom: {secretName: cloud}", -1, []string{"MissingKey", `key "userData"`}},
		{"no credentials", "cloud: {secretName: none}", -1, []string{"NotFound", "Secret none"}},
		{"no quota", "", 0, []string{"QuotaExceeded", "Quota exceeded for instances"}},
		{"no host", "flavor: lab-huge", -1, []string{"ObjectFailed", "No valid host was found", "belay retry"}},
	} {
		t.Run(c.why, func(t *testing.T) {
			s := newWorld(t)
			s.cloud.Limit(c.servers, -1)
			s.declare("db", c.spec)
			s.await("db", "Error", c.want...)
			asked := len(s.made(postServer))
			s.restart()
			s.spend(5 * time.Minute)
			s.await("db", "Error", c.want...)
			s.cloud.Want(0, 0)
			testkit.Equal(t, []any{asked <= 1, len(s.made(postServer))}, []any{true, asked})
			if c.why == "no host" || c.why == "an unknown image" {
				s.edit("db", "image: lab-image, flavor: lab-small")
				s.await("db", "Ready")
				s.cloud.Want(1, 1)
			}
			s.delete("db")
			s.cloud.Want(0, 0)
			testkit.Equal(t, s.secret("server-db"), nil)
		})
	}
}

func TestServerThatCannotHaveItsAddress(t *testing.T) {
	s := newWorld(t)
	s.declare("cut-off", "network: isolated")
	s.await("cut-off", "Error NoRouter", "is not reachable from subnet", "ExternalGatewayForFloatingIPNotFound")
	s.cloud.Limit(-1, 0)
	s.declare("late", "")
	s.await("late", "Error QuotaExceeded", "floatingip")
	s.spend(15 * time.Minute)
	s.cloud.Want(2, 0)
	testkit.Equal(t, len(s.made(postAddress)), 2)

	s.cloud.Limit(-1, 1)
	s.retry("late")
	s.await("late", "Ready")
	s.edit("cut-off", "floatingIP: {mode: Never}")
	status := s.await("cut-off", "Ready")
	testkit.Equal(t, []string{string(status.Exports[0].Value.Raw), remote(status, "change").Error}, []string{`"` + status.FixedIPs[0] + `"`, ""})
	s.cloud.Want(2, 1)
}

func TestServerBuildOfTwentyMinutes(t *testing.T) {
	testkit.Slow(t)
	s := newWorld(t)
	s.inject(s.seemsTo("BUILD", 20*time.Minute))
	active := s.clock.Now().Add(20 * time.Minute)
	s.provide("db", "")
	s.cloud.Want(1, 1)
	if delay := s.made(postAddress)[0].end.Sub(active); delay < 0 || delay > 6*time.Second {
		t.Error("the address came after", delay)
	}
}

func TestServerCredentials(t *testing.T) {
	s := newWorld(t)
	wrong := s.cloud.Credentials("demo")
	wrong["OS_PASSWORD"] = []byte("canary")
	s.store("cloud", wrong)
	s.declare("db", "")
	s.await("db", "Error WrongPassword", "requires authentication")
	s.spend(time.Hour)
	testkit.Equal(t, len(s.made("POST /auth")), 1)

	t.Log("a corrected Secret is enough, here with an application credential in clouds.yaml")
	made := s.cloud.Call("POST identity/users/"+s.cloud.UserID+"/application_credentials", `{"application_credential": {"name": %q}}`, rand.String(8))
	s.store("cloud", openstack.Credentials{"clouds.yaml": fmt.Appendf(nil, "clouds: {any: {auth_type: v3applicationcredential, auth: {auth_url: %q, project_name: demo, application_credential_id: %q, application_credential_secret: %q}}}",
		s.cloud.AuthURL, made["id"], made["secret"])})
	s.await("db", "Ready")

	t.Log("an expired token is renewed")
	logins := len(s.made("POST /auth"))
	s.inject(on(getServers, 1, expiredToken))
	s.spend(2 * time.Minute)
	testkit.Equal(t, []any{len(s.made("POST /auth")) - logins, remote(s.await("db", "Ready"), "servers").Error}, []any{1, ""})

	t.Log("in another project the server is not taken for gone")
	s.store("cloud", s.cloud.Credentials("admin"))
	s.await("db", "Error Invalid", s.get("db").Status.Project)
	s.beginDeletion("db")
	s.spend(time.Minute)
	s.await("db", "Error Invalid")
	s.cloud.Want(1, 1)
	s.store("cloud", s.cloud.Credentials("demo"))
	s.await("db", "absent")
	s.cloud.Want(0, 0)
}

func TestOnlyOnTheFake(t *testing.T) {
	if cloudkit.Lab != "" {
		t.Skip("the lab has no Cinder, one external network, and no public fixed addresses")
	}
	s := newWorld(t)
	status := s.provide("new", "bootVolume: {sizeGiB: 20, type: ssd}, availabilityZone: z, floatingIP: {mode: Never}")
	s.provide("old", "image: '', bootVolume: {id: v-1}, network: public")
	testkit.Contains(t, s.made(postServer)[0].body, `"imageRef":""`, `"availability_zone":"z"`,
		`{"boot_index":0,"delete_on_termination":true,"destination_type":"volume","source_type":"image","uuid":"`+cloudkit.ImageID+`","volume_size":20,"volume_type":"ssd"}`)
	testkit.Contains(t, s.made(postServer)[1].body, `{"boot_index":0,"delete_on_termination":false,"destination_type":"volume","source_type":"volume","uuid":"v-1"}`)
	testkit.Equal(t, status.Volumes, []v1alpha1.AttachedVolume{{ID: "volume-" + status.ID, Device: "/dev/vda"}})
	s.cloud.Want(2, 0)

	s.inject(both(both(on("GET /networks", -1, answer(200, `{"networks": [{"id": "a", "router:external": true}, {"id": "b", "router:external": true}, {"id": "net-1", "name": "private"}]}`)),
		on("GET /routers", -1, answer(200, `{"routers": [{"id": "r", "external_gateway_info": {"network_id": "b"}}]}`))),
		on("GET /ports", -1, rewrite(func(body map[string]any) {
			if ports, _ := body["ports"].([]any); len(ports) == 0 {
				body["ports"] = []any{map[string]any{"id": "leg", "device_id": "r"}}
			}
		}))))
	s.provide("routed", "")
	testkit.Contains(t, s.made(postAddress)[0].body, `"floating_network_id":"b"`)
}
