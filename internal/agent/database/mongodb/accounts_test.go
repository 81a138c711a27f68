package mongodb

import (
	"bytes"
	"testing"
)

func parsedAccounts(t *testing.T, texts ...string) (all []account) {
	t.Helper()
	for _, text := range texts {
		a, err := parseAccount(raw(text))
		must(t, err)
		all = append(all, a)
	}
	return all
}

func TestAccountsOfOneDatabase(t *testing.T) {
	var stored bytes.Buffer
	must(t, writeAccounts(&stored, "8.0.0", parsedAccounts(t,
		`{"_id": "shop.app", "user": "app", "db": "shop", "roles": [{"role": "watcher", "db": "admin"}]}`,
		`{"_id": "admin.boss", "user": "boss", "db": "admin", "roles": [{"role": "senior", "db": "admin"}]}`,
		`{"_id": "blog.app", "user": "app", "db": "blog", "roles": [{"role": "watcher", "db": "admin"}]}`,
		`{"_id": "admin.senior", "role": "senior", "db": "admin", "roles": [{"role": "clerk", "db": "admin"}]}`,
		`{"_id": "admin.clerk", "role": "clerk", "db": "admin", "privileges": [{"resource": {"db": "shop", "collection": ""}, "actions": ["find"]}]}`,
		`{"_id": "admin.watcher", "role": "watcher", "db": "admin"}`,
	)))
	all, err := readAccounts(&stored)
	must(t, err)
	var ids []string
	for _, a := range accountsOf(all, "shop") {
		ids = append(ids, a.ID)
	}
	equal(t, "a role that both hold does not bring in another database's user", ids, []string{"shop.app", "admin.boss", "admin.senior", "admin.clerk", "admin.watcher"})
}

func TestGrants(t *testing.T) {
	const restricted = `{"user": "u", "authenticationRestrictions": [{"clientSource": ["10.0.0.1"]}]}`
	for _, c := range []struct {
		why, saved, live string
		restoring        bool
		want             []string
	}{
		{"nothing is taken away", `{"user": "u"}`, `{"user": "u", "roles": [{"role": "read", "db": "a"}]}`, false, nil},
		{"a role goes by its database too", `{"user": "u", "roles": [{"role": "read", "db": "b"}]}`, `{"user": "u", "roles": [{"role": "read", "db": "a"}]}`, false, []string{"grantRolesToUser"}},
		{"more actions include fewer", `{"role": "r", "privileges": [{"resource": {"db": "a"}, "actions": ["find"]}]}`, `{"role": "r", "privileges": [{"resource": {"db": "a"}, "actions": ["insert", "find"]}]}`, false, nil},
		{"on the same resource only", `{"role": "r", "privileges": [{"resource": {"db": "b"}, "actions": ["find"]}]}`, `{"role": "r", "privileges": [{"resource": {"db": "a"}, "actions": ["find"]}]}`, false, []string{"grantPrivilegesToRole"}},
		{"restrictions come back", restricted, `{"user": "u"}`, false, []string{"updateUser"}},
		{"unless they could lock the restore out", restricted, `{"user": "u"}`, true, nil},
	} {
		var got []string
		pair := parsedAccounts(t, c.saved, c.live)
		for _, command := range grants(pair[0], pair[1], c.restoring) {
			got = append(got, command[0].Key)
		}
		equal(t, c.why, got, c.want)
	}
}
