package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
)

// maxRunning is the most rows of running work, so that a long queue does not push the rest off the screen.
const maxRunning = 30

type overviewPrinter struct {
	*env.Env
	overview.Overview
	all bool
}

func (p overviewPrinter) print() error {
	if p.Empty() && p.PVCsError == "" {
		p.Infof("Nothing is installed, backed up or scheduled here. Begin with `%s`, or look at all namespaces with -A.", p.Suggestion("backup --help"))
		return nil
	}
	p.problems()
	var rows [][]string
	for _, section := range [][][]string{p.applications(), p.protection(), p.running(), p.repositories(), p.stacks(), p.servers(), p.pvcs()} {
		if len(section) > 1 {
			rows = append(append(rows, nil), section...)
		}
	}
	err := p.PrintTable(rows)
	if p.PVCsError != "" {
		p.Infof("Warning: it is not known which PVCs no Schedule covers: %s", p.PVCsError)
	}
	return err
}

func (p overviewPrinter) name(namespace, name string) string {
	if p.all && namespace != "" {
		return namespace + ":" + name
	}
	return name
}

func (p overviewPrinter) when(t time.Time) string { return overview.Relative(t, p.Time) }

func (p overviewPrinter) problems() {
	if len(p.Problems) == 0 {
		p.Printf("Nothing needs a person.")
		return
	}
	p.Printf("PROBLEMS")
	for _, problem := range p.Problems {
		p.Printf("%-7s  %s: %s", problem.Severity, strings.TrimSuffix(p.name(problem.Namespace, problem.Object())+", "+problem.Aspect, ", "), problem.Message)
		if len(problem.Affects) > 0 {
			p.Printf("%-7s  It also affects: %s", "", problem.AlsoAffected())
		}
		if problem.ActionSet != "" {
			namespace, name := overview.SplitRun(problem.ActionSet)
			p.Printf("%-7s  Its log: %s", "", p.SuggestionIn(namespace, "logs "+name))
		}
	}
	first := p.Problems[0]
	p.Printf("For the cause and the cure: %s", p.SuggestionIn(first.Namespace, "explain "+first.Object()))
}

func (p overviewPrinter) applications() [][]string {
	rows := [][]string{{"APPLICATION", "MANIFEST STATE", "MODULE STATE", "LAST GOOD BACKUP", "CONSISTENCY", "VERIFIED", "LAST DRILL", "NEXT RUN"}}
	for _, app := range p.Applications {
		last, verified := p.lastBackup(app.LastBackup)
		consistency := string(cmp.Or(app.LastBackup, &overview.Backup{}).Consistency)
		drill := ""
		next := overview.Due(app.NextRun, p.Time)
		if result := app.LastDrill; result != nil && result.Passed {
			drill = "passed " + p.when(result.Time.Time)
		} else if result != nil {
			drill = "FAILED " + p.when(result.Time.Time)
		}
		if app.Suspended {
			next = "suspended"
		}
		if app.Overdue {
			next = strings.TrimSuffix("OVERDUE, "+strings.TrimPrefix(next, "overdue "), ", ")
		}
		rows = append(rows, []string{
			strings.TrimSpace(p.name(app.Namespace, app.Name) + " " + app.Version), string(app.ManifestState), app.ModuleState,
			last, consistency, verified, drill, next,
		})
	}
	if len(p.Modules) == 0 {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 3)
		}
	}
	return rows
}

func (p overviewPrinter) protection() [][]string {
	rows := [][]string{{"PROTECTION OF", "DATA AT RISK", "RESTORE TOOK", "SECOND COPY", "LOCKED COPY", "RECOVERABLE"}}
	for _, app := range p.Applications {
		took := ""
		if app.LastDrill != nil {
			took = app.LastDrill.RestoreTime
		}
		rows = append(rows, []string{
			p.name(app.Namespace, app.Name), app.AtRisk(), took, p.describeCopy(app.SecondCopy), p.describeCopy(app.LockedCopy), p.recoverable(app),
		})
	}
	return rows
}

