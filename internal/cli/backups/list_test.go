package backups

import (
	"reflect"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
)

func backupOf(id string, members ...string) backup.Backup {
	return backup.Backup{Run: backup.Run{ID: id}, Members: members}
}

func TestLastDrillOf(t *testing.T) {
	known := []v1alpha1.DrillResult{
		{Backup: "a", Passed: true, RestoreTime: "2s"},
		{Backup: "b", Passed: true, RestoreTime: "3s"},
		{Backup: "started", Passed: true, RestoreTime: "1s", ReadyTime: "40s"},
		{Backup: "bad", Reason: "Damaged"},
	}
	for name, test := range map[string]struct {
		of   backup.Backup
		want *v1alpha1.DrillResult
	}{
		"never drilled":        {backupOf("c"), nil},
		"passed":               {backupOf("a"), &known[0]},
		"all members passed":   {backupOf("n", "a", "b"), &v1alpha1.DrillResult{Backup: "n", Passed: true, RestoreTime: "5s"}},
		"it was started":       {backupOf("n", "started", "b"), &v1alpha1.DrillResult{Backup: "n", Passed: true, RestoreTime: "4s", ReadyTime: "40s"}},
		"a started member":     {backupOf("started"), &v1alpha1.DrillResult{Backup: "started", Passed: true, RestoreTime: "1s"}},
		"a member not drilled": {backupOf("n", "a", "c"), nil},
		"a member failed":      {backupOf("n", "a", "bad"), &v1alpha1.DrillResult{Backup: "n", Reason: "Damaged"}},
	} {
		if got := lastDrillOf(known, test.of); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

func TestOnlyAPlainCopyIsNotedAsLive(t *testing.T) {
	for consistency, want := range map[backup.Consistency]string{
		backup.ConsistencyApplication: "", backup.ConsistencyQuiet: "live", backup.ConsistencyPerFile: "live", backup.ConsistencyUnknown: "live",
	} {
		if got := describeNotes(listedBackup{Backup: backup.Backup{Live: true, Consistency: consistency}}); got != want {
			t.Errorf("%s: got %q, want %q", consistency, got, want)
		}
	}
}
