package overview

import (
	"cmp"
	"slices"

	"belay.dev/belay/internal/storage/dbserver"
)

// One source can stand for several database servers, as when variables and not options name them.

// sameServer compares two canonical servers. A host or a port that is not known matches any.
func sameServer(a, b string) bool {
	return a == b || dbserver.Parse(a).Matches(dbserver.Parse(b))
}

// canonicalServer is the one spelling of a server that status uses.
func canonicalServer(server string) string {
	if server == "" {
		return ""
	}
	return dbserver.Parse(server).Canonical("").String()
}

func serverName(source, server string) string { return source + ",server=" + server }

// byServer divides the application of a source into one for each database server, if that has several.
func (s *standing) byServer(whole Application) []Application {
	var servers []string
	note := func(saved *Backup) {
		if saved.Server != "" && !slices.ContainsFunc(servers, func(known string) bool { return sameServer(known, saved.Server) }) {
			servers = append(servers, saved.Server)
		}
	}
	for _, c := range s.candidates {
		note(c.backup)
	}
	for _, lost := range s.lost {
		note(lost)
	}
	if len(servers) < 2 {
		return []Application{whole}
	}
	applications := make([]Application, len(servers))
	for i, server := range servers {
		app := whole
		app.Name, app.source, app.LastBackup = serverName(whole.Name, server), whole.Name, s.best(server).backup
		applications[i] = app
	}
	return applications
}

// applicationOf is the name by which applications are blamed for a problem.
func (o *Overview) applicationOf(p Problem) string {
	if p.server != "" {
		name := serverName(p.source, p.server)
		if slices.ContainsFunc(o.Applications, func(app Application) bool { return app.Namespace == p.Namespace && app.Name == name }) {
			return name
		}
	}
	return cmp.Or(p.source, p.Object())
}
