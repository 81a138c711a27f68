package testkit

import (
	"path/filepath"
	"regexp"
	"strings"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Follow runs the commands of a page in docs, from a heading on, in one shell. The pairs are words to replace.
func (m *Machine) Follow(page, heading string, pairs ...string) Result {
	m.T.Helper()
	_, text, _ := strings.Cut(Read(filepath.Join(Root(), "docs", page)), "\n## "+heading+"\n")
	script := "PATH=" + m.Bin + ":$PATH\n"
	for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
		script += strings.NewReplacer(pairs...).Replace(block[1])
	}
	return m.Start("sh", "-ec", script).End()
}
