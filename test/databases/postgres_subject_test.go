//go:build e2e

package databases_test

import (
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

var (
	//go:embed testdata/postgres_objects.sql
	postgresObjects string
	//go:embed testdata/postgres_fingerprint.sql
	postgresFingerprint string
)

// postgresType has the edge values of a type, in its text form.
type postgresType struct {
	name   string
	values []string
}

var postgresTexts = []string{"", " ", `\N`, `\.`, "\\.\n", "a\tb\r\nc", `'"\`, "NULL", "é ÿ", "trailing  ", "\x01\x7f", "\\restrict x", strings.Repeat("long ", 3000)}

// postgresTypes are the built-in types, and those of testdata/postgres_objects.sql.
var postgresTypes = []postgresType{
	{"bool", []string{"t", "f"}},
	{"int2", []string{"-32768", "32767", "0"}},
	{"int4", []string{"-2147483648", "2147483647"}},
	{"int8", []string{"-9223372036854775808", "9223372036854775807"}},
	{"float4", []string{"-0", "NaN", "-Infinity", "1e-45", "3.4028235e38", "1.0000001", "16777217"}},
	{"float8", []string{"-0", "NaN", "Infinity", "5e-324", "1.7976931348623157e308", "0.30000000000000004"}},
	{"numeric", []string{"NaN", "-Infinity", "0.000", "1e-300", strings.Repeat("9", 500) + ".10"}},
	{"numeric(6,2)", []string{"9999.99", "-0.01"}},
	{"money", []string{"-92233720368547758.08", "92233720368547758.07", "0.01"}},
	{"text", postgresTexts},
	{`varchar COLLATE "POSIX"`, postgresTexts},
	{"char(5)", []string{"", "a ", "é"}},
	{`"char"`, []string{"", "a", `\377`}},
	{"name", []string{"", strings.Repeat("n", 63)}},
	{"bytea", []string{`\x`, `\x00`, `\x5c2e0a00ff`}},
	{"date", []string{"4713-01-01 BC", "5874897-12-31", "infinity", "2001-02-03"}},
	{"time", []string{"24:00:00", "00:00:00.000001"}},
	{"timetz", []string{"23:59:59.999999-15:59", "00:00+05:45"}},
	{"timestamp", []string{"-infinity", "294276-12-31 23:59:59.999999", "0001-01-01 BC"}},
	{"timestamptz", []string{"1883-11-18 12:00:00-04:56:02", "2021-10-31 02:30+01", "infinity"}},
	{"interval", []string{"-1 year +2 days -00:00:00.000001", "178000000 years", "-1 day +25:00"}},
	{"uuid", []string{"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}},
	{"json", []string{`{"a": 1,  "a": 2}`, `"\u0000"`, "1.000", "null", "[\n]"}},
	{"jsonb", []string{`{"b": [1.50, null], "": "\\"}`, "null", "1e400"}},
	{"jsonpath", []string{`strict $.a[*] ? (@ > 1.50)`}},
	{"xml", []string{"<a b='1'>&amp;</a>", "text<b/>", "<!DOCTYPE a><a/>"}},
	{"inet", []string{"::ffff:1.2.3.4/100", "10.0.0.1/8"}},
	{"cidr", []string{"::/0", "10.0.0.0/8"}},
	{"macaddr", []string{"ff:ff:ff:ff:ff:ff"}},
	{"macaddr8", []string{"00:00:00:00:00:00:00:01"}},
	{"bit(3)", []string{"000", "101"}},
	{"varbit", []string{"", "000000001"}},
	{"point", []string{"(0.30000000000000004,-0)", "(NaN,Infinity)"}},
	{"line", []string{"{1e-5,0.1,3}"}},
	{"lseg", []string{"[(0.1,0.2),(1e300,4)]"}},
	{"box", []string{"(1.1,2.2),(0.1,0.2)"}},
	{"path", []string{"[(0,0),(0.1,1)]", "((0,0),(1,1),(2,0))"}},
	{"polygon", []string{"((0,0),(0.1,1),(2,0))"}},
	{"circle", []string{"<(0.1,0.2),0>"}},
	{"tsvector", []string{"", `'a''b':1A,2 'c\\d'`}},
	{"tsquery", []string{`!a & (b:*A <2> c)`}},
	{"int4range", []string{"empty", "(,)", "[1,2]"}},
	{"numrange", []string{"(1.10,1.100001]"}},
	{"tstzrange", []string{"[-infinity,infinity]"}},
	{"datemultirange", []string{"{}", "{[2001-01-01,2001-02-01),[2002-01-01,)}"}},
	{"pg_lsn", []string{"FFFFFFFF/FFFFFFFF"}},
	{"pg_snapshot", []string{"10:20:10,14"}},
	{"oid", []string{"4294967295"}},
	{"xid8", []string{"18446744073709551615"}},
	{"tid", []string{"(4294967295,65535)"}},
	{"regclass", []string{"pg_class", "public.parents"}},
	{"int4[]", []string{"{}", "[-2:-1][0:0]={{1},{NULL}}"}},
	{"text[]", []string{`{"NULL",NULL,"","a,\"b\\"}`}},
	{"public.mood", []string{"", "it's", "late"}},
	{"public.positive", []string{"1"}},
	{"public.pair", []string{"(,)", `(1.5,"")`}},
	{"public.pair[]", []string{`{"(1,a)",NULL}`}},
	{"public.span", []string{"[0.1,0.30000000000000004)"}},
	{"public.hstore", []string{"", `"a"=>NULL, "\""=>"\\"`}},
	{"public.citext", []string{"MiXed"}},
}

func postgresLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// postgresTables deals all types out to tables, each with all of its edge values and some random ones.
func postgresTables(random *rand.Rand, unicode bool) string {
	var script strings.Builder
	types := slices.Clone(postgresTypes)
	random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	for n := 0; len(types) > 0; n++ {
		count := min(len(types), 4+random.IntN(12))
		table := fmt.Sprintf(`%s."%s%d"`, postgresPick(random, "public", `"a b"`), postgresPick(random, "t", "T.", `é""`, "x\ny", "*"), n)
		columns, rows := make([]string, count), make([][]string, len(postgresTexts)+8)
		for i, kind := range types[:count] {
			columns[i] = fmt.Sprintf(`"%s%d" %s`, postgresPick(random, "c", "select ", ")", "é"), i, kind.name)
			for row := range rows {
				rows[row] = append(rows[row], postgresValue(random, kind, row, unicode))
			}
		}
		fmt.Fprintf(&script, "CREATE %s TABLE %s (%s) %s;\n", postgresPick(random, "", "", "UNLOGGED"), table, strings.Join(columns, ", "), postgresPick(random, "", "WITH (fillfactor = 70)"))
		for _, row := range rows {
			fmt.Fprintf(&script, "INSERT INTO %s VALUES (%s);\n", table, strings.Join(row, ", "))
		}
		fmt.Fprintf(&script, postgresPick(random, "ALTER TABLE %s OWNER TO app;\n", "GRANT SELECT, UPDATE ON %s TO readers;\n", "COMMENT ON TABLE %s IS 'é\\';\n", "ALTER TABLE %s REPLICA IDENTITY FULL;\n"), table)
		types = types[count:]
	}
	return script.String()
}

func postgresPick(random *rand.Rand, choices ...string) string {
	return choices[random.IntN(len(choices))]
}

func postgresValue(random *rand.Rand, kind postgresType, row int, unicode bool) string {
	switch {
	case row < len(kind.values):
		return postgresLiteral(kind.values[row])
	case random.IntN(4) == 0:
		return "NULL"
	case kind.name == "float8":
		return postgresLiteral(strconv.FormatFloat(math.Float64frombits(random.Uint64()), 'g', -1, 64))
	case kind.name == "float4":
		return postgresLiteral(strconv.FormatFloat(float64(math.Float32frombits(random.Uint32())), 'g', -1, 32))
	case kind.name == "text" && unicode:
		return postgresLiteral(string([]rune{1 + random.Int32N(0xd7ff), 0x10000 + random.Int32N(0xfffff)}))
	}
	return postgresLiteral(postgresPick(random, kind.values...))
}

// postgresFilled are the databases that fill makes.
var postgresFilled = []string{"shop", oddName}

func (p postgres) fill(seed uint64) {
	p.t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	encoding := postgresPick(random, "LATIN1", "SQL_ASCII", "WIN1252")
	p.sql("postgres", `
		CREATE ROLE readers CONNECTION LIMIT 3;
		CREATE ROLE app LOGIN CREATEDB PASSWORD 'first' VALID UNTIL '2099-01-02 03:04+05' IN ROLE readers, pg_monitor;
		CREATE ROLE :"odd" NOINHERIT REPLICATION BYPASSRLS CREATEROLE ADMIN app;
		COMMENT ON ROLE :"odd" IS E'two\nlines \\gexec';
		ALTER ROLE app SET search_path = public, "a b";
		ALTER ROLE :"odd" SET "my.note" = E'it''s \\';
		GRANT SET ON PARAMETER log_statement TO app;
		CREATE DATABASE shop OWNER app CONNECTION LIMIT 40;
		CREATE DATABASE :"odd" TEMPLATE template0 ENCODING `+encoding+`;
		COMMENT ON DATABASE :"odd" IS E'é\n\\connect x';
		REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC;
		GRANT CREATE ON DATABASE :"odd" TO readers;
		ALTER ROLE app IN DATABASE shop SET work_mem = '7MB'`)
	for _, database := range postgresFilled {
		p.sql(database, "BEGIN;\n"+postgresObjects+postgresTables(random, database == "shop")+"COMMIT")
	}
	p.sql("shop", fmt.Sprintf("CREATE TABLE noise AS SELECT sha512((n + %d)::text::bytea) FROM generate_series(1, 5000) n", seed))
	// What applications set must not change a dump. The last two keep the odd database from loading as it is.
	p.sql(oddName, `
		CREATE FUNCTION total() RETURNS bigint LANGUAGE plpgsql SET search_path = public AS 'BEGIN RETURN (SELECT sum(id) FROM parents); END';
		CREATE MATERIALIZED VIEW totals AS SELECT total();
		ALTER FUNCTION total RESET search_path;
		CREATE FUNCTION known(n int) RETURNS bool LANGUAGE sql AS 'SELECT n IN (SELECT id FROM parents)';
		ALTER TABLE children ADD CONSTRAINT known CHECK (known(parent))`)
	for _, setting := range []string{
		"extra_float_digits = -10", "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "TimeZone = 'Asia/Kathmandu'", "bytea_output = escape",
		"xmloption = document", "array_nulls = off", "default_transaction_read_only = on", `search_path = "a b", public`, "standard_conforming_strings = off",
	} {
		if random.IntN(3) > 0 {
			p.sql("postgres", "ALTER DATABASE "+postgresPick(random, "shop", `:"odd"`)+" SET "+setting)
		}
	}
}

func (p postgres) spoil() {
	p.t.Helper()
	for _, database := range postgresFilled {
		p.sql(database, "DELETE FROM public.children; INSERT INTO public.parents (label) VALUES ('new'); CREATE TABLE IF NOT EXISTS public.newer ()")
	}
}

func (p postgres) addDatabases(count int) {
	p.t.Helper()
	script := "CREATE ROLE keeper LOGIN PASSWORD 'x' IN ROLE pg_monitor; ALTER ROLE keeper SET search_path = a, \"b c\"; ALTER ROLE keeper SET work_mem = '5MB';\n"
	for i := range count {
		script += fmt.Sprintf("CREATE DATABASE small%d OWNER keeper;\n\\connect small%[1]d\nCREATE TABLE t AS SELECT generate_series(0, %[1]d) n;\n", i)
	}
	p.sql("postgres", script)
}

const postgresAccounts = `
	SELECT to_jsonb(r) - 'oid', shobj_description(oid, 'pg_authid'), (SELECT setconfig FROM pg_db_role_setting WHERE (setrole, setdatabase) = (r.oid, 0))
		FROM pg_authid r WHERE oid >= 16384 ORDER BY rolname;
	SELECT roleid::regrole::text, member::regrole::text, to_jsonb(m) - '{oid, roleid, member, grantor}'::text[] FROM pg_auth_members m ORDER BY 1, 2;
	SELECT parname, paracl FROM pg_parameter_acl ORDER BY 1`

func (p postgres) fingerprint() map[string]string {
	p.t.Helper()
	prints := map[string]string{"the accounts": p.sql("postgres", postgresAccounts)}
	for name := range strings.SplitSeq(p.sql("postgres", "SELECT datname FROM pg_database WHERE NOT datistemplate"), "\n") {
		if prints[name] = "left behind"; !strings.HasPrefix(name, "belay_") {
			prints[name] = p.sql(name, postgresFingerprint)
		}
	}
	return prints
}
