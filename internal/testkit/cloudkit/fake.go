// Package cloudkit gives tests an OpenStack project: the lab's if E2E_OPENSTACK names its Keystone, and else
// that of a fake which has the same things in it and answers as the lab does.
package cloudkit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

type object = map[string]any

// Fake is Keystone, Nova, Neutron and Glance. Its fields may be set before its first request.
type Fake struct {
	Now       func() time.Time
	BuildTime time.Duration
	PageSize  int

	mu        sync.Mutex
	routes    *http.ServeMux
	requests  int
	secrets   map[string]string
	servers   []*server
	addresses []*address
	keyPairs  []string
	allocated int
	// mostServers and mostAddresses are quotas, with -1 for none.
	mostServers, mostAddresses int
}

const (
	projectID = "0123456789abcdef0123456789abcdef"
	token     = "valid-token"
	// ImageID is that of lab-image in the fake.
	ImageID = "5f1b0a52-0000-4000-8000-000000000001"
)

type reply struct {
	status int
	body   any
}

func fault(status int, kind, format string, args ...any) reply {
	return reply{status, object{kind: object{"code": status, "message": fmt.Sprintf(format, args...)}}}
}

// NewFake has an empty project.
func NewFake() *Fake {
	f := &Fake{Now: time.Now, BuildTime: time.Second, PageSize: 1000, routes: http.NewServeMux(), secrets: map[string]string{}, mostServers: -1, mostAddresses: -1}
	f.handle("POST /identity/v3/auth/tokens", f.login)
	f.handle("POST /identity/v3/users/{user}/application_credentials", func(*http.Request) reply {
		id, secret := uuid.NewString(), uuid.NewString()
		f.secrets[id] = secret
		return reply{http.StatusCreated, object{"application_credential": object{"id": id, "secret": secret}}}
	})
	f.handle("GET /image/v2/images", func(r *http.Request) reply {
		images := []object{}
		if cmp.Or(r.FormValue("name"), "lab-image") == "lab-image" {
			images = append(images, object{"id": ImageID, "name": "lab-image", "status": "active"})
		}
		return reply{http.StatusOK, object{"images": images}}
	})
	f.routeCompute()
	f.routeNetwork()
	return f
}

func (f *Fake) handle(pattern string, answer func(*http.Request) reply) {
	f.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests++
		f.advance()
		got := fault(http.StatusUnauthorized, "error", "The request you have made requires authentication.")
		if r.Header.Get("X-Auth-Token") == token || strings.HasSuffix(pattern, "/auth/tokens") {
			got = answer(r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Subject-Token", token)
		if w.WriteHeader(got.status); got.body != nil {
			_ = json.NewEncoder(w).Encode(got.body)
		}
	})
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) { f.routes.ServeHTTP(w, r) }

// Requests counts all so far.
func (f *Fake) Requests() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests
}

func decode[T any](r *http.Request, key string) T {
	var body map[string]T
	_ = json.NewDecoder(r.Body).Decode(&body)
	return body[key]
}

func origin(r *http.Request) string {
	if r.TLS != nil {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

func (f *Fake) login(r *http.Request) reply {
	auth := decode[struct {
		Identity struct {
			Password    struct{ User struct{ Password string } }
			Application struct{ ID, Secret string } `json:"application_credential"`
		}
		Scope *struct{ Project struct{ Name string } }
	}](r, "auth")
	application := auth.Identity.Application
	if auth.Identity.Password.User.Password != Password && (application.Secret == "" || f.secrets[application.ID] != application.Secret || auth.Scope != nil) {
		return fault(http.StatusUnauthorized, "error", "The request you have made requires authentication.")
	}
	project := projectID
	if auth.Scope != nil && auth.Scope.Project.Name == "admin" {
		project = strings.Repeat("a", 32)
	}
	var catalog []object
	for kind, path := range map[string]string{"compute": "/compute/v2.1", "network": "/network", "image": "/image", "identity": "/identity/v3"} {
		catalog = append(catalog, object{"type": kind, "endpoints": []object{{"interface": "public", "region": "RegionOne", "region_id": "RegionOne", "url": origin(r) + path}}})
	}
	return reply{http.StatusCreated, object{"token": object{"expires_at": "2999-01-01T00:00:00Z", "project": object{"id": project}, "user": object{"id": "demo"}, "catalog": catalog}}}
}

// page gives any full page a next link, even the last.
func (f *Fake) page(r *http.Request, key string, all []object) reply {
	query := r.URL.Query()
	if marker := query.Get("marker"); marker != "" {
		i := slices.IndexFunc(all, func(item object) bool { return item["id"] == marker })
		if i < 0 {
			return fault(http.StatusBadRequest, "badRequest", "marker [%s] not found", marker)
		}
		all = all[i+1:]
	}
	limit, _ := strconv.Atoi(query.Get("limit"))
	limit = min(cmp.Or(limit, f.PageSize), f.PageSize)
	body := object{key: append([]object{}, all[:min(limit, len(all))]...)}
	if len(all) >= limit {
		query.Set("marker", fmt.Sprint(all[limit-1]["id"]))
		body[key+"_links"] = []object{{"rel": "next", "href": origin(r) + r.URL.Path + "?" + query.Encode()}}
	}
	return reply{http.StatusOK, body}
}
