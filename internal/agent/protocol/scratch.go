package protocol

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/atomicfile"
)

// ScratchVariable holds the scratch directory in the environment of a command that has asked for one.
const ScratchVariable = "BELAY_SCRATCH"

const (
	scratchFile   = "scratch.json"
	scratchPrefix = "belay-scratch-"
)

// Scratch asks for an empty directory that is gone when the job has ended, however it ends.
type Scratch struct {
	// Parent is where to make it. The default is TMPDIR, or else /var/tmp.
	Parent string `json:"parent,omitempty"`
	// Bytes is the least room that it needs.
	Bytes int64 `json:"bytes,omitempty"`
}

// ScratchParent is where a worker with these variables makes its scratch directory, unless it is told another.
func ScratchParent(env map[string]string) string { return cmp.Or(env["TMPDIR"], "/var/tmp") }

// MakeScratch creates a scratch directory. It records the path first, so that whoever finds the worker dead can remove the directory.
func (d Dir) MakeScratch(parent string) (string, error) {
	directory, err := filepath.Abs(filepath.Join(parent, scratchPrefix+strings.ToLower(rand.Text()[:12])))
	if err != nil {
		return "", err
	}
	if err := atomicfile.WriteJSON(d.Path(scratchFile), directory, atomicfile.Durable); err != nil {
		return "", err
	}
	return directory, os.Mkdir(directory, 0o700)
}

// RemoveScratch removes the scratch directory, if the worker has one.
func (d Dir) RemoveScratch() error {
	directory, err := atomicfile.ReadJSON[string](d.Path(scratchFile))
	if err != nil || directory == nil || !strings.HasPrefix(filepath.Base(*directory), scratchPrefix) {
		return err
	}
	if err := atomicfile.RemoveTree(*directory); err != nil {
		return err
	}
	return os.Remove(d.Path(scratchFile))
}
