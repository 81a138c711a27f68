package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"belay.dev/belay/internal/agent/database"
)

const odd = "-o'd\"d =,\\é\n\\gexec \xff"

func equal[T any](t *testing.T, why string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(roles{}, role{}, setting{}, membership{}, parameterGrant{}, programs{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", why, diff)
	}
}

func TestQuotingSurvivesTokenizing(t *testing.T) {
	for _, text := range []string{odd, "'", `\`, `\'`, `"`, "E", "TO"} {
		values, rest, _ := match(tokenize("SET "+ident(text)+" TO "+literal(text)), "SET ? TO ?")
		equal(t, text, values, []string{text, text})
		equal(t, text, len(rest), 0)
	}
}

func TestConninfoTakesAnyName(t *testing.T) {
	config, err := pgconn.ParseConfig(address{"host": "/run/a b", "user": odd}.conninfo("host=other " + odd))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "the parts", []string{config.Host, config.User, config.Database}, []string{"/run/a b", odd, "host=other " + odd})
}

func TestRolesSurviveTheirScript(t *testing.T) {
	want := roles{
		roles: []*role{
			{name: odd, flags: roleFlags, limit: "3", password: "SCRAM$" + odd, validUntil: "infinity", comment: odd, settings: []setting{{"search_path", `a, "b c"`}, {"my.note", odd}}},
			{name: "LOGIN", limit: noLimit},
		},
		memberships: []membership{{role: "LOGIN", member: odd, admin: true}, {role: "pg_monitor", member: odd, detailed: true, set: true}, {role: "pg_monitor", member: "LOGIN"}},
		grants:      []parameterGrant{{"ALTER SYSTEM", "work_mem", odd, true}, {"SET", "log_statement", "public", false}},
	}
	got, err := parseRoles(want.script())
	equal(t, "the error", err, nil)
	equal(t, "the roles", got, want)
	if _, err := parseRoles(`SELECT 'DROP ROLE app' WHERE NOT false \gexec`); !errors.Is(err, errUnknownStatement) {
		t.Errorf("got %v for a statement that no version writes", err)
	}
}

func TestRolesOfTheFirstFormat(t *testing.T) {
	got, err := parseRoles(`CREATE TEMPORARY TABLE known AS SELECT rolname FROM pg_catalog.pg_roles;
SELECT 'CREATE ROLE app LOGIN CONNECTION LIMIT -1 PASSWORD ''md5x''' WHERE NOT '{app}' <@ ARRAY(TABLE known) \gexec
SELECT 'ALTER ROLE app SET work_mem TO ''7MB''' WHERE NOT '{app}' <@ ARRAY(TABLE known) \gexec
SELECT 'GRANT app TO master WITH ADMIN true, INHERIT false, SET false' WHERE NOT '{master,app}' <@ ARRAY(TABLE known) \gexec
SELECT 'GRANT app TO master WITH ADMIN false, INHERIT true, SET true' WHERE NOT '{master,app}' <@ ARRAY(TABLE known) \gexec
`)
	equal(t, "the error", err, nil)
	equal(t, "the roles", got, roles{
		roles:       []*role{{name: "app", flags: []string{"LOGIN"}, limit: noLimit, password: "md5x", settings: []setting{{"work_mem", "7MB"}}}},
		memberships: []membership{{role: "app", member: "master", detailed: true, admin: true, inherit: true, set: true}},
	})
}

func TestExistingRoleOnlyGains(t *testing.T) {
	changes, kept := compareRole(
		&role{name: "app", flags: []string{"CREATEDB", "LOGIN"}, limit: "5", password: "old", validUntil: "2001-01-01", settings: []setting{{"a", "1"}, {"b", "1"}}},
		&role{name: "app", flags: []string{"SUPERUSER", "LOGIN"}, limit: "9", settings: []setting{{"a", "2"}}},
	)
	var statements []string
	for _, change := range changes {
		statements = append(statements, change.sql)
	}
	equal(t, "the changes", statements, []string{`ALTER ROLE "app" CREATEDB`, `ALTER ROLE "app" SET "b" TO '1'`})
	equal(t, "what stays", kept, []string{`SUPERUSER of "app"`, `CONNECTION LIMIT of "app"`, `the setting a of "app"`})
}

