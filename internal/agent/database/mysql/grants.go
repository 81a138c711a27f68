package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// createAccounts creates the backup's accounts that the server lacks. It comes before the load, since views and routines name their definers.
func (r *restore) createAccounts(ctx context.Context) error {
	if len(r.accounts) == 0 {
		return nil
	}
	present, err := r.listAccounts(ctx)
	if denied(err) {
		r.run.Warnf("%s may not read the accounts, so no account or grant is restored; restore as root to get them", r.account)
		r.accounts = nil
		return nil
	}
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(r.accounts), func(a account) bool { return a.create == "" || slices.Contains(present, a.name) })
	// An account's default role has to exist first, and any account can be a role in MySQL.
	failed, err := untilStuck(missing, func(a account) error {
		err := r.exec(ctx, a.create)
		if err == nil {
			r.run.Logf("Created the account %s.", a.name)
			r.created[a.name] = true
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot create the account %s (%w), so no data was changed; create it, or restore as root", failed[0].name, err)
	}
	return nil
}

// untilStuck calls do for each item, and again for those that have failed as long as another has succeeded.
// It returns those that are left, and the error of the first.
func untilStuck[T any](items []T, do func(T) error) (left []T, err error) {
	for {
		left, err = nil, nil
		for _, item := range items {
			if failure := do(item); failure != nil {
				left = append(left, item)
				if err == nil {
					err = failure
				}
			}
		}
		if len(left) == 0 || len(left) == len(items) {
			return left, err
		}
		items = left
	}
}

// giveGrants adds what each account lacks of the backup's grants and settings. It comes after the load, since a grant on a table
// needs the table. It goes by what the server has now, so it also completes an account that an entrypoint or a killed restore has made.
func (r *restore) giveGrants(ctx context.Context) error {
	var users map[string]bool
	if r.run.Options.Database != "" {
		users = usersOf(r.accounts, r.run.Options.Database)
	}
	var failures, regained []string
	given := false
	for _, a := range r.accounts {
		shown, err := r.shownAccount(ctx, a.name)
		if err != nil {
			return fmt.Errorf("cannot read the grants of %s: %w", a.name, err)
		}
		if users != nil && !users[a.name] && !r.created[a.name] && !shown.bare() {
			continue
		}
		for _, statement := range lackingStatements(a, shown, a.name == r.account, r.flavor) {
			given = true
			if err := r.exec(ctx, statement); refused(err) {
				failures = append(failures, fmt.Sprintf("%s (%v)", statement, err))
			} else if err != nil {
				return fmt.Errorf("cannot give %s its grants: %w", a.name, err)
			} else if !r.created[a.name] {
				r.run.Logf("Ran %s.", statement)
				regained = append(regained, statement)
			}
		}
	}
	if len(regained) > 0 {
		r.run.Warnf("accounts that the server already had got back what they have in the backup: %s", errs.Some(regained, "; "))
	}
	if len(failures) > 0 {
		r.run.Warnf("some accounts lack grants that the backup has; run these as root if they are still needed: %s", errs.Some(failures, "; "))
	}
	if given && r.flavor == mySQL {
		return r.refreshViews(ctx)
	}
	return nil
}

func (r *restore) shownAccount(ctx context.Context, name string) (shown account, err error) {
	shown.name = name
	shown.grants, err = r.list(ctx, "SHOW GRANTS FOR "+name)
	if err == nil && r.flavor == mySQL {
		shown.create, err = r.value(ctx, "SHOW CREATE USER "+name)
	}
	if refused(err) {
		return shown, nil
	}
	return shown, err
}

// bare reports whether an account has no right at all.
func (a account) bare() bool {
	return !slices.ContainsFunc(a.grants, func(line string) bool { return !strings.HasPrefix(line, "GRANT USAGE ON *.* ") })
}

// lackingStatements returns the statements that give the live account what only the backup's has.
// It never touches a password, and adds no restriction that could lock out the restore's own account.
func lackingStatements(wanted, shown account, own bool, server flavor) (lacking []string) {
	statementsOf := func(a account) (all []string) {
		for _, line := range a.grants {
			line = withoutClause(line, "IDENTIFIED")
			if own {
				line = withoutClause(line, "REQUIRE")
			}
			if !own || !strings.HasPrefix(line, "REVOKE ") {
				all = append(all, line)
			}
		}
		if server == mySQL {
			all = append(all, settingsOf(a, !own)...)
		}
		return all
	}
	present := statementsOf(shown)
	for _, statement := range statementsOf(wanted) {
		// A global grant lifts the partial revokes, which follow it.
		if !slices.Contains(present, statement) || len(lacking) > 0 && strings.HasPrefix(statement, "REVOKE ") {
			lacking = append(lacking, statement)
		}
	}
	return lacking
}

// routineGrants returns the grants on a database's routines, which the server revokes when a routine is dropped.
func (s *server) routineGrants(ctx context.Context, database string) (statements []string, err error) {
	rows, err := s.query(ctx, "SELECT routine_type, routine_name, user, host, proc_priv FROM mysql.procs_priv WHERE db = ?", s.key(database))
	if denied(err) {
		return nil, nil
	}
	for _, row := range rows {
		grantee := literal(row[2])
		if row[3] != "" {
			grantee += "@" + literal(row[3])
		}
		privileges := strings.ReplaceAll(row[4], "Grant", "GRANT OPTION")
		statements = append(statements, fmt.Sprintf("GRANT %s ON %s %s TO %s", privileges, row[0], identifier(database, row[1]), grantee))
	}
	return statements, err
}
