package podexec

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

// asFirstProcess is set for a process of this test that adopts orphans, as a container's first process does.
const asFirstProcess = "BELAY_TEST_ADOPT_ORPHANS"

func TestCommandLeavesNoOrphan(t *testing.T) {
	if os.Getenv(asFirstProcess) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), asFirstProcess+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	server, _ := serve(t, runtimeFault{})
	// The shell may reap its child by chance, so one run would prove little.
	for range 20 {
		if err := server.Run(t.Context(), Command{Words: []string{"true"}, Stdout: io.Discard, Stderr: io.Discard}); err != nil {
			t.Fatal(err)
		}
	}
	if pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, unix.ECHILD) {
		t.Errorf("an orphan was left: %d, %v", pid, err)
	}
}