func (p overviewPrinter) describeCopy(held overview.Copy) string {
	switch held.State {
	case overview.CopyCurrent:
		return held.Repository
	case overview.CopyBehind:
		return strings.TrimSpace(held.Repository + ", BEHIND " + p.when(held.Time))
	default:
		return string(held.State)
	}
}

// recoverable says how far back each continuous Schedule of an application reaches.
func (p overviewPrinter) recoverable(app overview.Application) string {
	var spans []string
	for _, each := range app.Recoverable {
		span := "nothing yet"
		if count := len(each.Ranges); count > 0 {
			span = p.when(each.Ranges[0].From.Time) + " to " + p.when(each.Ranges[count-1].To.Time)
		}
		if gaps := len(each.Ranges) - 1; gaps > 0 {
			span += fmt.Sprintf(", gaps: %d", gaps)
		}
		if each.Suspect {
			span = "SUSPECT, " + span
		}
		spans = append(spans, span)
	}
	return strings.Join(spans, "; ")
}

func (p overviewPrinter) lastBackup(saved *overview.Backup) (age, verified string) {
	if saved == nil {
		return "none", ""
	}
	age = p.when(saved.Time)
	switch saved.State {
	case backup.Suspect:
		age = "SUSPECT, " + age
	case backup.Copied:
		age = "copied, " + age
	}
	return age, strings.TrimSpace(saved.Verified + " " + p.when(saved.VerifiedAt))
}

func (p overviewPrinter) running() [][]string {
	rows := [][]string{{"RUNNING", "WORK", "PROGRESS", "DEADLINE", "NOW"}}
	for _, work := range p.Running[:min(len(p.Running), maxRunning)] {
		bar := string(work.State)
		if work.Percent != nil {
			const width = 20
			bar = fmt.Sprintf("[%-*s] %2.0f%%", width, strings.Repeat("=", int(work.Done()*width/100))+">", math.Floor(work.Done()))
		}
		rows = append(rows, []string{p.name(work.Namespace, strings.ToLower(work.Kind)+"/"+work.Name), work.Title, bar, p.when(work.Deadline), work.Detail})
	}
	if more := len(p.Running) - maxRunning; more > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more, which -o json lists", more)})
	}
	return rows
}

func (p overviewPrinter) repositories() [][]string {
	rows := [][]string{{"REPOSITORY", "STATE", "LAST PRUNE", "LAST CHECK", "URL"}}
	for _, r := range p.Repositories {
		check := cmp.Or(p.when(r.LastCheck), "never")
		if r.Damaged {
			check = "DAMAGE found " + p.when(r.DamagedAt)
		}
		rows = append(rows, []string{p.name(r.Namespace, r.Name), r.State, cmp.Or(p.when(r.LastPrune), "never"), check, r.URL})
	}
	return rows
}

func (p overviewPrinter) stacks() [][]string {
	rows := [][]string{{"STACK", "STATE", "MESSAGE"}}
	for _, s := range p.Stacks {
		rows = append(rows, []string{p.name(s.Namespace, s.Name), string(s.State), s.Message})
	}
	return rows
}

func (p overviewPrinter) servers() [][]string {
	rows := [][]string{{"SERVER", "STATE", "MESSAGE"}}
	for _, s := range p.Servers {
		rows = append(rows, []string{p.name(s.Namespace, s.Name), string(s.State), s.Message})
	}
	return rows
}

func (p overviewPrinter) pvcs() [][]string {
	rows := [][]string{{"PVC WITH NO SCHEDULE", "SIZE", "NOTE"}}
	for _, pvc := range p.Uncovered {
		rows = append(rows, []string{p.name(pvc.Namespace, "pvc/"+pvc.Name), pvc.Size, pvc.Note})
	}
	return rows
}
