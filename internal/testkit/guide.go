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
	var script string
	for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
		script += block[1]
	}
	return m.typeIn(script, pairs)
}

// FollowReadme runs the commands of one of the README's blocks, from the first that starts with the words.
func (m *Machine) FollowReadme(first string, pairs ...string) Result {
	m.T.Helper()
	_, rest, found := strings.Cut(Read(filepath.Join(Root(), "README.md")), "\n"+first)
	if !found {
		m.T.Fatalf("no line of the README starts with %q", first)
	}
	rest, _, _ = strings.Cut(rest, "```")
	return m.typeIn(first+rest, pairs)
}

func (m *Machine) typeIn(script string, pairs []string) Result {
	m.T.Helper()
	return m.Start("sh", "-ec", "PATH="+m.Bin+":$PATH\n"+strings.NewReplacer(pairs...).Replace(script)).End()
}
