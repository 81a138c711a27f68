package database

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

const (
	// A restore waits this long for a server that does not listen yet. The official images first set themselves up
	// with a server that has no port, and their pod may be Ready meanwhile.
	podPatience  = 3 * time.Minute
	hostPatience = 10 * time.Second
	connectPause = 500 * time.Millisecond
)

// candidate is a host, and the server or the error that was found there.
type candidate struct {
	host   string
	server Server
	err    error
}

// Connect returns the one primary among the run's hosts. A backup also takes a replica that is the only host.
func Connect(ctx context.Context, engine Engine, run *Run) (Server, error) {
	run.Login = engine.Login(run)
	found := surveyThroughMesh(ctx, engine, run)
	chosen, err := choose(found, run)
	if i := slices.IndexFunc(found, func(c candidate) bool { return c.err != nil }); i >= 0 && err == nil && run.Env[protocol.EveryHostVariable] != "" {
		err = errs.New(errs.CommandFailed, "cannot tell whether %s is a replica (%v); check that server", run.address(found[i].host), found[i].err)
		chosen = candidate{}
	}
	for _, each := range found {
		if each.server != nil && each.server != chosen.server {
			each.server.Close()
		}
		if each.err != nil && err == nil {
			run.Warnf("cannot use %s, so it was passed over: %v", run.address(each.host), each.err)
		}
	}
	if err != nil {
		return nil, err
	}
	if chosen.server.Replica() {
		run.Warnf("%s is a replica, so the backup is only as new as it is", chosen.host)
	}
	run.Logf("Using %s%s.", run.address(chosen.host), run.asUser())
	return chosen.server, nil
}

// surveyThroughMesh first tries the Service by which a service mesh reaches the only pod, if there is one.
func surveyThroughMesh(ctx context.Context, engine Engine, run *Run) []candidate {
	service := run.meshHost()
	if service == "" {
		return survey(ctx, engine, run, run.Hosts)
	}
	byService := survey(ctx, engine, run, []string{service})
	if byService[0].err == nil {
		return byService
	}
	byPod := survey(ctx, engine, run, run.Hosts)
	if byPod[0].err == nil {
		return byPod
	}
	return append(byService, byPod...)
}

// meshHost returns the cluster IP that leads to the run's port of the application's pod. It returns nothing if the user has named a host.
func (r *Run) meshHost() string {
	for address := range strings.FieldsSeq(r.Env[protocol.MeshVariable]) {
		host, port, _ := net.SplitHostPort(address)
		if port == r.Port && slices.Equal(r.Hosts, []string{r.Env["BELAY_HOSTS"]}) {
			return host
		}
	}
	return ""
}

// survey logs in to each host. A restore tries again while there is no primary, and a server may still be starting.
func survey(ctx context.Context, engine Engine, run *Run, hosts []string) []candidate {
	patience := hostPatience
	if run.Env["BELAY_HOSTS"] != "" {
		patience = podPatience
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found := make([]candidate, len(hosts))
	for first := true; ; first = false {
		for i, host := range hosts {
			if first || found[i].starting() {
				found[i] = candidate{host: host}
				if server, err := engine.Connect(ctx, run, host); err != nil {
					found[i].err = err
				} else {
					found[i].server = server
				}
			}
		}
		if run.Action != Restore || slices.ContainsFunc(found, candidate.primary) || !slices.ContainsFunc(found, candidate.starting) {
			return found
		}
		if first {
			run.Logf("Waiting up to %s for the server to listen.", patience)
		}
		select {
		case <-waiting.Done():
			return found
		case <-time.After(connectPause):
		}
	}
}

func (c candidate) primary() bool { return c.server != nil && !c.server.Replica() }

func (c candidate) starting() bool {
	return errors.Is(c.err, ErrStarting) || errors.Is(c.err, syscall.ECONNREFUSED)
}

func choose(found []candidate, run *Run) (candidate, error) {
	var chosen candidate
	var primaries, replicas, refusals []string
	for _, each := range found {
		switch {
		case errs.IsPermanent(each.err): // such as a missing program, which no other host would cure
			return candidate{}, each.err
		case each.err != nil:
			refusals = append(refusals, fmt.Sprintf("%s: %v", run.address(each.host), each.err))
		case each.primary():
			chosen, primaries = each, append(primaries, each.host)
		default:
			replicas = append(replicas, each.host)
		}
	}
	const naming = "--option pod=NAME or --option host=HOST"
	switch {
	case len(primaries) == 1:
		return chosen, nil
	case len(primaries) > 1:
		return candidate{}, errs.New(errs.Ambiguous, "there are %d primaries (%s), and each may hold other data; take one at a time with %s",
			len(primaries), strings.Join(primaries, " "), naming)
	case len(replicas) == 0:
		why, cure := strings.Join(refusals, "; "), "check that the server runs, and the options host, port, user and secret"
		if strings.Contains(why, "x509: ") {
			cure = "give the server's CA with --option caFile=FILE, and connect by a name that its certificate has"
		}
		return candidate{}, errs.New(errs.CommandFailed, "cannot log in%s (%s); %s", run.asUser(), why, cure)
	case run.Action == Restore || len(found) > 1:
		return candidate{}, errs.New(errs.CommandFailed, "found only replicas or read-only servers (%s); name the primary with %s",
			strings.Join(replicas, " "), naming)
	}
	return found[0], nil
}

func (r *Run) address(host string) string { return net.JoinHostPort(host, r.Port) }

func (r *Run) asUser() string {
	if r.Login.User == "" {
		return ""
	}
	return " as " + r.Login.User
}
