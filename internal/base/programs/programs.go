// Package programs finds the programs that come with belay.
package programs

import (
	"os"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// The programs.
const (
	Agent  = "belay-agent"
	Restic = "restic"
)

// Find looks for a program beside the running one, then on each PATH in turn.
func Find(name string, paths ...string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	beside := filepath.Dir(self)
	for _, dir := range append([]string{beside}, filepath.SplitList(strings.Join(paths, ":"))...) {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && executable(path) {
			return path, nil
		}
	}
	cure := "`make install` puts it there"
	if name == Restic {
		cure = "install restic 0.19.1 or later, as `make install` does"
	}
	return "", errs.New(errs.ToolUnusable, "%s was not found in %s or on PATH; %s", name, beside, cure)
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
