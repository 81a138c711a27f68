package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// needsOthers reports whether a view or a default uses another database of the same restore.
func (l *load) needsOthers() bool {
	var used []reference
	for _, view := range l.objectsOf(kindView) {
		for _, u := range usesOf(view.statement, l.name) {
			used = append(used, u.what)
		}
	}
	for _, column := range l.defaults {
		used = append(used, column.sequences...)
	}
	return slices.ContainsFunc(used, func(r reference) bool { return r.database != l.name && l.loads[r.database] != nil })
}

// rehearse creates the objects of a group in its staging databases. It returns the views, each after those that it uses.
func rehearse(ctx context.Context, group []*load) []*object {
	group = sound(group)
	if len(group) == 0 {
		return nil
	}
	c := &creator{restore: group[0].restore}
	defer c.close()
	for _, l := range group {
		l.fail(l.rehearsePrograms(ctx, c))
	}
	// When one database fails, the others are rehearsed again, since they now have to work with its live objects instead of its staged ones.
	for {
		group = sound(group)
		for _, l := range group {
			l.fail(l.checkSequences(ctx, group))
		}
		views := rehearseViews(ctx, c, group)
		if len(sound(group)) == len(group) {
			return views
		}
	}
}

func (l *load) rehearsePrograms(ctx context.Context, c *creator) error {
	for _, o := range l.objectsOf(kindRoutine, kindTrigger, kindEvent) {
		edits := unqualified(o.statement)
		if o.kind == kindEvent {
			edits = append(edits, disabled(o.statement)...)
		}
		if err := c.create(ctx, l.staging, o, edits...); err != nil {
			return o.failure(err)
		}
	}
	// A table with triggers cannot move to another database.
	for _, trigger := range l.objectsOf(kindTrigger) {
		if err := l.exec(ctx, "DROP TRIGGER "+identifier(l.staging, trigger.name.name())); err != nil {
			return trigger.failure(err)
		}
	}
	return nil
}

func (o *object) failure(err error) error {
	l, cure := o.owner, ""
	switch {
	case refused(err, errPrivilegeNeeded):
		cure = fmt.Sprintf("%s may not create the views, routines, triggers or events of another account, so restore as root", l.account)
	case refused(err, errUnsafeFunction, errUntrustedCreator):
		cure = fmt.Sprintf("restore as root, or turn %s on", trustCreators)
	case o.kind == kindView:
		cure = "restore what the view uses first, or leave it out with " + l.run.Options.ExcludeOption(l.name, o.name.name())
	}
	return l.failure(fmt.Errorf("creating %s: %w", o.describe(), err), cure)
}

func (l *load) checkSequences(ctx context.Context, group []*load) error {
	for _, column := range l.defaults {
		for _, sequence := range column.sequences {
			if stagedIn(group, sequence, false) != nil {
				continue
			}
			if err := l.exec(ctx, "SHOW CREATE SEQUENCE "+identifier(sequence.database, sequence.name)); err != nil {
				cause := fmt.Errorf("%s uses %s: %w", describe(kindTable, l.name, column.table), describe(kindSequence, sequence.database, sequence.name), err)
				return l.failure(cause, "restore that sequence first, or leave the table out with "+l.run.Options.ExcludeOption(l.name, column.table))
			}
		}
	}
	return nil
}

// stagedIn returns the load of the group that brings an object, or nil.
func stagedIn(group []*load, what reference, function bool) *load {
	isFunction := func(o *object) bool {
		return o.kind.class() == kindRoutine && strings.EqualFold(o.name.name(), what.name)
	}
	for _, l := range group {
		if l.key(l.name) == l.key(what.database) && (function && slices.ContainsFunc(l.objects, isFunction) || !function && l.holds[l.key(what.name)]) {
			return l
		}
	}
	return nil
}

func rehearseViews(ctx context.Context, c *creator, group []*load) (ordered []*object) {
	var views []*object
	for _, l := range group {
		views = append(views, l.objectsOf(kindView)...)
	}
	failures := map[*object]error{}
	left, _ := untilStuck(views, func(view *object) error {
		failures[view] = c.createView(ctx, view.owner.staging, view, append(asInvoker(view.statement), stagedUses(view, group)...)...)
		if failures[view] == nil {
			ordered = append(ordered, view)
		}
		return failures[view]
	})
	// Skip the views that use something which was left out on purpose, and the views that use those views.
	skipped := map[reference]bool{}
	left, _ = untilStuck(left, func(view *object) error {
		l := view.owner
		absent := func(u use) bool { return skipped[u.what] || l.lacks(u) }
		if !refused(failures[view], errNoDatabase, errNoTable, errNoRoutine, errInvalidView, errNoBuiltInFunction) ||
			!slices.ContainsFunc(usesOf(view.statement, l.name), absent) {
			return errors.New("it has another cause")
		}
		skipped[reference{l.name, view.name.name()}] = true
		l.run.Warnf("%s is not restored, since it uses something that was left out and that the server lacks (%v)", view.describe(), failures[view])
		return nil
	})
	// A view that only lacks another view is not the root cause, so other failures are reported first.
	for _, consequence := range []bool{false, true} {
		for _, view := range left {
			if refused(failures[view], errNoTable) == consequence {
				view.owner.fail(view.failure(failures[view]))
			}
		}
	}
	return ordered
}

// lacks reports whether what a view uses was left out of the backup, or excluded from the restore.
func (l *load) lacks(u use) bool {
	what := u.what
	_, stored := l.from.Size(database.StreamName(what.database, dumpSuffix))
	gaps := l.contents.Gaps[database.Escape(what.database)]
	return !stored || l.leftOut(what) || gaps.lacks(kindTable) || u.function && gaps.lacks(kindRoutine)
}

// stagedUses points a view at the staged objects, and at the live ones that will stay.
func stagedUses(view *object, group []*load) (edits []edit) {
	l := view.owner
	for _, u := range usesOf(view.statement, l.name) {
		if other := stagedIn(group, u.what, u.function); other != nil && len(u.names) > 1 {
			edits = append(edits, u.movedTo(other.staging))
		} else if other == nil && len(u.names) == 1 && l.lacks(u) {
			edits = append(edits, u.movedTo(l.name))
		}
	}
	return edits
}
