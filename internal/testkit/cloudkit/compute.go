package cloudkit

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

const deleteTime = 300 * time.Millisecond

type order struct {
	Name, ImageRef, FlavorRef, AdminPass string

	KeyName        string                  `json:"key_name"`
	SecurityGroups []struct{ Name string } `json:"security_groups"`
	Devices        []struct{ UUID string } `json:"block_device_mapping_v2"`
	Networks       []struct{ UUID string }
	Metadata       map[string]string
	Tags           []string
}

type server struct {
	order
	id, fixedIP      string
	created, deleted time.Time
	locked, stopped  bool
}

func (f *Fake) builtAt(s *server) time.Time { return s.created.Add(f.BuildTime) }

func (f *Fake) status(s *server) string {
	switch {
	case f.Now().Before(f.builtAt(s)):
		return "BUILD"
	case s.FlavorRef == "2":
		return "ERROR"
	case s.stopped:
		return "SHUTOFF"
	}
	return "ACTIVE"
}

// hasPort holds from half way through the build until the deletion begins.
func (f *Fake) hasPort(s *server) bool {
	return s.FlavorRef != "2" && s.deleted.IsZero() && f.Now().Sub(s.created) >= f.BuildTime/2
}

func (f *Fake) advance() {
	f.servers = slices.DeleteFunc(f.servers, func(s *server) bool { return !s.deleted.IsZero() && f.Now().Sub(s.deleted) >= deleteTime })
}

func (f *Fake) show(s *server) object {
	shown := object{"id": s.id, "name": s.Name, "status": f.status(s), "metadata": s.Metadata, "tags": s.Tags, "created": s.created.UTC().Format(time.RFC3339), "addresses": object{}}
	switch f.status(s) {
	case "BUILD":
		shown["OS-EXT-STS:task_state"] = "spawning"
	case "ERROR":
		shown["fault"] = object{"code": 500, "message": "No valid host was found. "}
	default:
		addresses := []object{{"addr": s.fixedIP, "OS-EXT-IPS:type": "fixed"}}
		for _, a := range f.addresses {
			if a.server == s {
				addresses = append(addresses, object{"addr": a.ip, "OS-EXT-IPS:type": "floating"})
			}
		}
		shown["addresses"], shown["OS-SRV-USG:launched_at"] = object{"net": addresses}, f.builtAt(s).UTC().Format("2006-01-02T15:04:05.000000")
	}
	if !s.deleted.IsZero() {
		shown["OS-EXT-STS:task_state"] = "deleting"
	}
	shown["os-extended-volumes:volumes_attached"] = s.volumes()
	return shown
}

func (s *server) volumes() []object {
	volumes := []object{}
	for range s.Devices {
		volumes = append(volumes, object{"id": "volume-" + s.id, "volumeId": "volume-" + s.id, "device": "/dev/vda"})
	}
	return volumes
}

