package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// grant is a line of SHOW GRANTS that gives or revokes privileges on all databases, on some, or on one table.
type grant struct {
	revoke     bool
	privileges []string
	// database is a pattern, or empty for all. table is empty for all.
	database, table string
	grantee         string
	// literal means that database is a name and no pattern, as with MySQL's partial_revokes.
	literal bool
}

// parseGrant parses a line of SHOW GRANTS.
// It returns false for other kinds of line, such as those for roles and proxies, and leaves out privileges on columns.
func parseGrant(line string) (grant, bool) {
	t := tokenize(line, quoting{})
	on := t.find(0, "ON")
	if on == len(t) || t.at(1).is("PROXY") {
		return grant{}, false
	}
	g := grant{revoke: t.at(0).is("REVOKE")}
	for _, words := range slices.Concat(tokens{{text: "("}}, t[1:on], tokens{{text: ")"}}).items(0) {
		if words.find(0, "(") == len(words) {
			g.privileges = append(g.privileges, words.source(line))
		}
	}
	dot := t.find(on, ".")
	if !t.at(dot - 1).is("*") {
		g.database = t.at(dot - 1).unquoted()
	}
	if !t.at(dot + 1).is("*") {
		g.table = t.at(dot + 1).unquoted()
	}
	g.grantee = t[min(dot+3, len(t)):t.find(dot, "IDENTIFIED", "REQUIRE", "WITH")].source(line)
	return g, true
}

func (g grant) has(privilege string) bool {
	return slices.Contains(g.privileges, privilege) || slices.Contains(g.privileges, "ALL PRIVILEGES")
}

// covers reports whether the grant is for a database in particular, or for something in it.
func (g grant) covers(database string) bool {
	if g.database == "" || g.table != "" || g.literal || g.database == database {
		return g.database == database
	}
	expression := patternPiece.ReplaceAllStringFunc(g.database, func(piece string) string {
		switch piece {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(piece, `\`))
	})
	matches, _ := regexp.MatchString("(?s)^"+expression+"$", database)
	return matches
}

var patternPiece = regexp.MustCompile(`(?s)\\?.`)

// rights are those of the account that has logged in, with its active roles.
type rights []grant

func (s *server) rights(ctx context.Context) (rights, error) {
	lines, err := s.list(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, fmt.Errorf("cannot read the rights of %s: %w", s.account, err)
	}
	all := parseRights(lines)
	partial, err := s.query(ctx, "SHOW GLOBAL VARIABLES LIKE 'partial_revokes'")
	for i := range all {
		all[i].literal = len(partial) > 0 && partial[0][1] == "ON"
	}
	return all, err
}

func parseRights(lines []string) (all rights) {
	for _, line := range lines {
		if g, ok := parseGrant(line); ok {
			all = append(all, g)
		}
	}
	return all
}

func (r rights) global(privilege string) bool {
	return slices.ContainsFunc(r, func(g grant) bool { return g.database == "" && g.has(privilege) })
}

// on reports whether the account has a privilege on all of a database.
func (r rights) on(database, privilege string) bool {
	if r.global(privilege) && !slices.ContainsFunc(r, func(g grant) bool { return g.revoke && g.database == database && g.has(privilege) }) {
		return true
	}
	// Of one grantee's grants that match, the server applies only one: that with no wildcard, or else the one that it sorts first.
	granted := map[string]bool{}
	for _, g := range r {
		if g.revoke || g.table != "" || !g.covers(database) {
			continue
		}
		if !strings.Contains(g.database, "%") && g.has(privilege) {
			return true
		}
		earlier, seen := granted[g.grantee]
		granted[g.grantee] = g.has(privilege) && (earlier || !seen)
	}
	for _, has := range granted {
		if has {
			return true
		}
	}
	return false
}

func (r rights) onTable(database, table, privilege string) bool {
	return r.on(database, privilege) || slices.ContainsFunc(r, func(g grant) bool { return g.database == database && g.table == table && g.has(privilege) })
}

// lacking returns those of the privileges that the account does not have on all of a database.
func (r rights) lacking(database string, privileges ...string) []string {
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool { return r.on(database, privilege) })
}

// grantCure is the statement that gives the account privileges on a database.
func (s *server) grantCure(database string, privileges ...string) string {
	return fmt.Sprintf("GRANT %s ON %s.* TO %s", strings.Join(privileges, ", "), identifier(database), s.account)
}
