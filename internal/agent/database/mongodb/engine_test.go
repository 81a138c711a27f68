package mongodb

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/agent/database"
)

func TestLogin(t *testing.T) {
	const bitnami = "MONGODB_USERNAME=app MONGODB_PASSWORD=a MONGODB_DATABASE=shop"
	for _, c := range []struct{ why, env, user, want string }{
		{"a server may ask for nothing", "", "", "::admin"},
		{"the official image", "MONGO_INITDB_ROOT_USERNAME=boss MONGO_INITDB_ROOT_PASSWORD=b", "", "boss:b:admin"},
		{"Bitnami's root comes before its application's user", bitnami + " MONGODB_ROOT_PASSWORD=r", "", "root:r:admin"},
		{"who is defined in its own database", bitnami + " MONGODB_ROOT_PASSWORD=r", "app", "app:a:shop"},
		{"one user's password is not sent for another", bitnami, "other", "other::admin"},
		{"the client's variables come first", "MONGO_USER=saver MONGO_PASSWORD=s MONGODB_ROOT_PASSWORD=r", "", "saver:s:admin"},
	} {
		run := &database.Run{Env: map[string]string{}, Options: database.Options{User: c.user}}
		for variable := range strings.FieldsSeq(c.env) {
			name, value, _ := strings.Cut(variable, "=")
			run.Env[name] = value
		}
		run.Login = Engine{}.Login(run)
		equal(t, c.why, run.Login.User+":"+run.Login.Password+":"+authDatabase(run), c.want)
	}
}

func TestCauseQuotesNoData(t *testing.T) {
	for log, want := range map[string]string{
		"t\trestoring shop.a\nt\tFailed: E11000 duplicate key error index: mail dup key: { mail: \"private\" }\nt\t0 document(s) restored": "E11000 duplicate key error index: mail",
		`t` + "\t" + `Failed: not authorized on shop to execute command { insert: "a", documents: [ "private" ] }`:                         `not authorized on shop to execute command { insert: "a" }`,
		"error parsing command line options": "error parsing command line options",
	} {
		equal(t, log, cause(log), want)
	}
}

func TestStagedNames(t *testing.T) {
	st := newStage(nil, "shop")
	for _, name := range []string{"orders", functions, strings.Repeat("x", 250)} {
		if staged := st.nameFor(name); prefixOf(staged) != st.prefix || isMarker(staged) || !fits("shop", staged) || strings.Contains(staged, ".system.") {
			t.Errorf("%s is staged as %s", name, staged)
		}
	}
	equal(t, "only a restore's own names count", []bool{isMarker(st.prefix), isStaged("belay_new_orders"), isStaged(st.prefix + "0")}, []bool{true, false, false})
}

func TestBucketsWithoutTheirViewAreListed(t *testing.T) {
	listed := []object{{Name: "system.views"}, {Name: "system.buckets.b"}, {Name: "a", Kind: kindTimeSeries}, {Name: "system.buckets.a"}, {Name: functions}}
	equal(t, "objects", applicationObjects(listed), []object{{Name: "a", Kind: kindTimeSeries}, {Name: "b", Kind: kindTimeSeries}, {Name: functions}})
}

func TestFirstRow(t *testing.T) {
	for _, c := range []struct{ command, reply, want string }{
		{"count", `{"n": 0}`, "0"},
		{"distinct", `{"values": ["a", true, null]}`, "a|true|null"},
		{"find", `{"cursor": {"firstBatch": []}}`, ""},
		{"find", `{"cursor": {"firstBatch": [{"_id": 7}, {"_id": 8}]}}`, "7"},
		{"aggregate", `{"cursor": {"firstBatch": [{"_id": null, "sum": {"$numberDecimal": "0.00"}, "n": {"$numberLong": "2"}}]}}`, "0.00|2"},
	} {
		got, err := firstRow(c.command, raw(c.reply))
		must(t, err)
		equal(t, c.reply, got, c.want)
	}
	if got, err := firstRow("ping", raw(`{"ok": 1}`)); err == nil {
		t.Errorf("a command that looks at no data answered %q", got)
	}
}
