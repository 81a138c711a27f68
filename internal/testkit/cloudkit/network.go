package cloudkit

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

type address struct {
	id, ip, description string
	server              *server
	revision            int
	// delay is from its server's turning ACTIVE until it was attached.
	delay time.Duration
}

// Delays says for each attached address how long its server was ACTIVE without it.
func (f *Fake) Delays() (delays []time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.addresses {
		if a.server != nil {
			delays = append(delays, a.delay)
		}
	}
	return delays
}

func decodeAll(r *http.Request) (body object) {
	_ = json.NewDecoder(r.Body).Decode(&body)
	return body
}

func neutronError(status int, kind, format string, args ...any) reply {
	return reply{status, object{"NeutronError": object{"type": kind, "message": fmt.Sprintf(format, args...), "detail": ""}}}
}

func (a *address) show() object {
	shown := object{"id": a.id, "floating_ip_address": a.ip, "description": a.description, "revision_number": a.revision, "status": "DOWN", "port_id": nil}
	if a.server != nil {
		shown["port_id"] = "port-" + a.server.id
	}
	return shown
}

type addressRequest struct {
	Description string
	Port        string `json:"port_id"`
}

func (f *Fake) routeNetwork() {
	const base = " /network/v2.0"
	one := func(method string, answer func(*http.Request, *address) reply) {
		f.handle(method+base+"/floatingips/{id}", func(r *http.Request) reply {
			i := slices.IndexFunc(f.addresses, func(a *address) bool { return a.id == r.PathValue("id") })
			if i < 0 {
				return neutronError(http.StatusNotFound, "FloatingIPNotFound", "Floating IP %s could not be found", r.PathValue("id"))
			}
			if wanted := r.Header.Get("If-Match"); wanted != "" && wanted != fmt.Sprint("revision_number=", f.addresses[i].revision) {
				return neutronError(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed", "Constrained to %s, but current revision is %d", wanted, f.addresses[i].revision)
			}
			return answer(r, f.addresses[i])
		})
	}
	f.handle("GET"+base+"/networks", func(r *http.Request) reply {
		return f.page(r, "networks", []object{
			{"id": "public", "name": "public", "router:external": true}, {"id": "net-1", "name": "private"}, {"id": "isolated", "name": "isolated"},
			{"id": "net-2", "name": "twin"}, {"id": "net-3", "name": "twin"},
		})
	})
	f.handle("GET"+base+"/ports", func(r *http.Request) reply {
		var all []object
		for _, s := range f.servers {
			if f.hasPort(s) && s.id == r.FormValue("device_id") {
				all = append(all, object{"id": "port-" + s.id, "device_id": s.id, "network_id": s.Networks[0].UUID, "fixed_ips": []object{{"ip_address": s.fixedIP}}})
			}
		}
		return f.page(r, "ports", all)
	})
	f.handle("GET"+base+"/floatingips", func(r *http.Request) reply {
		var all []object
		for _, a := range f.addresses {
			all = append(all, a.show())
		}
		return f.page(r, "floatingips", all)
	})
	f.handle("POST"+base+"/floatingips", f.allocate)
	f.handle("PUT"+base+"/quotas/{project}", func(r *http.Request) reply {
		f.mostAddresses = decode[struct{ FloatingIP int }](r, "quota").FloatingIP
		return reply{http.StatusOK, object{}}
	})
	one("PUT", func(r *http.Request, a *address) reply {
		return f.attach(a, decode[addressRequest](r, "floatingip").Port, http.StatusOK)
	})
	one("DELETE", func(_ *http.Request, a *address) reply {
		f.addresses = slices.DeleteFunc(f.addresses, func(other *address) bool { return other == a })
		return reply{status: http.StatusNoContent}
	})
}

func (f *Fake) allocate(r *http.Request) reply {
	if f.mostAddresses >= 0 && len(f.addresses) >= f.mostAddresses {
		return neutronError(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['floatingip'].")
	}
	wanted := decode[addressRequest](r, "floatingip")
	f.allocated++
	a := &address{id: uuid.NewString(), ip: fmt.Sprintf("198.51.%d.%d", 100+f.allocated/250, 2+f.allocated%250), description: wanted.Description}
	got := f.attach(a, wanted.Port, http.StatusCreated)
	if got.status == http.StatusCreated {
		f.addresses = append(f.addresses, a)
	}
	return got
}

// attach takes an address from any other port, as Neutron does.
func (f *Fake) attach(a *address, port string, success int) reply {
	var to *server
	if port != "" {
		i := slices.IndexFunc(f.servers, func(s *server) bool { return "port-"+s.id == port && f.hasPort(s) })
		if i < 0 {
			return neutronError(http.StatusNotFound, "PortNotFound", "Port %s could not be found.", port)
		}
		if to = f.servers[i]; to.Networks[0].UUID != "net-1" {
			return neutronError(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound", "External network public is not reachable from subnet %s.", to.Networks[0].UUID)
		}
		if slices.ContainsFunc(f.addresses, func(other *address) bool { return other != a && other.server == to }) {
			return neutronError(http.StatusConflict, "FloatingIPPortAlreadyAssociated", "Cannot associate floating IP with port %s, as that fixed IP already has a floating IP.", port)
		}
		a.delay = f.Now().Sub(f.builtAt(to))
	}
	a.server = to
	a.revision++
	return reply{success, object{"floatingip": a.show()}}
}
