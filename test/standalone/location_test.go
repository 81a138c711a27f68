package standalone_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

// bucket is a store for kando location. Its scripts find the profile in $P.
type bucket struct {
	machine
	*store
	profile string
}

func newBucket(t *testing.T) bucket {
	m := newMachine(t)
	s := m.newStore()
	endpoint := strings.TrimSuffix(strings.TrimPrefix(s.url, "s3:"), "/bucket/backups")
	return bucket{m, s, fmt.Sprintf(`{"Location":{"type":"s3Compliant","bucket":"bucket","endpoint":%q,"prefix":"pre"},`+
		`"Credential":{"Type":"keyPair","KeyPair":{"ID":"dummy","Secret":"profile-canary"},"Secret":null},"SkipSSLVerify":true}`, endpoint)}
}

// script writes a Blueprint whose action "go" runs it. In it, push, pull and delete are kando's, with the profile.
func (b bucket) script(script string) {
	verbs := "for verb in push pull delete; do eval \"$verb() { kando location $verb --profile \\\"\\$P\\\" \\\"\\$@\\\"; }\"; done"
	b.blueprint("go", phases(task("move", "P='"+b.profile+"'; "+verbs+"; "+script)))
}

func (b bucket) run(script string, args ...string) testkit.Result {
	b.T.Helper()
	b.script(script)
	return b.Belay(append([]string{"run", "go", "-b", "bp.yaml"}, args...)...)
}

func (b bucket) wantObjects(want map[string]string) {
	b.T.Helper()
	equal(b.T, b.files(b.T, ""), want)
}

func TestLocationRoundTrip(t *testing.T) {
	b := newBucket(t)
	b.put(t, "pre/a/10", "kept")
	b.Write("out", "longer than what is pulled")
	b.run(`set -e; echo first | push -s a/1 -; echo last | push -s /a/1 -v debug --output-name out -; pull --kopia-snapshot '' --path a/1 out
		push out --path b; echo scratch | push -s tmp/x -; delete -s tmp; kando -v debug output k -v`, "--name", "all").OK()
	equal(t, b.set("all").Status.Actions[0].Phases[0].Output, map[string]string{"k": "-v"})
	testkit.Contains(t, strings.Join(b.set("all").Status.Actions[0].Phases[0].Warnings, "\n"), "output out", "unencrypted")
	equal(t, b.Read("out"), "last\n")
	b.wantObjects(map[string]string{"pre/a/1": "last\n", "pre/a/10": "kept", "pre/b": "last\n"})
	b.run(`BELAY_PROFILE=$P kando location delete --path a/1; delete -s a/2; push -s empty - </dev/null; delete -s empty`, "--name", "tidy").OK()
	warnings := b.set("tidy").Status.Actions[0].Phases[0].Warnings
	equal(t, len(warnings), 2)
	testkit.Contains(t, warnings[0], "bucket/pre/a/2")
	testkit.Contains(t, warnings[1], "pre/empty", "pipefail")
	b.wantObjects(map[string]string{"pre/a/10": "kept", "pre/b": "last\n"})
}

func TestFailedPhaseLeavesNoObject(t *testing.T) {
	b := newBucket(t)
	big := testkit.Noise(1, 1<<20)
	b.put(t, "pre/old", "good")
	b.put(t, "pre/big", big)
	b.Write("kept", "kept") // a pull that finds nothing must not truncate it
	const pushes = "echo half | push -s old -; echo half | push -s new -; "
	for script, c := range map[string]struct {
		reason errs.Reason
		names  string
	}{
		"exit 3":                              {errs.CommandFailed, "status 3"},
		"pull -s new -; exit 3":               {errs.CommandFailed, "status 3"},
		"pull -s absent kept || true":         {errs.NotFound, "pre/absent"},
		"pull -s big - | head -c 1 >first":    {errs.CommandFailed, "cat >/dev/null"},
		"delete -s '' || true":                {errs.Invalid, "--path"},
		"kando location push -p $P a b; true": {errs.Invalid, "push FILE|-"},
		"kando stream push - || true":         {errs.Invalid, "backup-stream"},
	} {
		result := b.run(pushes+script, "-o", "json").Because(c.reason, c.names)
		equal(t, strings.Contains(result.Err+fmt.Sprint(result.Action()), "canary"), false)
		equal(t, len(b.files(t, "")), 2)
		equal(t, b.files(t, "pre/old")["pre/old"], "good")
	}
	equal(t, b.Read("kept"), "kept")
}

func TestStoppedPhaseAbandonsItsUploads(t *testing.T) {
	b := newBucket(t)
	aborted := make(chan string, 10)
	b.refuse.Store(new(func(r *http.Request) bool {
		if r.Method == http.MethodDelete && r.URL.Query().Has("uploadId") {
			aborted <- r.URL.Path
		}
		return false
	}))
	b.run("trap 'exit 0' TERM; echo whole | push -s x -; touch pushed; "+await("never"), "--name", "stopped", "--detach").OK()
	b.AwaitFile("pushed")
	b.Belay("interrupt", "stopped").OK()
	b.JSON("wait", "stopped").Because(errs.Interrupted)
	equal(t, len(aborted), 1)
	b.wantObjects(map[string]string{})
}

func TestLocationReportsBytes(t *testing.T) {
	b := newBucket(t)
	halfWay := func(name, script string, bytes int64) v1alpha1.Progress {
		b.run(script, "--name", name, "--detach").OK()
		status := b.awaitSet(name, "half has flowed", func(s v1alpha1.ActionSetStatus) bool {
			return s.Actions[0].Phases[0].Progress.ExtraStats.ProcessedBytes >= bytes
		})
		b.Write("go", "")
		b.Belay("wait", name).OK()
		testkit.Must(t, os.Remove(b.Path("go")))
		return status.Actions[0].Phases[0].Progress
	}
	const half = "head -c 2000000 /dev/zero"
	push := "{ " + half + "; " + await("go") + "; " + half + "; } | push -s x -"
	first, second := halfWay("first", push, 2000000), halfWay("second", push, 2000000)
	equal(t, []any{first.PercentCompleted, first.Estimated, first.ExtraStats.TotalBytes}, []any{"10.00", false, int64(0)})
	equal(t, []any{second.PercentCompleted, second.Estimated}, []any{"50.00", true})

	// The sizes of a file and of a pull are known, and add up.
	b.Write("file", strings.Repeat("x", 1000000))
	pull := halfWay("pull", "push -s y file; pull -s x - | { head -c 2000000; "+await("go")+"; cat; } >out", 2500000)
	equal(t, []any{pull.Estimated, pull.ExtraStats.TotalBytes}, []any{false, int64(5000000)})
}

func TestLocationWithoutAnAgent(t *testing.T) {
	b := newBucket(t)
	b.Write("file", "data")
	push := func(m *testkit.Machine, path string) {
		m.Start(filepath.Join(b.Bin, "belay-agent"), "location", "push", "-p", b.profile, "-s", path, "file").End().OK()
	}
	push(b.Machine, "now")
	// A kando that is lent to another container has a folder, but no job.
	lent := protocol.Dir(b.Path("lent"))
	push(b.With(protocol.Variable+"="+string(lent)), "later")
	b.wantObjects(map[string]string{"pre/now": "data"})
	uploads, err := lent.Uploads()
	testkit.Must(t, err)
	testkit.Must(t, uploads.Publish(t.Context(), protocol.Job{}.StoreOptions(nil)))
	b.wantObjects(map[string]string{"pre/now": "data", "pre/later": "data"})
}
