package safepipe_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/base/safepipe"
	"belay.dev/belay/internal/testkit"
)

// feederCommand has the test's program play kando. Its arguments are a script, and what its source does after the first line.
const feederCommand = "feed"

func TestMain(m *testing.M) {
	args := slices.Concat(os.Args, []string{""})
	switch args[1] {
	case safepipe.KeeperCommand:
		safepipe.Keep()
	case feederCommand:
		fmt.Println(feed(args[2], args[3]))
	default:
		m.Run()
	}
}

func feed(script, then string) error {
	load := exec.Command("sh", "-c", script)
	load.Stdout = os.Stdout
	return safepipe.Run(load, func(input io.Writer) error {
		fmt.Fprintln(input, "first")
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test lets it go on
		if then == "succeed" {
			return nil
		}
		return errors.New("the store is gone")
	}, func() {})
}

func TestCommandOfAnotherUserSeesOnlyTheEndOfAWholeStream(t *testing.T) {
	if _, err := exec.LookPath("setpriv"); err != nil || os.Geteuid() != 0 {
		t.Skip("this needs root and setpriv, to run the two sides as users who cannot signal each other")
	}
	const load = `setpriv --reuid 65534 sh -c 'read line; echo $$; while read line; do :; done; echo committed'`
	for name, c := range map[string]struct{ script, then string }{
		"the stream is whole":           {"exec " + load, "succeed"},
		"the stream breaks":             {"exec " + load, "fail"},
		"it breaks below a shell":       {load + "; true", "fail"},
		"the whole job is killed first": {"exec " + load, "be killed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			testkit.Must(t, err)
			defer log.Close()
			feeder := exec.Command("setpriv", "--bounding-set", "-kill", os.Args[0], feederCommand, c.script, c.then)
			feeder.Stdout, feeder.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
			goOn, err := feeder.StdinPipe()
			testkit.Must(t, err)
			testkit.Must(t, feeder.Start())
			loader := testkit.AwaitPID(t, log.Name())
			job := proc.Family(func(p proc.Process) bool { return p.Session == feeder.Process.Pid })
			defer job.Kill()
			if c.then == "be killed" {
				proc.Selector(func(table []proc.Process) []int {
					return slices.DeleteFunc(job(table), func(pid int) bool { return pid == loader })
				}).Kill()
			}
			testkit.Must(t, goOn.Close())
			testkit.Eventually(t, "the feeder ends", func() bool { return !testkit.Alive(feeder.Process.Pid) })
			_ = feeder.Wait() // It may have been killed.
			if c.then == "succeed" {
				testkit.Contains(t, testkit.Read(log.Name()), "committed\n<nil>")
				return
			}
			if c.then == "fail" {
				testkit.Contains(t, testkit.Read(log.Name()), "the store is gone", fmt.Sprint([]int{loader}))
			}
			time.Sleep(500 * time.Millisecond) // No event shows that the input stays open.
			testkit.Equal(t, []bool{testkit.Alive(loader), testkit.HasNames(testkit.Read(log.Name()), "committed")}, []bool{true, false})

			job.Kill()
			testkit.Eventually(t, "the keeper has gone too", func() bool {
				left := false
				proc.Family(func(p proc.Process) bool { left = left || p.Session == feeder.Process.Pid; return false }).List()
				return !left
			})
		})
	}
}
