package standalone_test

import (
	"os"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
)

// Other contents under the same size and time show whether a backup has read the file again.
func TestFileWithANewInodeIsReadAgainUnlessThatIsIgnored(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	for _, step := range []struct{ content, option, want string }{
		{"one", "ignoreInode=false", "one"},
		{"two", "ignoreInode=true", "one"},
		{"six", "exclude=none", "six"},
	} {
		m.Write("share/next", step.content)
		testkit.Must(t, os.Chtimes(m.Path("share/next"), time.Time{}, time.Unix(1e9, 0)))
		testkit.Must(t, os.Rename(m.Path("share/next"), m.Path("share/file")))
		m.Belay("backup", "share", "-r", repo, "--option", step.option).OK()
		m.Belay("restore", "latest", "-r", repo, "--to", step.content).OK()
		equal(t, m.Read(step.content+"/file"), step.want)
	}
}
