package restic

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic/seal"
)

// Each run of restic spends half a second on deriving the repository's key from the password, and one backup takes four runs.
// For a repository in a directory, a process has that done once. Its runs then go through a shortcut, which is a temporary directory
// with links to the repository's files and a key file of its own. That file's password is only ever in memory.

const (
	// slowKey is a tenth of the least work that `restic init` gives a key. A shortcut past a quicker key would save nothing.
	slowKey = 32768 * 8 / 10
	// shortcutLifetime is when a shortcut counts as left behind by a killed process. restic keeps an unused cache for as long.
	shortcutLifetime = 30 * 24 * time.Hour
)

var (
	linkedFiles = []string{"config", "data", "index", "locks", "snapshots"}
	// shortcutCommands read or add. A command that removes data or changes keys always gets the repository itself.
	shortcutCommands = []string{"backup", "cat", "check", "copy", "diff", "dump", "list", "ls", "restore", "snapshots", "stats"}
)

// entrance is how one run of restic opens a repository.
type entrance struct {
	address, password string
	// linkedTo is the repository's directory, if address is a shortcut.
	linkedTo string
}

// enter returns a shortcut if there can be one. Otherwise restic opens the repository itself, and reports whatever is wrong with it.
func (c *Client) enter(ctx context.Context, command string) (entrance, error) {
	address, err := c.address(ctx)
	direct := entrance{address: address, password: c.Repository.Password}
	if err != nil || !filepath.IsAbs(address) || c.CacheDir == "" || !slices.Contains(shortcutCommands, command) {
		return direct, err
	}
	key := c.quickKey(ctx, address)
	if key == nil {
		return direct, nil
	}
	shortcut, err := makeShortcut(filepath.Join(c.CacheDir, "shortcuts"), address, key.file)
	if err != nil {
		return direct, nil //nolint:nilerr // A full or read-only cache only costs time.
	}
	return entrance{address: shortcut, password: key.password, linkedTo: address}, nil
}

// leave removes a shortcut. It fails if the links have gone meanwhile, since restic may then have written beside the repository.
func (e entrance) leave() error {
	if e.linkedTo == "" {
		return nil
	}
	defer func() { _ = os.RemoveAll(e.address) }()
	for _, name := range linkedFiles {
		if target, _ := os.Readlink(filepath.Join(e.address, name)); target != filepath.Join(e.linkedTo, name) {
			return errs.New(errs.Failed, "the cache directory %s was emptied while restic used it; run this again", filepath.Dir(filepath.Dir(e.address)))
		}
	}
	return nil
}

// reword puts the repository's own path into a message of restic's.
func (e entrance) reword(line []byte) []byte {
	if e.linkedTo == "" {
		return line
	}
	return bytes.ReplaceAll(line, []byte(e.address), []byte(e.linkedTo))
}

func makeShortcut(parent, repository string, keyFile []byte) (string, error) {
	older, _ := os.ReadDir(parent)
	for _, entry := range older {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > shortcutLifetime {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	shortcut, err := os.MkdirTemp(parent, "")
	if err != nil {
		return "", err
	}
	keys := filepath.Join(shortcut, "keys")
	err = errors.Join(os.Mkdir(keys, 0o700), os.WriteFile(filepath.Join(keys, seal.Name(keyFile)), keyFile, 0o600))
	for _, name := range linkedFiles {
		// restic creates a directory that a copy of the repository has left out, which it cannot do through a link.
		_, missing := os.Stat(filepath.Join(repository, name))
		err = errors.Join(err, missing, os.Symlink(filepath.Join(repository, name), filepath.Join(shortcut, name)))
	}
	if err != nil {
		_ = os.RemoveAll(shortcut)
	}
	return shortcut, err
}

type quickKey struct {
	mu       sync.Mutex
	file     []byte
	password string
}

// quickKeys has this process's quickKey for each fingerprint.
var quickKeys sync.Map

// quickKey returns nil unless the password opens the repository's files as they are now.
func (c *Client) quickKey(ctx context.Context, directory string) *quickKey {
	fingerprint, slow := fingerprintOfKeys(directory, c.Repository.Password)
	if !slow {
		return nil
	}
	stored, _ := quickKeys.LoadOrStore(fingerprint, &quickKey{})
	key, _ := stored.(*quickKey)
	key.mu.Lock()
	defer key.mu.Unlock()
	if key.file != nil {
		return key
	}
	direct := *c
	direct.CacheDir, direct.Log, direct.source = "", nil, nil
	master, _, err := runJSON[seal.Key](ctx, &direct, "cat", "masterkey")
	// If the keys have changed meanwhile, the master key may be that of another repository.
	if after, _ := fingerprintOfKeys(directory, c.Repository.Password); err != nil || after != fingerprint {
		return nil
	}
	if key.file, key.password, err = seal.QuickKeyFile(master); err != nil {
		return nil
	}
	return key
}

// fingerprintOfKeys covers all that decides whether a password opens a repository. slow is false if any of that cannot be read.
func fingerprintOfKeys(directory, password string) (fingerprint string, slow bool) {
	keys, _ := os.ReadDir(filepath.Join(directory, "keys"))
	names := []string{"config"}
	for _, key := range keys {
		names = append(names, filepath.Join("keys", key.Name()))
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", password)
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil {
			return "", false
		}
		fmt.Fprintf(hash, "%q%q", name, content)
		var file seal.KeyFile
		slow = slow || json.Unmarshal(content, &file) == nil && file.Work() >= slowKey
	}
	return string(hash.Sum(nil)), slow
}
