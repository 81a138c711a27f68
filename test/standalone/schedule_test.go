package standalone_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

func TestScheduleFiresOnlyWhileServed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	m := testkit.NewMachine(t)
	m.Write("data/file", "content")
	m.PlantRepository(repo)
	m.Belay("repository", "create", "main", "--url", "./repo").OK()
	write := func(spec string) {
		m.Write("schedule.yaml", "apiVersion: belay.dev/v1alpha1\nkind: Schedule\nmetadata: {name: often}\nspec:\n"+spec+
			"\n  historyLimit: 1\n  maxAge: 1h\n  action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: "+m.Path("data")+"}}\n")
	}
	write("  schedule: '@daily'\n  timeZone: Mars/Olympus")
	m.Belay("apply", "-f", "schedule.yaml").OneLine("schedule.yaml:6", "timeZone", `"Mars/Olympus"`)
	write("  schedule: '@every 1s'")
	m.Belay("apply", "-f", "schedule.yaml").OK("schedule/often created", "belay --local serve")
	m.Belay("wait", "schedule/often").OK()
	m.Belay("get", "schedules").OK("NotServed")
	machine{m}.wantNone("actionsets")

	m.StartBelay("serve").AwaitServing()
	var made []backup.Backup
	testkit.Eventually(t, "it has made two backups", func() bool {
		made = slices.DeleteFunc(testkit.Decode[[]backup.Backup](m.Belay("backups", "-r", "main", "-o", "json").OK()), func(b backup.Backup) bool { return b.State != backup.Good })
		return len(made) >= 2
	})
	testkit.Equal(t, []string{made[0].Schedule, made[0].Purpose}, []string{"often", "scheduled"})

	write("  schedule: '@every 1s'\n  suspend: true")
	m.Belay("apply", "-f", "schedule.yaml").OK("configured")
	testkit.Eventually(t, "one finished run is left", func() bool {
		sets := testkit.Decode[v1alpha1.ActionSetList](m.Belay("get", "actionsets", "-o", "json").OK()).Items
		return len(sets) == 1 && sets[0].Status.State == v1alpha1.StateComplete
	})
}

func TestRetentionRunsTheDeleteAction(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.blueprint(
		"backup", phases(task("dump", "kando output file $(mktemp dump.XXXXXX)"))+", outputArtifacts: {dump: {keyValue: {file: '{{ .Phases.dump.Output.file }}'}}}",
		"delete", phases(task("remove", "rm {{ .ArtifactsIn.dump.KeyValue.file }} && echo >>deleted")))
	apply := func(more string) {
		m.Write("schedule.yaml", "apiVersion: belay.dev/v1alpha1\nkind: Schedule\nmetadata: {name: often}\n"+
			"spec: {schedule: '@every 1s', maxAge: 1h, retention: {keepLast: 2}, action: {name: backup, blueprint: bp}"+more+"}\n")
		m.Belay("apply", "-f", "bp.yaml", "-f", "schedule.yaml").OK()
	}
	m.StartBelay("serve").AwaitServing()
	apply("")
	m.AwaitFile("deleted")
	apply(", suspend: true")
	var verdicts []retention.Decision
	testkit.Eventually(t, "each file that is left has its run", func() bool {
		verdicts = testkit.Decode[[]retention.Decision](m.Belay("retention", "often", "-o", "json").OK())
		files, _ := filepath.Glob(m.Path("dump.*"))
		return len(files) == len(verdicts)
	})
	for _, verdict := range verdicts[len(verdicts)-2:] {
		equal(t, verdict.Reasons, []string{"last"})
		_, err := os.Stat(m.Path(m.set(verdict.ID).Status.Actions[0].Artifacts["dump"].KeyValue["file"]))
		testkit.Must(t, err)
	}
}
