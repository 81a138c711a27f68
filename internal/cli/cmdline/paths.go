package cmdline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"belay.dev/belay/internal/kube/yamlfile"
)

// IsFile reports whether an argument is a file rather than [NAMESPACE/]NAME.
func IsFile(given string) bool {
	return given == "-" || strings.IndexAny(given, "./~") == 0 || slices.Contains(yamlfile.Extensions, strings.ToLower(filepath.Ext(given)))
}

// AbsolutePath resolves a path that the user typed, including a ~ that the shell did not expand.
func AbsolutePath(path string) (string, error) {
	if path == "" {
		return "", Usagef("a path is empty; is a variable unset?")
	}
	path, err := filepath.Abs(ExpandHome(path))
	if err == nil && !utf8.ValidString(path) {
		err = fmt.Errorf("the path %q is not UTF-8, so the API cannot hold it; name the directory above it instead", path)
	}
	return path, err
}

// ExpandHome replaces a leading ~ with the user's home directory.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}
