package restore

import (
	"testing"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestPlanSaysWhetherExcludedFilesAreDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		recorded                  bool
		keepSnapshots, spec, want string
	}{
		"the patterns are recorded": {recorded: true, want: "except those that it excluded"},
		"an older backup":           {want: "including any that it excluded"},
		"with delete":               {recorded: true, spec: "delete: true", want: "including any that it excluded"},
		"a snapshot is kept":        {recorded: true, keepSnapshots: "1", want: "go back to their state in that snapshot"},
	} {
		t.Run(name, func(t *testing.T) {
			b := made("files", "pvc/data", "volumes", "data")
			b.Options = map[string]string{"exclude": "/cache", "keepSnapshots": c.keepSnapshots}
			if c.recorded {
				b.Parts[0].Excludes = []string{"/cache"}
			}
			facts := factsFor(t, backup.Catalogue{Backups: []backup.Backup{b}}, "source: pvc/data, "+c.spec)
			testkit.Names(t, mustMake(t, facts).Deletions, c.want)
		})
	}
}
