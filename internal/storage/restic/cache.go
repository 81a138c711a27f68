package restic

import (
	"os"
	"path/filepath"
	"strings"
)

// restic creates the file "version" in a repository's cache before it writes the number into it. While that file is empty,
// every command fails: for a moment if another restic is creating the cache, and for good after a kill or on a full disk.
const brokenCache = "unable to open cache: readVersion"

// repairCache removes empty version files if a command has failed on one, and reports whether it has. restic then writes them again.
func (c *Client) repairCache(seen *diagnosis) bool {
	if c.CacheDir == "" || !strings.Contains(seen.first+seen.fatal, brokenCache) {
		return false
	}
	caches, _ := os.ReadDir(c.CacheDir)
	for _, cache := range caches {
		version := filepath.Join(c.CacheDir, cache.Name(), "version")
		if info, err := os.Stat(version); err == nil && info.Size() == 0 {
			_ = os.Remove(version) // if it stays, the next attempt reports it
		}
	}
	return true
}
