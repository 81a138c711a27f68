package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// createView creates a view, even if the definer of a function in the view may not execute that function, which MySQL checks.
// A definer has no rights in a staging database, and a new account has none until the end.
func (c *creator) createView(ctx context.Context, database string, view *object, edits ...edit) error {
	edits = append(edits, orReplace(view.statement)...)
	err := c.create(ctx, database, view, edits...)
	if !refused(err, errExecuteDenied) {
		return err
	}
	var lend, takeBack []string
	for _, l := range c.loads {
		if l != view.owner && !view.owner.needsOthers() || l.err != nil && !l.swapped {
			continue
		}
		home := l.staging
		if l.swapped {
			home = l.name
		}
		for _, o := range l.objects {
			if o.kind == kindFunction && o.tokens.at(o.tokens.find(0, "SECURITY")+1).text != "INVOKER" {
				alter := "ALTER FUNCTION " + identifier(home, o.name.name()) + " SQL SECURITY "
				lend, takeBack = append(lend, alter+"INVOKER"), append(takeBack, alter+"DEFINER")
			}
		}
	}
	if err = c.conn.exec(ctx, lend...); err == nil {
		err = c.create(ctx, database, view, edits...)
	}
	return errors.Join(err, c.exec(context.WithoutCancel(ctx), takeBack...))
}

// createViews makes the live views, which come in the order of their use.
// Each gets its definer's rights only after those that use it exist, since the grants come last.
func (c *creator) createViews(ctx context.Context, views []*object) {
	create := func(view *object, edits ...edit) {
		if err := c.createView(ctx, view.owner.name, view, edits...); err != nil {
			view.owner.fail(fmt.Errorf("creating %s: %w", view.describe(), err))
		}
	}
	for _, view := range views {
		create(view, asInvoker(view.statement)...)
	}
	for _, view := range slices.Backward(views) {
		create(view)
	}
	c.views = append(c.views, views...)
}

// refreshViews creates the restored views once more. MySQL shows no columns for a view that was made while a definer lacked a grant.
func (r *restore) refreshViews(ctx context.Context) error {
	c := &creator{restore: r}
	defer c.close()
	for _, view := range r.views {
		// The server refuses a view that still cannot be used, which then stays as it is.
		if err := c.create(ctx, view.owner.name, view, orReplace(view.statement)...); err != nil && !refused(err) {
			return err
		}
	}
	return nil
}
