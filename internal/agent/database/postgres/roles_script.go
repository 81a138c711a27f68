package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var roleFlags = []string{"SUPERUSER", "NOINHERIT", "CREATEROLE", "CREATEDB", "LOGIN", "REPLICATION", "BYPASSRLS"}

func (r *role) create() string {
	sql := strings.Join(slices.Concat([]string{"CREATE ROLE", ident(r.name)}, r.flags, []string{"CONNECTION LIMIT", r.limit}), " ")
	if r.password != "" {
		sql += " PASSWORD " + literal(r.password)
	}
	if r.validUntil != "" {
		sql += " VALID UNTIL " + literal(r.validUntil)
	}
	return sql
}

func (r *role) describe() string {
	return "COMMENT ON ROLE " + ident(r.name) + " IS " + literal(r.comment)
}

// listSetting matches the settings whose list would become one item if it were quoted.
var listSetting = regexp.MustCompile(`^(search_path|temp_tablespaces|.*_preload_libraries)$`)

func (r *role) set(s setting) string {
	if listSetting.MatchString(s.name) {
		return fmt.Sprintf("SELECT pg_catalog.set_config(%s, %s, true); ALTER ROLE %s SET %s FROM CURRENT; RESET %[4]s",
			literal(s.name), literal(s.value), ident(r.name), ident(s.name))
	}
	return fmt.Sprintf("ALTER ROLE %s SET %s TO %s", ident(r.name), ident(s.name), literal(s.value))
}

func (m membership) grant() string {
	sql := "GRANT " + ident(m.role) + " TO " + ident(m.member)
	switch {
	case m.detailed:
		return sql + fmt.Sprintf(" WITH ADMIN %t, INHERIT %t, SET %t", m.admin, m.inherit, m.set)
	case m.admin:
		return sql + " WITH ADMIN OPTION"
	}
	return sql
}

func (g parameterGrant) grant() string {
	sql := "GRANT " + g.privilege + " ON PARAMETER " + ident(g.parameter) + " TO " + ident(g.role)
	if g.grantable {
		sql += " WITH GRANT OPTION"
	}
	return sql
}

// script is the stream roles.sql, for psql. Unlike pg_dumpall's, it touches only the roles that are missing where it runs.
func (all *roles) script() string {
	var out strings.Builder
	out.WriteString("CREATE TEMPORARY TABLE known AS SELECT rolname FROM pg_catalog.pg_roles;\n")
	add := func(statement string, needs ...string) {
		for i := range needs {
			needs[i] = literal(needs[i])
		}
		fmt.Fprintf(&out, "SELECT %s WHERE NOT ARRAY[%s]::name[] <@ ARRAY(TABLE known) \\gexec\n", literal(statement), strings.Join(needs, ", "))
	}
	for _, r := range all.roles {
		add(r.create(), r.name)
	}
	for _, r := range all.roles {
		if r.comment != "" {
			add(r.describe(), r.name)
		}
		for _, s := range r.settings {
			add(r.set(s), r.name)
		}
	}
	for _, m := range all.memberships {
		add(m.grant(), m.member, m.role)
	}
	for _, g := range all.grants {
		add(g.grant(), g.role)
	}
	return out.String()
}

// errUnknownStatement quotes nothing, since a statement may hold a password's hash.
var errUnknownStatement = errors.New("the backup's " + rolesStream +
	" has a statement that this version of Belay does not know; restore with the version that made it")

// parseRoles reads what script has written, in this or an earlier version.
func parseRoles(script string) (all roles, err error) {
	tokens := tokenize(script)
	for i := range tokens {
		if values, _, ok := match(tokens[i:], "SELECT ? WHERE NOT"); ok && !all.parse(tokenize(values[0])) {
			return all, errUnknownStatement
		}
	}
	return all, nil
}

func (all *roles) parse(statement []token) (known bool) {
	if v, rest, ok := match(statement, "CREATE ROLE ?"); ok {
		all.roles = append(all.roles, parseRole(v[0], rest))
		return true
	}
	if v, _, ok := match(statement, "COMMENT ON ROLE ? IS ?"); ok && all.find(v[0]) != nil {
		all.find(v[0]).comment = v[1]
		return true
	}
	if v, _, ok := match(statement, "SELECT pg_catalog . set_config ( ? , ? , true ) ; ALTER ROLE ?"); ok {
		return all.addSetting(v[2], setting{v[0], v[1]})
	}
	if v, _, ok := match(statement, "ALTER ROLE ? SET ? TO ?"); ok {
		return all.addSetting(v[0], setting{v[1], v[2]})
	}
	if v, rest, ok := match(statement, "GRANT ? TO ?"); ok {
		m := membership{role: v[0], member: v[1], admin: len(rest) > 0}
		v, _, m.detailed = match(rest, "WITH ADMIN ? , INHERIT ? , SET ?")
		if m.detailed {
			m.admin, m.inherit, m.set = v[0] == "true", v[1] == "true", v[2] == "true"
		}
		all.addMembership(m)
		return true
	}
	for _, privilege := range []string{"SET", "ALTER SYSTEM"} {
		if v, rest, ok := match(statement, "GRANT "+privilege+" ON PARAMETER ? TO ?"); ok {
			all.grants = append(all.grants, parameterGrant{privilege, v[0], v[1], len(rest) > 0})
			return true
		}
	}
	return false
}

func (all *roles) addSetting(name string, s setting) bool {
	r := all.find(name)
	if r != nil {
		r.settings = append(r.settings, s)
	}
	return r != nil
}

func parseRole(name string, attributes []token) *role {
	r := &role{name: name, limit: noLimit}
	for _, flag := range roleFlags {
		if _, at := find(attributes, flag); at != nil {
			r.flags = append(r.flags, flag)
		}
	}
	for pattern, field := range map[string]*string{"CONNECTION LIMIT ?": &r.limit, "PASSWORD ?": &r.password, "VALID UNTIL ?": &r.validUntil} {
		if values, _ := find(attributes, pattern); values != nil {
			*field = values[0]
		}
	}
	return r
}
