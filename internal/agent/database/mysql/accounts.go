package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	// accountMark begins the comment that names the account of the statements after it.
	accountMark = "-- account "
	// public is the role that every account of MariaDB has. It is never created.
	public = "PUBLIC"
)

// listAccounts returns the server's accounts, quoted for SQL, roles first.
func (s *server) listAccounts(ctx context.Context) ([]string, error) {
	if s.flavor == mariaDB {
		return s.list(ctx, `SELECT CASE WHEN is_role <> 'Y' THEN CONCAT(QUOTE(user), '@', QUOTE(host)) WHEN user = 'PUBLIC' THEN 'PUBLIC' ELSE QUOTE(user) END
			FROM mysql.user ORDER BY is_role = 'Y' DESC, 1`)
	}
	return s.list(ctx, "SELECT CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.user ORDER BY account_locked = 'Y' DESC, 1")
}

// showHashesAsHex keeps the binary salts of MySQL's passwords intact. The first setting is there for the other servers.
const showHashesAsHex = "SET sql_mode = '' /*!80017 , print_identified_with_as_hex = ON */"

func (s *server) dumpAccounts(ctx context.Context) (string, error) {
	names, err := s.listAccounts(ctx)
	if err != nil {
		return "", err
	}
	conn, err := s.session(ctx, showHashesAsHex)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	var script strings.Builder
	for _, name := range names {
		statements, err := showAccount(ctx, conn, name)
		// The server denies an account that was just dropped, or whose host it does not resolve.
		if err != nil && !refused(err, errNoAccountRow, errNoGrant, errAccountFailed) {
			return "", err
		}
		if len(statements) > 0 {
			fmt.Fprintf(&script, "%s%s\n%s;\n", accountMark, strings.ReplaceAll(name, "\n", `\n`), strings.Join(statements, ";\n"))
		}
	}
	return script.String(), nil
}

func showAccount(ctx context.Context, conn session, name string) (statements []string, err error) {
	switch {
	case strings.Contains(name, "'@'"):
		if statements, err = conn.list(ctx, "SHOW CREATE USER "+name); err != nil {
			return nil, err
		}
	case name != public:
		statements = []string{"CREATE ROLE " + name}
	}
	grants, err := conn.list(ctx, "SHOW GRANTS FOR "+name)
	return append(statements, grants...), err
}

// account is a user or a role, with the statements that create it and give it its grants.
type account struct {
	name, create string
	grants       []string
}

func parseAccounts(script string) (all []account, err error) {
	scan := newScanner(strings.NewReader(script))
	for scan.next() {
		for line := range strings.Lines(string(scan.lead())) {
			if name, found := strings.CutPrefix(line, accountMark); found {
				all = append(all, account{name: strings.TrimSuffix(name, "\n")})
			}
		}
		if len(all) == 0 {
			return nil, fmt.Errorf("the backup's %s has a statement for no account", accountsStream)
		}
		if last, text := &all[len(all)-1], string(scan.text()); strings.HasPrefix(text, "CREATE ") {
			last.create = text
		} else {
			last.grants = append(last.grants, text)
		}
	}
	return all, scan.err
}

// withoutClause cuts a clause out of a grant. MariaDB shows the password and the required TLS in the grant of global privileges.
func withoutClause(grant, keyword string) string {
	t := tokenize(grant, quoting{})
	from := t.find(0, keyword)
	if from == len(t) {
		return grant
	}
	to := t.find(from+1, "REQUIRE", "WITH")
	return grant[:t[from-1].to] + grant[t[to-1].to:]
}

// settingsOf returns statements for what MySQL shows only in CREATE USER, apart from the password and the lock.
func settingsOf(a account, withTLS bool) (statements []string) {
	t := tokenize(a.create, quoting{})
	end := t.find(0, "REQUIRE")
	if role := t.find(0, "ROLE"); role < end && t.at(role-1).is("DEFAULT") {
		statements = append(statements, "ALTER USER "+a.name+" "+t[role-1:end].source(a.create))
	}
	limits, last := t.find(end, "WITH", "PASSWORD", "ACCOUNT"), t.find(end, "PASSWORD", "ACCOUNT")
	if withTLS && end < limits && !t.at(end+1).is("NONE") {
		statements = append(statements, "ALTER USER "+a.name+" "+t[end:limits].source(a.create))
	}
	if limits < last {
		statements = append(statements, "ALTER USER "+a.name+" "+t[limits:last].source(a.create))
	}
	return statements
}

// usersOf returns the names of the accounts that have a grant on a database, also through roles.
func usersOf(all []account, database string) map[string]bool {
	users, roles := map[string]bool{}, map[string]bool{}
	uses := func(line string) bool {
		if g, ok := parseGrant(line); ok {
			return g.covers(database)
		}
		t := tokenize(line, quoting{})
		return slices.ContainsFunc(t[:t.find(0, "TO")], func(role token) bool { return isQuote(role.text[0]) && roles[role.unquoted()] })
	}
	for more := true; more; {
		more = false
		for _, a := range all {
			if !users[a.name] && slices.ContainsFunc(a.grants, uses) {
				users[a.name], roles[tokenize(a.name, quoting{}).at(0).unquoted()], more = true, true, true
			}
		}
	}
	return users
}