func TestMissingMembership(t *testing.T) {
	creator, full := membership{detailed: true, admin: true}, membership{detailed: true, admin: true, inherit: true, set: true}
	for _, c := range []struct {
		why    string
		wanted membership
		actual *membership
		major  int
		want   string
	}{
		{"a creator is not granted ADMIN again", full, &creator, 18, `GRANT "" TO "" WITH INHERIT true, SET true`},
		{"nothing is taken away", creator, &full, 18, ""},
		{"an old membership has the role's rights", membership{}, &creator, 18, `GRANT "" TO "" WITH INHERIT true, SET true`},
		{"an old server knows only ADMIN", full, nil, 15, `GRANT "" TO "" WITH ADMIN OPTION`},
		{"an old server would make a mere creator a member", creator, nil, 15, ""},
	} {
		equal(t, c.why, missingMembership(c.wanted, c.actual, c.major), c.want)
	}
}

func TestBestPrograms(t *testing.T) {
	found := []programs{{"path", 16}, {"new", 18}, {"old", 14}}
	for major, want := range map[int]string{14: "old", 15: "path", 17: "new", 19: "path", 0: "path"} {
		equal(t, "the folder", bestFor(major, found).dir, want)
	}
}

func TestErrorsQuoteNoRowAndNoStatement(t *testing.T) {
	err := terse(&database.ToolError{Outcome: "failed", Output: `pg_restore: error: could not execute query: ERROR:  permission denied
DETAIL:  Failing row contains (secret).
Command was: CREATE USER MAPPING OPTIONS (password 'secret');
psql:<stdin>:12: ERROR:  no role
pg_restore: warning: errors ignored on restore: 2`})
	equal(t, "the message", err.Error(), "failed: permission denied; no role")
	failure, _ := errors.AsType[*clientError](err)
	equal(t, "the count", failure.ignored, 2)
}

func TestCreateUnderAnotherName(t *testing.T) {
	d := definition{owner: "app", create: `CREATE DATABASE "a WITH TABLESPACE = b" WITH TEMPLATE = template0 LOCALE_PROVIDER = libc LOCALE = 'C' TABLESPACE = fast;`}
	const start = `CREATE DATABASE "n" WITH OWNER = "app" TEMPLATE = template0 `
	equal(t, "as it was", d.createAs("n", true), start+"LOCALE_PROVIDER = libc LOCALE = 'C' TABLESPACE = fast")
	equal(t, "for an old server", d.forVersion(12).createAs("n", false), start+"LC_COLLATE = 'C' LC_CTYPE = 'C' ")
}

func TestDrillTakesOnlyKnownSettings(t *testing.T) {
	args := serverArgs("/x", database.Manifest{Settings: map[string]string{preload: "pg_cron", "archive_command": "x", "max_connections": "5"}}, nil)
	var taken []string
	for _, setting := range []string{preload + "=pg_cron", "archive_command=x", "max_connections=5"} {
		if slices.Contains(args, setting) {
			taken = append(taken, setting)
		}
	}
	equal(t, "the settings", taken, []string{preload + "=pg_cron"})
}

func TestSplitPlain(t *testing.T) {
	const dump = `SET transaction_timeout = 0;
SET client_encoding = 'LATIN1';
-- Name: shop; Type: DATABASE; Schema: -; Owner: app
CREATE DATABASE shop WITH TEMPLATE = template0;
ALTER DATABASE shop OWNER TO app;
\connect shop
SET client_encoding = 'LATIN1';
-- Name: pg_cron; Type: EXTENSION; Schema: -; Owner: -
CREATE EXTENSION pg_cron;
-- Data for Name: t; Type: TABLE DATA; Schema: public; Owner: app
COPY public.t (a) FROM stdin;
-- Name: DATABASE shop; Type: ACL; Schema: -; Owner: app
-- PostgreSQL database dump complete
\.
-- Name: DATABASE shop; Type: ACL; Schema: -; Owner: app
GRANT ALL ON DATABASE shop TO PUBLIC;
`
	statements := func(sql string) (lines []string) {
		return slices.DeleteFunc(strings.Split(sql, "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "--") })
	}
	var contents, late strings.Builder
	d, err := splitPlain(strings.NewReader(dump), &contents, &late)
	equal(t, "the error", err, nil)
	equal(t, "a row does not end a dump", d.whole, false)
	equal(t, "the owner", d.definition.owner, "app")
	equal(t, "the properties", statements(d.definition.properties[0]), []string{"GRANT ALL ON DATABASE shop TO PUBLIC;"})
	equal(t, "the contents", statements(contents.String()), []string{"SET client_encoding = 'LATIN1';", "COPY public.t (a) FROM stdin;", `\.`})
	equal(t, "the late part", statements(late.String()), []string{"SET client_encoding = 'LATIN1';", "CREATE EXTENSION pg_cron;"})
}
