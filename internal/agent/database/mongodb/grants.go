package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// restoreAccounts creates the users and roles that the server lacks, and gives the others the rights that they lack.
// It takes nothing away, and changes no password.
func (r *restore) restoreAccounts(ctx context.Context) error {
	if _, stored := r.from.Size(accountsStream); !stored || r.table != "" || excludes(r.kept, adminDatabase, usersCollection) {
		return nil
	}
	var saved []account
	err := r.from.Read(ctx, accountsStream, func(in io.Reader) (err error) {
		saved, err = readAccounts(in)
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the backup's %s: %w", accountsStream, err)
	}
	if err := r.mergeAccounts(ctx, accountsOf(saved, r.run.Options.Database)); err != nil {
		return fmt.Errorf("cannot restore the users and roles, so no database was changed (%w); %s, or leave them out with %s",
			err, rightsCure, r.run.Options.ExcludeOption(adminDatabase, usersCollection))
	}
	return nil
}

func find(accounts []account, wanted account) (account, bool) {
	i := slices.IndexFunc(accounts, func(a account) bool { return a.ID == wanted.ID && a.collection() == wanted.collection() })
	if i < 0 {
		return account{}, false
	}
	return accounts[i], true
}

func (r *restore) mergeAccounts(ctx context.Context, saved []account) error {
	if len(saved) == 0 {
		return nil
	}
	live, err := r.accounts(ctx)
	if err != nil {
		return err
	}
	st := newStage(r, adminDatabase)
	if err := st.dropAbandoned(ctx); err != nil {
		return err
	}
	if absent := slices.DeleteFunc(slices.Clone(saved), func(a account) bool { _, exists := find(live, a); return exists }); len(absent) > 0 {
		if err := st.createAccounts(ctx, absent); err != nil {
			return err
		}
		if live, err = r.accounts(ctx); err != nil {
			return err
		}
	}
	for _, a := range saved {
		existing, exists := find(live, a)
		if !exists { // the server only logs an account that it cannot merge
			return fmt.Errorf("the server did not take %s, and its log says why", a)
		}
		commands := grants(a, existing, a.ID == authDatabase(r.run)+"."+r.run.Login.User)
		for _, command := range commands {
			if err := r.do(ctx, a.Database, command); err != nil {
				return fmt.Errorf("%s: %w", a, err)
			}
		}
		if len(commands) > 0 {
			r.run.Warnf("%s existed, and was given the rights and settings that it has in the backup", a)
		}
	}
	return nil
}

// createAccounts uses the command that mongorestore uses, the only one that takes the hash of a password.
func (st *stage) createAccounts(ctx context.Context, accounts []account) error {
	defer st.discard(ctx)
	merge := doc("_mergeAuthzCollections", 1, "db", "", "drop", false)
	for collection, field := range map[string]string{usersCollection: "tempUsersCollection", rolesCollection: "tempRolesCollection"} {
		var documents []bson.Raw
		for _, a := range accounts {
			if a.collection() == collection {
				documents = append(documents, a.stored)
			}
		}
		if len(documents) == 0 {
			continue
		}
		name := st.spareName()
		if _, err := st.client.Database(adminDatabase).Collection(name).InsertMany(ctx, documents); err != nil {
			return briefly(err)
		}
		merge = append(merge, doc(field, adminDatabase+"."+name)...)
	}
	return st.do(ctx, adminDatabase, merge)
}

// grants returns the commands that give a live account what only the saved one has.
// The user who restores gets no restrictions, which could lock it out half way.
func grants(saved, live account, restoring bool) (commands []bson.D) {
	name, grant, update := saved.User, "grantRolesToUser", "updateUser"
	if saved.User == "" {
		name, grant, update = saved.Role, "grantRolesToRole", "updateRole"
	}
	if roles := slices.DeleteFunc(slices.Clone(saved.Roles), func(role roleName) bool { return slices.Contains(live.Roles, role) }); len(roles) > 0 {
		commands = append(commands, doc(grant, name, "roles", roles))
	}
	if privileges := slices.DeleteFunc(slices.Clone(saved.Privileges), live.hasPrivilege); len(privileges) > 0 {
		commands = append(commands, doc("grantPrivilegesToRole", name, "privileges", privileges))
	}
	if saved.CustomData != nil && live.CustomData == nil {
		commands = append(commands, doc(update, name, "customData", saved.CustomData))
	}
	if len(saved.Restrictions) > 0 && len(live.Restrictions) == 0 && !restoring {
		commands = append(commands, doc(update, name, "authenticationRestrictions", saved.Restrictions))
	}
	return commands
}

func (a account) hasPrivilege(wanted bson.Raw) bool {
	var actions, held []string
	_ = wanted.Lookup("actions").Unmarshal(&actions) // the server has checked both
	for _, own := range a.Privileges {
		if bytes.Equal(own.Lookup("resource").Value, wanted.Lookup("resource").Value) {
			var more []string
			_ = own.Lookup("actions").Unmarshal(&more)
			held = append(held, more...)
		}
	}
	return !slices.ContainsFunc(actions, func(action string) bool { return !slices.Contains(held, action) })
}
