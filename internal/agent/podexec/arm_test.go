package podexec

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestArmedCommandRunsOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit  time.Duration
		script string
	}{
		"it is fired":      {limit: time.Hour},
		"it fails":         {limit: time.Hour, script: "exit 3"},
		"its limit passes": {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, _ := serve(t, runtimeFault{})
			runs := filepath.Join(t.TempDir(), "it's runs")
			ran := func() string {
				text, _ := os.ReadFile(runs)
				return string(text)
			}
			armed, err := server.Arm(t.Context(), Command{Words: []string{"sh", "-c", "echo once >>\"$0\"\n" + c.script, runs}, Stderr: io.Discard}, c.limit)
			testkit.Must(t, err)
			if c.limit == 0 {
				testkit.Eventually(t, "it has run by itself", func() bool { return ran() != "" })
			} else {
				testkit.Equal(t, ran(), "")
			}
			got := armed.Fire(t.Context())
			if c.script != "" {
				testkit.Because(t, got.Err, errs.CommandFailed, "3")
			}
			testkit.Equal(t, []any{got.OnTime, ran()}, []any{c.limit > 0, "once\n"})
		})
	}
}

// A command that is fired at once races the start of the script's children.
func TestArmedCommandEndsWhenFiredAtOnce(t *testing.T) {
	t.Parallel()
	for range 200 {
		shell := exec.CommandContext(t.Context(), "sh", "-c", armScript, "belay", "mark", "600")
		shell.Stdin = strings.NewReader("true\n\n")
		ended := make(chan []byte, 1)
		go func() {
			printed, _ := shell.Output()
			ended <- printed
		}()
		select {
		case printed := <-ended:
			testkit.Equal(t, string(printed), "mark armed\nmark told\n")
		case <-time.After(testkit.Stretched(20 * time.Second)):
			t.Fatal("the script waits for its timer")
		}
	}
}

func TestArmNeedsAShell(t *testing.T) {
	server, _ := serve(t, runtimeFault{noShell: true})
	if _, err := server.Arm(t.Context(), Command{Words: []string{"true"}, Stderr: io.Discard}, time.Hour); !errors.Is(err, ErrNoShell) {
		t.Error(err)
	}
}
