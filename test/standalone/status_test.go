package standalone_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/report/explain"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
)

func (m machine) overview() overview.Overview {
	m.T.Helper()
	return testkit.Decode[overview.Overview](m.Belay("status", "-A", "-o", "json").OK())
}

// problems lists the object and the reason of each problem that `belay status -o json` has printed.
func problems(r testkit.Result) (found []string) {
	for _, p := range testkit.Decode[overview.Overview](r).Problems {
		found = append(found, strings.ToLower(p.Kind)+"/"+p.Name+" "+p.Reason)
	}
	return found
}

func (m machine) explain(object string) explain.Explanation {
	m.T.Helper()
	return testkit.Decode[explain.Explanation](m.JSON("explain", object).OK())
}

func TestStatusFollowsABackupFromGoodToSuspect(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	equal(t, m.Belay("status", "--check").OK("belay --local backup").Out, "")
	m.Write("data/noise", testkit.Noise(1, 300_000))
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.Belay("backup", "data", "-r", "main").OK()
	m.Belay("backup", "data", "-r", "main").OK()
	made := m.backups("main")
	m.Belay("status", "--check").OK("LAST GOOD BACKUP", m.Path("data"), "LAST CHECK")
	equal(t, m.overview().Applications[0].LastBackup.ID, made[1].ID)
	m.Belay("forget", made[1].ID, "-r", "main").OK()
	equal(t, m.overview().Applications[0].LastBackup.ID, made[0].ID)

	m.Damage(m.Packs(repo)[0])
	m.Belay("check", "-r", "main", "--read-data").Exits(1)
	m.Belay("status").OK("SUSPECT")
	m.Belay("status", "--check").Exits(1, "Error", "repository/main", "belay --local explain repository/main")
	equal(t, slices.Contains(problems(m.JSON("status").OK()), "repository/main Found"), true)
	m.Belay("explain", "repo/main").OK("Damaged", "belay --local check --read-data --repository main")
}

func TestExplainSaysWhatARunWaitsFor(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.blueprint("run", phases(task("first", "true"), task("second", `touch begun; `+await("go")+`; printf '\033]0;title\007\033[2J\302\233 loud\n'; exit 3`)))
	m.Belay("run", "run", "-b", "bp.yaml", "--name", "job", "--timeout", "1h", "--detach", "--target", "./a\x1b[31m\u009bb").OK()
	m.AwaitFile("begun")
	running := m.awaitSet("job", "it is at its second phase", func(s v1alpha1.ActionSetStatus) bool { return s.Progress.RunningPhase == "second" })
	m.Belay("status", "--check").OK("actionset/job", "[==========>         ] 50%", "second")
	e := testkit.Decode[explain.Explanation](m.Belay("explain", "actionset", "job", "-o", "json").OK())
	equal(t, []any{e.Waiting.Until.Equal(running.Deadline.Time), e.LastRule != "", e.Budget.Steps[0].State, e.Budget.Steps[1].Spent > 0}, []any{true, true, v1alpha1.StateComplete, true})
	testkit.Contains(t, e.Waiting.For, "second")
	equal(t, strings.Contains(m.Belay("explain", "job").OK().Out, e.LastRule), false)
	m.Belay("explain", "job").OK("actionset/job", "running", e.Waiting.For, e.Waiting.Until.Local().Format(time.DateTime), "1h", "belay --local logs job --follow")

	m.Write("go", "")
	m.Belay("wait", "job").Exits(1)
	m.Belay("explain", "job").OK("CommandFailed", "loud", "belay --local retry job")
	equal(t, m.explain("job").Waiting, nil)
	m.Belay("status", "--check").Exits(1, "actionset/job")
	t.Log("no escape code reaches the terminal")
	for _, command := range [][]string{{"status"}, {"explain", "job"}} {
		for _, format := range [][]string{nil, {"-o", "json"}, {"-o", "yaml"}} {
			printed := m.Belay(append(command, format...)...).OK("[31m")
			if strings.ContainsFunc(printed.Out+printed.Err, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
				t.Errorf("%v %v printed %q", command, format, printed.Out+printed.Err)
			}
		}
	}
}

