package restic

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
)

type exitStatus int

func (e exitStatus) Error() string { return "exit status" }
func (e exitStatus) ExitCode() int { return int(e) }

func TestExitStatusesMeanWhatTheCommandMeans(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		status  exitStatus
		lines   []string
		want    errs.Reason
	}{
		"one of several paths is missing":  {"backup", 3, []string{"/a does not exist, skipping"}, errs.Incomplete},
		"the only path is missing":         {"backup", 1, []string{"/a does not exist, skipping", "Fatal: " + noSource}, errs.SourceMissing},
		"a refused removal is no backup":   {"forget", 3, []string{"unable to remove snapshot/0a from the repository"}, errs.Failed},
		"nobody asked Belay to interrupt":  {"prune", 130, []string{"signal interrupt received, cleaning up"}, errs.Failed},
		"Belay gave up on a failing store": {"cat", 130, []string{retryOf("config"), retryOf("config"), retryOf("config")}, errs.Unreachable},
		"a setting is wrong":               {"cat", 1, []string{`Fatal: invalid value for RESTIC_PACK_SIZE "big"`}, errs.Invalid},
		"a pack is all zeros":              {"dump", 1, []string{"cannot dump file: decrypting blob <data/27dd8ed4> from pack bc51 failed: nonce is invalid"}, errs.Damaged},
	} {
		seen := &diagnosis{}
		for _, line := range c.lines {
			seen.read([]byte(line))
		}
		if err := seen.explain("/repo", c.command, c.status); !errs.Is(err, c.want) {
			t.Errorf("%s: got %s (%v), want %s", name, errs.From(err).Reason, err, c.want)
		}
	}
}

func TestAFullDiskNamesTMPDIROnlyIfThatIsFull(t *testing.T) {
	for path, named := range map[string]bool{"/tmp/restic-temp-pack-96275090": true, "/repo/data/0a/0a1b-tmp-1": false} {
		seen := &diagnosis{}
		seen.read([]byte("Fatal: unable to save snapshot: Write: write " + path + ": no space left on device"))
		err := seen.explain("/repo", "backup", exitStatus(1))
		if !errs.Is(err, errs.DiskFull) || strings.Contains(err.Error(), "TMPDIR") != named || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %s (%v)", path, errs.From(err).Reason, err)
		}
	}
}

func retryOf(file string) string {
	return "Load(<" + file + ">, 0, 0) returned error, retrying after 1s: input/output error"
}

func TestOnlyARequestThatKeepsFailingEndsAnImpatientCall(t *testing.T) {
	recovered := func(file string) string { return "Load(<" + file + ">, 0, 0) operation successful after 2 retries" }
	const a, b, c = "snapshot/0a", "snapshot/0b", "index/0c"
	for name, each := range map[string]struct {
		lines   []string
		givesUp bool
		stuck   string
	}{
		"three files fail once":          {lines: []string{retryOf(a), retryOf(b), retryOf(c)}},
		"a file recovers, and fails too": {lines: []string{retryOf(a), retryOf(a), recovered(a), retryOf(a)}},
		"one of them keeps failing":      {[]string{retryOf(a), retryOf(b), retryOf(a), retryOf(b), recovered(b), retryOf(a)}, true, "0a"},
	} {
		gaveUp := false
		seen := &diagnosis{impatient: true, giveUp: func() { gaveUp = true }}
		for _, line := range each.lines {
			seen.read([]byte(line))
		}
		if gaveUp != each.givesUp || seen.storeFailed() != each.givesUp || seen.stuckSnapshot != each.stuck {
			t.Errorf("%s: gave up: %t, blames the store: %t, stuck: %q", name, gaveUp, seen.storeFailed(), seen.stuckSnapshot)
		}
	}
}
