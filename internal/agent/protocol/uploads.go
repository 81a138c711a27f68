package protocol

import (
	"io"
	"os"
	"path/filepath"

	"belay.dev/belay/internal/storage/objectstore"
)

// ProfileVariable holds the profile of `kando location`, if it is given no --profile.
const ProfileVariable = "BELAY_PROFILE"

// Uploads returns what the phase's pushes have staged.
func (d Dir) Uploads() (objectstore.Batch, error) {
	transfers, err := d.Transfers()
	var batch objectstore.Batch
	for _, transfer := range transfers {
		if transfer.Staged != nil {
			batch = batch.With(*transfer.Staged)
		}
	}
	return batch, err
}

// StoreOptions are how a process of the job reaches object stores.
func (j Job) StoreOptions(log io.Writer) objectstore.Options {
	options := objectstore.Options{Ambient: j.Ambient, Log: log}
	// An image that is not Belay's may have no certificates, so they come along with the program.
	self, _ := os.Executable()
	for _, directory := range []string{PodTools, filepath.Dir(self)} {
		if roots := filepath.Join(directory, filepath.Base(ImageRoots)); exists(roots) {
			options.Roots = []string{roots}
		}
	}
	if os.Getenv("TMPDIR") == "" && exists(PodScratch) {
		options.Scratch = PodScratch
	}
	return options
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
