package dbserver

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// applyLibpq returns where libpq really connects: a service's entries outrank the variables, and hostaddr outranks host.
// option is the part of the given address that came from options, which a service must not silently overrule.
func applyLibpq(given, option Address, s Settings) (Address, error) {
	service, err := readService(s)
	if err != nil {
		return Address{}, err
	}
	defined := Address{Host: service["host"], Port: cmp.Or(portNumber(service["port"]), service["port"])}
	if !option.Canonical("").Matches(defined.Canonical("")) {
		return Address{}, errs.New(errs.Invalid, "the service in PGSERVICE and the options name different servers; give only one of them")
	}
	actual := defined.Or(given)
	actual.Host = cmp.Or(service["hostaddr"], s.Env["PGHOSTADDR"], actual.Host)
	return actual, nil
}

// readService returns the entries of the service that PGSERVICE names, from the first file that defines it.
func readService(s Settings) (map[string]string, error) {
	const cure = "name the server with --option host=HOST --option port=PORT instead"
	name := s.Env["PGSERVICE"]
	if name == "" {
		return nil, nil
	}
	if !s.Local {
		return nil, errs.New(errs.Invalid, "in a cluster Belay cannot tell which server PGSERVICE means; %s", cure)
	}
	for _, file := range []string{
		cmp.Or(s.Env["PGSERVICEFILE"], filepath.Join(s.Env["HOME"], ".pg_service.conf")),
		filepath.Join(cmp.Or(s.Env["PGSYSCONFDIR"], "/etc/postgresql-common"), "pg_service.conf"),
	} {
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.Dir, file)
		}
		if entries := section(readSmallFile(file), name); entries != nil {
			return entries, nil
		}
	}
	return nil, errs.New(errs.Invalid, "no readable service file defines the service in PGSERVICE; name the file with --env PGSERVICEFILE=FILE, or %s", cure)
}

// readSmallFile returns nothing for what is not a readable, regular file of up to 1 MiB.
func readSmallFile(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	data, _ := os.ReadFile(name)
	return string(data)
}

// section reads one section of a service file, or returns nil. As in libpq, the first value of a key counts.
func section(text, name string) (entries map[string]string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, "=")
		switch {
		case entries != nil && strings.HasPrefix(line, "["):
			return entries
		case strings.HasPrefix(line, "["+name+"]"):
			entries = map[string]string{}
		case entries != nil && entries[key] == "":
			entries[key] = value
		}
	}
	return entries
}

// Service returns the entries of the service that a worker's PGSERVICE names, or nil. The operator has refused one that it cannot find.
func Service(env map[string]string) map[string]string {
	entries, _ := readService(Settings{Env: env, Local: true})
	return entries
}
