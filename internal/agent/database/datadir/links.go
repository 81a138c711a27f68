package datadir

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func notRestored(name, target string) error {
	return fmt.Errorf("%s points to %s, which is not among the restored files or cannot be told from others there; "+
		"back up that directory together with the data directory", name, target)
}

// linkRules say what becomes of an engine's symbolic links, which were made for the live paths.
type linkRules struct {
	// needless matches the paths, below the copy, of the links that the server can do without.
	needless *regexp.Regexp
	// locate returns the restored counterpart of a link's target, or nothing.
	locate func(link, target string) string
	// address returns the path by which the server reaches a restored path. It may be nil.
	address func(path string) string
}

// confine repoints or removes each link in the copy and in the related directories that it uses, so that none leads anywhere else.
func (c *check) confine(rules linkRules) error {
	targets := map[string]string{}
	visit := func(link string, entry fs.DirEntry, err error) error {
		if err != nil && entry != nil && entry.Name() == "lost+found" {
			return fs.SkipDir
		}
		if err != nil || entry.Type()&fs.ModeSymlink == 0 || targets[link] != "" {
			return err
		}
		if name, inside := strings.CutPrefix(link, c.Path+"/"); inside && rules.needless.MatchString(name) {
			return os.Remove(link)
		}
		targets[link], err = c.counterpart(link, rules)
		return err
	}
	err := filepath.WalkDir(c.Path, visit)
	for i := 0; err == nil && i < len(c.used); i++ { // the walk may add to the list
		err = filepath.WalkDir(c.used[i], visit)
	}
	if err != nil {
		return err
	}
	for link, target := range targets {
		if rules.address != nil {
			target = rules.address(target)
		}
		if err := cmp.Or(os.Remove(link), os.Symlink(target, link)); err != nil {
			return err
		}
	}
	return nil
}

// counterpart returns the restored path that a link should point to, and records the related directory that has it.
func (c *check) counterpart(link string, rules linkRules) (string, error) {
	target, err := os.Readlink(link)
	if err != nil {
		return "", err
	}
	found, err := filepath.EvalSymlinks(link)
	if err != nil || c.rootOf(found) == "" {
		found = rules.locate(link, target)
	}
	root := c.rootOf(found)
	if root == "" {
		return "", notRestored(link, target)
	}
	if root != c.Path && !slices.Contains(c.used, root) {
		c.used = append(c.used, root)
	}
	return found, nil
}

// rootOf returns the copy or the related directory that a path is in, or nothing.
func (c *check) rootOf(path string) string {
	for _, root := range append([]string{c.Path}, c.Related...) {
		if path == root || strings.HasPrefix(path, root+"/") {
			return root
		}
	}
	return ""
}

// inCopy returns what the copy has at the longest end of a live path, or nothing. It passes over links, so no link is its own counterpart.
func (c *check) inCopy(_, target string) string {
	for rest := strings.TrimPrefix(filepath.Clean(target), "/"); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		path := filepath.Join(c.Path, rest)
		if resolved, err := filepath.EvalSymlinks(path); err == nil && resolved == path && filepath.IsLocal(rest) {
			return path
		}
	}
	return ""
}

// choose returns the unused related directory that fits and whose path ends most like the live one. It returns nothing if two are equally good.
func (c *check) choose(live string, fits func(directory string) bool) (best string) {
	most := -1
	for _, directory := range c.Related {
		if slices.Contains(c.used, directory) || !fits(directory) {
			continue
		}
		shared := 0
		for a, b := directory, filepath.Clean(live); a != "/" && filepath.Base(a) == filepath.Base(b); a, b = filepath.Dir(a), filepath.Dir(b) {
			shared++
		}
		if shared > most {
			best, most = directory, shared
		} else if shared == most {
			best = ""
		}
	}
	return best
}
