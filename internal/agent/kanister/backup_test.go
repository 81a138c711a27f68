package kanister

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"belay.dev/belay/internal/agent/protocol"
)

// restic applies no exclude to a path that is named, and the lent folder holds the store's keys.
func TestAPatternNeverNamesTheLentFolder(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"data", "lent", "lent2"} {
		if err := os.Mkdir(filepath.Join(top, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for lent, want := range map[string]string{
		top + "/lent": top + "/data " + top + "/lent2\n",
		"":            top + "/data " + top + "/lent " + top + "/lent2\n",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", withPaths, top+"/*", "echo")
		cmd.Env = append(os.Environ(), protocol.Variable+"="+lent)
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("with %q lent: got %q (%v), want %q", lent, got, err, want)
		}
	}
}
