package dbserver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
)

// pairs reads words such as host=db.
func pairs(text string) map[string]string {
	values := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		values[key] = value
	}
	return values
}

func TestResolve(t *testing.T) {
	dir := t.TempDir()
	services := "# a comment\n[prod]\nhost=prod\n\n[staging]\nhost=staging\nport=6000\nport=1\n[plain]\nuser=app\n"
	if err := os.WriteFile(filepath.Join(dir, ".pg_service.conf"), []byte(services), 0o600); err != nil {
		t.Fatal(err)
	}
	const invalid = ""
	for _, c := range []struct{ why, engine, options, env, workload, want string }{
		{"nothing means the default server", "postgres", "", "", "", "127.0.0.1:5432"},
		{"options outrank variables, field by field", "postgres", "port=06000", "PGHOST=db PGPORT=7000", "", "db:6000"},
		{"each engine has its own variables", "mysql", "", "PGHOST=a MYSQL_HOST=b MYSQL_TCP_PORT=3307", "", "b:3307"},
		{"a service link is no port", "redis", "", "REDIS_PORT=tcp://10.0.0.1:6400 VALKEY_PORT=6401", "", "127.0.0.1:6401"},
		{"MongoDB has the variable of Bitnami's image", "mongodb", "", "MONGO_HOST=db MONGO_PORT=tcp://10.0.0.1:27017 MONGODB_PORT_NUMBER=27018", "", "db:27018"},
		{"TLS has a port of its own", "redis", "tls=require", "REDIS_PORT=1 REDIS_TLS_PORT=2", "", "127.0.0.1:2"},
		{"a socket is a host", "postgres", "host=/srv/pg", "", "", "/srv/pg:5432"},
		{"an IPv6 address gets brackets", "redis", "host=fd00::1", "", "", "[fd00::1]:6379"},
		{"hostaddr is where libpq connects", "postgres", "host=db", "PGHOSTADDR=10.0.0.7", "", "10.0.0.7:5432"},
		{"a service outranks the variables", "postgres", "", "PGSERVICE=staging PGHOST=prod", "", "staging:6000"},
		{"a service may leave the port open", "postgres", "port=7000", "PGSERVICE=prod PGSERVICEFILE=.pg_service.conf", "", "prod:7000"},
		{"a service may not overrule an option", "postgres", "port=7000", "PGSERVICE=staging", "", invalid},
		{"a service has to be found", "postgres", "", "PGSERVICE=other", "", invalid},
		{"a workload is known by its name", "postgres", "", "", "statefulset/pg", "statefulset/pg"},
		{"a variable outranks the workload", "postgres", "", "PGHOST=staging", "statefulset/pg", "staging"},
		{"the option pod outranks a variable", "postgres", "pod=pg-1 port=6000", "PGHOST=staging", "statefulset/pg", "pod/pg-1:6000"},
		{"the option pod needs a workload", "postgres", "pod=pg-1", "PGHOST=staging", "", "staging:5432"},
		{"a mistyped port does not mean the default server", "postgres", "", "PGPORT=60o0", "", invalid},
		{"a port has 16 bits", "mysql", "port=70000", "", "", invalid},
		{"a URL may hold a password", "redis", "host=redis://:secret@db", "", "", invalid},
	} {
		engine := Engines[c.engine]
		given, err := engine.Given(Settings{Options: pairs(c.options), Env: pairs(c.env + " HOME=" + dir), HasPods: c.workload != "", Local: true, Dir: dir})
		if c.want == invalid {
			if !errs.Is(err, errs.Invalid) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: got %v, want a refusal that shows no secret", c.why, err)
			}
		} else if got := engine.Complete(given, c.workload); err != nil || got.String() != c.want || Parse(c.want) != got {
			t.Errorf("%s: got %s (%v), want %s", c.why, got, err, c.want)
		}
	}
}

func TestSpellingsOfOneServerAgree(t *testing.T) {
	servers := [][]string{
		{"127.0.0.1", "localhost", "LOCALHOST.", "::1", "::ffff:127.0.0.1", "/var/run/postgresql/"},
		{"127.0.0.2"},
		{"/srv/a", "/srv/a/"},
		{"/srv/b"},
		{"db.example.com", "DB.example.com."},
		{"pg", "pg.shop", "pg.shop.svc", "pg.shop.svc.cluster.local"},
		{"pg.blog.svc"},
		{"a.example,b.example", "b.example a.example"},
	}
	seen := map[Address]bool{}
	for _, spellings := range servers {
		first := Address{Host: spellings[0]}.Canonical("shop")
		for _, host := range spellings {
			if got := (Address{Host: host}).Canonical("shop"); got != first || seen[got] {
				t.Errorf("%s is %s, want %s and no other server's address", host, got, first)
			}
		}
		seen[first] = true
	}
}

func TestWorkloadPort(t *testing.T) {
	for _, c := range []struct{ env, declared, want string }{
		{"", "", "6379"},
		{"", "9121 6379", "6379"},
		{"", "6400 9121", "6400"},
		{"REDIS_PORT_NUMBER=none REDIS_PORT=6500", "6379", "6500"},
	} {
		env := pairs(c.env)
		env["BELAY_PORTS"] = c.declared
		if got := Engines["redis"].WorkloadPort(nil, env); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
