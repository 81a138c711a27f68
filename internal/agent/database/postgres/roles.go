package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// role is an account or a group.
type role struct {
	name string
	// flags has the attributes that differ from those of a new role, such as LOGIN.
	flags                                []string
	limit, password, validUntil, comment string
	settings                             []setting
}

type setting struct{ name, value string }

// membership is one role's membership of another, with the options from all grantors merged.
type membership struct {
	role, member string
	// Before PostgreSQL 16 a membership has only the option admin, and detailed is false.
	detailed, admin, inherit, set bool
}

// parameterGrant allows a role to change a setting of the server.
type parameterGrant struct {
	privilege, parameter, role string
	grantable                  bool
}

// roles holds a server's roles, except the predefined ones, with their memberships and parameter grants.
type roles struct {
	roles       []*role
	memberships []membership
	grants      []parameterGrant
}

const noLimit = "-1"

func (all *roles) find(name string) *role {
	if i := slices.IndexFunc(all.roles, func(r *role) bool { return r.name == name }); i >= 0 {
		return all.roles[i]
	}
	return nil
}

func (all *roles) membership(role, member string) *membership {
	if i := slices.IndexFunc(all.memberships, func(m membership) bool { return m.role == role && m.member == member }); i >= 0 {
		return &all.memberships[i]
	}
	return nil
}

func (all *roles) addMembership(m membership) {
	if known := all.membership(m.role, m.member); known != nil {
		known.admin, known.inherit, known.set = known.admin || m.admin, known.inherit || m.inherit, known.set || m.set
	} else {
		all.memberships = append(all.memberships, m)
	}
}

const (
	listRoles = `SELECT rolname, concat_ws(' ', CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN NOT rolinherit THEN 'NOINHERIT' END,
			CASE WHEN rolcreaterole THEN 'CREATEROLE' END, CASE WHEN rolcreatedb THEN 'CREATEDB' END, CASE WHEN rolcanlogin THEN 'LOGIN' END,
			CASE WHEN rolreplication THEN 'REPLICATION' END, CASE WHEN rolbypassrls THEN 'BYPASSRLS' END),
		rolconnlimit, %s, rolvaliduntil, shobj_description(oid, 'pg_authid') FROM %s WHERE rolname !~ '^pg_' ORDER BY 1`
	listRoleSettings = `SELECT pg_get_userbyid(setrole), unnest(setconfig) FROM pg_db_role_setting WHERE setdatabase = 0`
	listMemberships  = `SELECT pg_get_userbyid(roleid), pg_get_userbyid(member), admin_option, to_jsonb(m) ->> 'inherit_option', to_jsonb(m) ->> 'set_option'
		FROM pg_auth_members m WHERE roleid >= 16384 OR member >= 16384 OR pg_get_userbyid(member) !~ '^pg_' ORDER BY 2, 1`
	listParameterGrants = `SELECT privilege_type, parname, CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END, is_grantable
		FROM pg_parameter_acl, aclexplode(paracl) WHERE grantee <> 10 ORDER BY 3, 2, 1`
)

func (s *server) readRoles(ctx context.Context, c conn, withPasswords bool) (all roles, err error) {
	each := func(sql string, do func(row []string)) {
		var rows [][]string
		if err == nil {
			rows, err = c.query(ctx, sql)
		}
		for _, row := range rows {
			do(row)
		}
	}
	list := fmt.Sprintf(listRoles, "NULL", "pg_roles")
	if withPasswords {
		list = fmt.Sprintf(listRoles, "rolpassword", "pg_authid")
	}
	each(list, func(row []string) {
		all.roles = append(all.roles, &role{name: row[0], flags: strings.Fields(row[1]), limit: row[2], password: row[3], validUntil: row[4], comment: row[5]})
	})
	each(listRoleSettings, func(row []string) {
		if r := all.find(row[0]); r != nil {
			name, value, _ := strings.Cut(row[1], "=")
			r.settings = append(r.settings, setting{name, value})
		}
	})
	each(listMemberships, func(row []string) {
		all.addMembership(membership{
			role: row[0], member: row[1], admin: row[2] == "t",
			detailed: row[3] != "", inherit: row[3] == "true", set: row[4] == "true",
		})
	})
	if s.major >= 15 {
		each(listParameterGrants, func(row []string) {
			all.grants = append(all.grants, parameterGrant{row[0], row[1], row[2], row[3] == "t"})
		})
	}
	return all, err
}
