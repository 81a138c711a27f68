package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// change gives a role something that it has in the backup.
type change struct{ role, what, sql string }

// restoreRoles creates the roles that are missing, and gives the others what they lack, since on a new server
// the image's entrypoint has just created the application's role with nothing but a password.
func (r *restore) restoreRoles(ctx context.Context) error {
	script, err := r.from.Text(ctx, rolesStream)
	if err != nil {
		return err
	}
	stored, err := parseRoles(script)
	if err != nil {
		return err
	}
	var outcome roleOutcome
	err = r.outside(ctx, func(c conn) error {
		return c.transaction(ctx, func() error { return r.applyRoles(ctx, c, stored, &outcome) })
	})
	if err != nil {
		return fmt.Errorf("cannot create the missing roles (%w), so nothing was changed; create them, or restore as a user with CREATEROLE", err)
	}
	if len(outcome.added) > 0 {
		r.run.Warnf("roles that the server already had got back what they have in the backup: %s", errs.Some(outcome.added, ", "))
	}
	if len(outcome.kept) > 0 {
		r.run.Warnf("roles that the server already had differ from the backup, and keep their own: %s", errs.Some(outcome.kept, ", "))
	}
	if len(outcome.refused) > 0 {
		r.run.Warnf("the server did not let %s restore: %s; have an administrator add what the application needs of that",
			r.user(), errs.Some(outcome.refused, ", "))
	}
	return nil
}

type roleOutcome struct{ added, kept, refused []string }

func (r *restore) applyRoles(ctx context.Context, c conn, stored roles, outcome *roleOutcome) error {
	before, err := r.readRoles(ctx, c, false)
	if err != nil {
		return err
	}
	for _, wanted := range stored.roles {
		if before.find(wanted.name) != nil {
			continue
		}
		// The attributes follow one by one, since only a superuser may give some of them.
		bare := *wanted
		bare.flags = nil
		if err := c.attempt(ctx, bare.create()); isRefusal(err) && r.run.Options.Database != "" {
			outcome.refused = append(outcome.refused, fmt.Sprintf("the role %q", wanted.name)) // the load fails later if it needs this role
		} else if err != nil {
			return fmt.Errorf("%q: %w", wanted.name, err)
		}
	}
	// From version 16 on, creating a role has granted it to its creator.
	live, err := r.readRoles(ctx, c, false)
	if err != nil {
		return err
	}
	changes, kept := compareRoles(stored, live, r.major)
	outcome.kept = kept
	for _, change := range changes {
		item := fmt.Sprintf("%s for %q", change.what, change.role)
		switch err := c.attempt(ctx, change.sql+"; SET search_path = pg_catalog"); {
		case isRefusal(err):
			outcome.refused = append(outcome.refused, item)
		case err != nil:
			return err
		case before.find(change.role) != nil:
			outcome.added = append(outcome.added, item)
		}
	}
	return nil
}

// compareRoles returns the changes that give the live roles what they lack, and names the attributes in which they differ and stay as they are.
// It takes nothing away, and leaves passwords alone.
func compareRoles(stored, live roles, major int) (changes []change, kept []string) {
	for _, wanted := range stored.roles {
		if actual := live.find(wanted.name); actual != nil {
			more, different := compareRole(wanted, actual)
			changes, kept = append(changes, more...), append(kept, different...)
		}
	}
	for _, wanted := range stored.memberships {
		if sql := missingMembership(wanted, live.membership(wanted.role, wanted.member), major); sql != "" {
			changes = append(changes, change{wanted.member, fmt.Sprintf("membership of %q", wanted.role), sql})
		}
	}
	for _, wanted := range stored.grants {
		if !slices.Contains(live.grants, wanted) {
			changes = append(changes, change{wanted.role, wanted.privilege + " on " + wanted.parameter, wanted.grant()})
		}
	}
	return changes, kept
}

func compareRole(wanted, actual *role) (changes []change, kept []string) {
	alter := "ALTER ROLE " + ident(wanted.name) + " "
	compare := func(what, sql string, same, unset bool) {
		if !same && unset {
			changes = append(changes, change{wanted.name, what, sql})
		} else if !same {
			kept = append(kept, fmt.Sprintf("%s of %q", what, wanted.name))
		}
	}
	for _, flag := range roleFlags {
		has := slices.Contains(actual.flags, flag)
		compare(flag, alter+flag, has == slices.Contains(wanted.flags, flag), !has)
	}
	compare("CONNECTION LIMIT", alter+"CONNECTION LIMIT "+wanted.limit, wanted.limit == actual.limit, actual.limit == noLimit)
	compare("the comment", wanted.describe(), wanted.comment == "" || wanted.comment == actual.comment, actual.comment == "")
	// VALID UNTIL belongs to the password, which stays.
	for _, s := range wanted.settings {
		unset := !slices.ContainsFunc(actual.settings, func(other setting) bool { return strings.EqualFold(other.name, s.name) })
		compare("the setting "+s.name, wanted.set(s), slices.Contains(actual.settings, s), unset)
	}
	return changes, kept
}

// missingMembership returns the statement that grants what the actual membership lacks, or "". actual may be nil.
func missingMembership(wanted membership, actual *membership, major int) string {
	if major < 16 && wanted.detailed {
		if !wanted.inherit && !wanted.set {
			return "" // before version 16 the grant would also give the member the role's rights
		}
		wanted.detailed, wanted.inherit, wanted.set = false, false, false
	}
	if actual == nil {
		return wanted.grant()
	}
	if major >= 16 && !wanted.detailed {
		wanted.inherit, wanted.set = actual.inherit || !actual.set, true
	}
	var options []string
	// The server refuses to grant ADMIN again to the role's creator.
	if wanted.admin && !actual.admin {
		options = append(options, "ADMIN OPTION")
	}
	if wanted.inherit && !actual.inherit || wanted.set && !actual.set {
		options = append(options, fmt.Sprintf("INHERIT %t, SET %t", wanted.inherit || actual.inherit, wanted.set || actual.set))
	}
	if len(options) == 0 {
		return ""
	}
	return "GRANT " + ident(wanted.role) + " TO " + ident(wanted.member) + " WITH " + strings.Join(options, ", ")
}