func TestExplainWorksForEveryKind(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	const head = "---\n{apiVersion: belay.dev/v1alpha1, metadata: {name: x}, kind: "
	m.Write("all.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {password: "+testkit.Password+"}}\n"+
		head+"Blueprint, actions: {run: {"+phases(task("a", "true"))+"}}}\n"+
		head+"Profile, location: {type: s3Compliant, bucket: b, endpoint: 'http://127.0.0.1:1'}, credential: {type: keyPair, keyPair: {idField: password, secretField: password, secret: {name: x}}}}\n"+
		head+"Repository, spec: {url: "+m.Path("repo")+", secretRef: {name: missing}}}\n"+
		head+"Schedule, spec: {schedule: '@yearly', action: {name: run, blueprint: x}}}\n"+
		head+"Module, spec: {dependsOn: [{name: base}], manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}}}\n"+
		head+"ModuleTemplate, spec: {moduleName: app, version: 1.0.0, channels: [fast], module: {manifests: {url: 'http://127.0.0.1:1/'}}}}\n"+
		head+"Stack, spec: {modules: [{name: app}]}}\n"+
		head+"Restore, spec: {repository: absent, source: /data}}\n"+
		head+"Server, spec: {cloud: {secretName: missing}, image: a, flavor: b}}\n")
	m.Write("set.yaml", head+"ActionSet, spec: {pickupTimeout: 1h, actions: [{name: run, blueprint: missing}]}}\n")
	m.Belay("apply", "-f", "all.yaml", "-f", "set.yaml").OK()
	wanted := map[string]string{
		"Secret": "secret/x", "Blueprint": "Ready", "Profile": "wait profile/x", "Repository": `"missing"`, "ActionSet": "pickupTimeout", "Schedule": "belay --local serve",
		"Module": "explain module/base", "ModuleTemplate": "app 1.0.0", "Stack": "get moduletemplates", "Server": "missing", "Restore": "absent",
	}
	for _, kind := range scheme.Kinds {
		text, covered := wanted[kind.Kind]
		if !covered && kind.Group == v1alpha1.GroupVersion.Group && kind.Kind != "Digest" && !kind.ClusterScoped() {
			t.Errorf("nothing explains a %s", kind.Kind)
		}
		testkit.Eventually(t, "the "+kind.Kind+" says "+text, func() bool {
			if !covered {
				return true
			}
			// An ActionSet waits only 15 s for its Blueprint, which a busy machine may have used up.
			if kind.Kind == "ActionSet" && m.set("x").Status.State.Finished() {
				m.Belay("delete", "actionset/x").OK()
				m.Belay("apply", "-f", "set.yaml").OK()
			}
			said := m.Belay("explain", kind.Kind+"/x").OK("NEXT").Out
			equal(t, strings.Contains(said, testkit.Password), false)
			return strings.Contains(said, text)
		})
	}
	for _, object := range []string{"secret/x", "blueprint/x"} {
		e := m.explain(object)
		equal(t, []any{e.Waiting == nil, len(e.Next), e.Next[0].Command}, []any{true, 1, ""})
	}
	m.JSON("explain", "module/y").Because(errs.NotFound, "Module", `"y"`)
	m.Belay("status", "--check").Exits(1, "repository/x", "stack/x, app", "schedule/x", "Module base")
}

func TestStatusOfManyRunsComesFromADigest(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	var past strings.Builder
	for i := range overview.Few + 1 {
		fmt.Fprintf(&past, "---\n{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: old-%d}, spec: {actions: [{name: backup, blueprint: own}], "+
			"history: {operator: Kanister, state: complete, startTime: '%d-01-01T00:00:00Z', actions: [{artifacts: {dump: {keyValue: {at: '%[1]d'}}}}]}}}\n", i, 1800+i)
	}
	m.Write("past.yaml", past.String())
	m.Belay("apply", "-f", "past.yaml").OK()
	testkit.Eventually(t, "the newest is known", func() bool {
		apps := m.overview().Applications
		return m.Belay("get", "digest/runs").Status == 0 && len(apps) == 1 && apps[0].LastBackup.ActionSet == fmt.Sprint("old-", overview.Few)
	})

	t.Log("a run that the Digest knows as open is read afresh")
	m.blueprint("backup", phases(task("a", await("half")), task("b", await("go")+"; kando backup-stream a -- echo a")))
	m.Belay("run", "backup", "-b", "bp.yaml", "-r", repo, "--name", "new", "--detach").OK()
	m.Write("half", "")
	testkit.Eventually(t, "it shows its progress", func() bool { running := m.overview().Running; return len(running) == 1 && running[0].Done() == 50 })
	m.Write("go", "")
	m.Belay("wait", "new").OK()
	seen := m.overview()
	equal(t, []any{len(seen.Running), seen.Applications[0].LastBackup.ActionSet}, []any{0, "new"})
}

func TestDashboardAnswersOnlyItsOwner(t *testing.T) {
	m := newMachine(t)
	m.Write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: x}}\n---\n{apiVersion: belay.dev/v1alpha1, kind: Stack, metadata: {name: x, namespace: other}, spec: {}}")
	m.Belay("apply", "-f", "secret.yaml").OK()
	d := m.StartBelay("dashboard", "--port", "0").AwaitDashboard()
	bare, token, _ := strings.Cut(d.URL, "?")
	as := func(host string) func(*http.Request) { return func(r *http.Request) { r.Host = host } }
	status := func(method, url string, change ...func(*http.Request)) int {
		code, _ := testkit.Fetch(t, method, url, change...)
		return code
	}
	equal(t, strings.HasPrefix(bare, "http://127.0.0.1:"), true)
	equal(t, []int{
		status("GET", d.URL), status("GET", d.URL, as("localhost:9")), status("GET", bare), status("GET", d.URL+"x"), status("GET", bare+"static/live.js"),
		status("GET", d.URL, as("evil.example")), status("GET", d.URL, as("127.0.0.1.evil.example")), status("POST", d.URL), status("DELETE", d.At("/runs/default/x")),
		status("GET", d.At("/explain/secret/default/x")), status("GET", d.At("/explain/stack/other/x")), status("GET", d.At("/runs/default/x")), status("GET", d.At("/nowhere")),
	}, []int{200, 200, 401, 401, 401, 403, 403, 405, 405, 404, 404, 404, 404})

	t.Log("each empty page says what to do")
	for _, path := range []string{"/", "/runs", "/backups", "/repositories", "/modules", "/servers"} {
		d.Await(path, `class="empty"`, "belay --local ")
	}
	m.Belay("dashboard", "--port", strings.Trim(bare[len("http://127.0.0.1"):], ":/")).Exits(1, "--port")
	equal(t, strings.HasSuffix(m.StartBelay("dashboard", "--port", "0", "--new-token").AwaitDashboard().URL, token), false)
}
