package module

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/childrun"
)

// stageApply is the last stage of every operation, and the only stage of most. It applies a revision, or uninstalls.
// Status shows it as no stage at all.
const stageApply v1alpha1.Stage = ""

// stage is one row of the table of stages.
type stage struct {
	next v1alpha1.Stage
	// addActions fills in the ActionSet that does the stage's work. A stage without it runs as a background call of package release.
	addActions func(*controller, context.Context, *protectionFacts, *v1alpha1.ActionSet) error
	// skip, if set, reports whether the stage is left out.
	skip func(*protectionFacts) bool
	// record, if set, stores the result of a stage that has succeeded.
	record func(*protectionFacts)
	// writersMayRun means that a recovery has not stopped the application yet, so it may still take writes.
	writersMayRun bool
	// stopsWriters means that the application may be stopped once the stage has begun.
	stopsWriters bool
	// writesData means that the stage overwrites live data.
	writesData bool
}

// stages lists, in order, what comes before stageApply.
var stages = map[v1alpha1.Stage]stage{
	// A protected upgrade takes a backup first.
	v1alpha1.StageBackup: {next: stageApply, addActions: (*controller).addBackup, record: recordUpgradeBackup},

	// A recovery with data reads the backup back, stops the writers, backs up the failed state,
	// returns the databases to the backup's revision, and restores the data.
	v1alpha1.StageVerify:  {next: v1alpha1.StageStop, addActions: (*controller).addReadBacks, writersMayRun: true},
	v1alpha1.StageStop:    {next: v1alpha1.StageSave, writersMayRun: true, stopsWriters: true},
	v1alpha1.StageSave:    {next: v1alpha1.StageRevert, addActions: (*controller).addBackup, skip: skipSave, record: recordFailedState},
	v1alpha1.StageRevert:  {next: v1alpha1.StageRestore},
	v1alpha1.StageRestore: {next: stageApply, addActions: (*controller).addRestores, writesData: true},
}

// skipSave reports whether the user has asked to skip the save, or a restore has written, which means that the state was saved before it.
func skipSave(f *protectionFacts) bool {
	return f.status.Recovery.SkipSave || f.status.Recovery.Series != ""
}

func recordUpgradeBackup(f *protectionFacts) { f.op.Backup = f.recordBackup(f.protection()) }

func recordFailedState(f *protectionFacts) {
	f.status.Recovery.FailedState = f.recordBackup(&f.status.Recovery.Data.Protection)
}

// completeStage records the result of the current stage, and enters the next one that is not skipped.
func (f *protectionFacts) completeStage() {
	current := stages[f.op.Stage]
	if current.record != nil {
		current.record(f)
	}
	next := current.next
	for stages[next].skip != nil && stages[next].skip(f) {
		next = stages[next].next
	}
	f.enterStage(next)
}

// enterStage records a stage and the name of its ActionSet in status, before anything is done for the stage.
func (f *protectionFacts) enterStage(name v1alpha1.Stage) {
	op := f.op
	if last := len(op.Steps) - 1; last >= 0 {
		op.Steps[last].Duration = budget.Format(f.now.Sub(op.Steps[last].StartTime.Time))
	}
	op.Stage = name
	op.ActionSet, op.ActionSetUID, op.Blockage = "", "", v1alpha1.Blockage{}
	op.Stopped = op.Stopped || stages[name].stopsWriters
	if name == stageApply {
		f.startBudget(f.timeout(false))
		return
	}
	op.Steps = append(op.Steps, v1alpha1.OperationStep{Name: string(name), StartTime: *metatime.Micro(f.now)})
	if stages[name].addActions != nil {
		prefix := strings.TrimRight(fmt.Sprintf("%.30s", f.module.Name), ".-")
		op.ActionSet = childrun.Name(prefix+"-"+string(name), f.now, rand.String(5))
	}
}