func (f *Fake) routeCompute() {
	const base = " /compute/v2.1"
	one := func(method, rest string, answer func(*http.Request, *server) reply) {
		f.handle(method+base+"/servers/{id}"+rest, func(r *http.Request) reply {
			if i := slices.IndexFunc(f.servers, func(s *server) bool { return s.id == r.PathValue("id") }); i >= 0 {
				return answer(r, f.servers[i])
			}
			return fault(http.StatusNotFound, "itemNotFound", "Instance %s could not be found.", r.PathValue("id"))
		})
	}
	f.handle("POST"+base+"/servers", f.create)
	f.handle("GET"+base+"/servers/detail", func(r *http.Request) reply {
		var all []object
		for _, s := range slices.Backward(f.servers) {
			if tag := r.FormValue("tags"); tag == "" || slices.Contains(s.Tags, tag) {
				all = append(all, f.show(s))
			}
		}
		return f.page(r, "servers", all)
	})
	f.handle("GET"+base+"/flavors/detail", func(r *http.Request) reply {
		return f.page(r, "flavors", []object{{"id": "1", "name": "lab-small"}, {"id": "2", "name": "lab-huge"}})
	})
	f.handle("POST"+base+"/os-keypairs", func(r *http.Request) reply {
		f.keyPairs = append(f.keyPairs, decode[struct{ Name string }](r, "keypair").Name)
		return reply{http.StatusCreated, object{}}
	})
	f.handle("PUT"+base+"/os-quota-sets/{project}", func(r *http.Request) reply {
		f.mostServers = decode[struct{ Instances int }](r, "quota_set").Instances
		return reply{http.StatusOK, object{}}
	})
	one("GET", "", func(_ *http.Request, s *server) reply { return reply{http.StatusOK, object{"server": f.show(s)}} })
	one("DELETE", "", f.delete)
	one("GET", "/os-volume_attachments", func(_ *http.Request, s *server) reply {
		return reply{http.StatusOK, object{"volumeAttachments": s.volumes()}}
	})
	one("GET", "/os-server-password", func(*http.Request, *server) reply { return reply{http.StatusOK, object{"password": ""}} })
	one("POST", "/remote-consoles", func(*http.Request, *server) reply {
		return reply{http.StatusOK, object{"remote_console": object{"url": "http://127.0.0.1:6080/vnc_lite.html?path=%3Ftoken%3D" + uuid.NewString()}}}
	})
	one("PUT", "/metadata", func(r *http.Request, s *server) reply {
		s.Metadata = decode[map[string]string](r, "metadata")
		return reply{http.StatusOK, object{}}
	})
	one("POST", "/action", func(r *http.Request, s *server) reply {
		for action := range decodeAll(r) {
			s.locked, s.stopped = action == "lock" || s.locked && action != "unlock", s.stopped || action == "os-stop"
		}
		return reply{status: http.StatusAccepted}
	})
}

func (f *Fake) create(r *http.Request) reply {
	wanted := decode[order](r, "server")
	switch {
	case r.Header.Get("X-Openstack-Nova-Api-Version") < "2.52":
		return fault(http.StatusBadRequest, "badRequest", "Additional properties are not allowed ('tags' was unexpected)")
	case wanted.ImageRef != ImageID && len(wanted.Devices) == 0:
		return fault(http.StatusBadRequest, "badRequest", "Can not find requested image")
	case wanted.KeyName != "" && !slices.Contains(f.keyPairs, wanted.KeyName):
		return fault(http.StatusBadRequest, "badRequest", "Invalid key_name provided.")
	case len(wanted.SecurityGroups) > 0 && wanted.SecurityGroups[0].Name != "default":
		return fault(http.StatusBadRequest, "badRequest", "Unable to find security_group with name or id '%s'", wanted.SecurityGroups[0].Name)
	case f.mostServers >= 0 && len(f.servers) >= f.mostServers:
		return fault(http.StatusForbidden, "forbidden", "Quota exceeded for instances: Requested 1, but already used %d of %d instances", len(f.servers), f.mostServers)
	}
	f.allocated++
	s := &server{order: wanted, id: uuid.NewString(), created: f.Now(), fixedIP: fmt.Sprintf("10.0.%d.%d", f.allocated/250, 2+f.allocated%250)}
	if wanted.Networks[0].UUID == "public" {
		s.fixedIP = fmt.Sprint("198.51.100.", 2+f.allocated%250)
	}
	f.servers = append(f.servers, s)
	return reply{http.StatusAccepted, object{"server": object{"id": s.id, "adminPass": wanted.AdminPass}}}
}

func (f *Fake) delete(_ *http.Request, s *server) reply {
	if s.locked {
		return fault(http.StatusConflict, "conflictingRequest", "Instance %s is locked", s.id)
	}
	if s.deleted.IsZero() {
		s.deleted = f.Now()
	}
	for _, a := range f.addresses {
		if a.server == s {
			a.server = nil
			a.revision++
		}
	}
	return reply{status: http.StatusNoContent}
}
