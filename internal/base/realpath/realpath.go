// Package realpath compares paths that may be spelt through links.
package realpath

import (
	"os"
	"path/filepath"
	"strings"
)

const mostLinks = 40

// Of follows the links in an absolute path, even those whose target is gone with an unmounted disk.
func Of(path string) string { return resolve(filepath.Clean(path), 0) }

func resolve(path string, links int) string {
	if path == filepath.Dir(path) || links > mostLinks {
		return path
	}
	parent := resolve(filepath.Dir(path), links)
	path = filepath.Join(parent, filepath.Base(path))
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return resolve(filepath.Clean(target), links+1)
}

// Within reports whether path is directory, or lies below it.
func Within(directory, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(directory, "/")+"/")
}
