package restic_test

import (
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func TestBackupOutlivesAParentThatWasForgotten(t *testing.T) {
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	m.Write("data/rope", "60 m")
	client := &restic.Client{Binary: filepath.Join(m.Bin, "restic"), Repository: restic.Repository{URL: m.Path("repo"), Password: testkit.Password}}
	summary, err := client.Backup(t.Context(), restic.Backup{Path: m.Path("data"), Parent: strings.Repeat("ab", 32)})
	testkit.Must(t, err)
	testkit.Equal(t, summary.Files, int64(1))
}
