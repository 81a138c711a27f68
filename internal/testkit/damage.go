package testkit

import (
	"os"
	"path/filepath"
	"slices"
)

// Packs lists those of a repository in the working folder, the largest first.
func (m *Machine) Packs(repository string) []string {
	packs, _ := filepath.Glob(m.Path(repository + "/data/*/*"))
	slices.SortFunc(packs, func(a, b string) int { return len(Read(b)) - len(Read(a)) })
	return packs
}

// Damage flips a byte late in a pack, so that a restore has good data to write first.
func (m *Machine) Damage(pack string) {
	m.T.Helper()
	data := []byte(Read(pack))
	data[len(data)*3/4] ^= 0xff
	Must(m.T, os.Chmod(pack, 0o600))
	Write(m.T, pack, string(data))
}
