package mongodb

import (
	"context"
	"fmt"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const (
	accountsStream = "accounts.archive"

	usersCollection = "system.users"
	rolesCollection = "system.roles"
)

// account is a user or a role, as the server stores it.
type account struct {
	ID           string     `bson:"_id"`
	Database     string     `bson:"db"`
	User         string     `bson:"user"`
	Role         string     `bson:"role"`
	Roles        []roleName `bson:"roles"`
	Privileges   []bson.Raw `bson:"privileges"`
	CustomData   bson.Raw   `bson:"customData"`
	Restrictions []bson.Raw `bson:"authenticationRestrictions"`

	stored bson.Raw
}

type roleName struct {
	Role     string `bson:"role"`
	Database string `bson:"db"`
}

func parseAccount(stored bson.Raw) (account, error) {
	a := account{stored: slices.Clone(stored)}
	err := bson.Unmarshal(a.stored, &a)
	return a, err
}

func (a account) collection() string {
	if a.User != "" {
		return usersCollection
	}
	return rolesCollection
}

func (a account) String() string {
	if a.User != "" {
		return fmt.Sprintf("the user %q", a.ID)
	}
	return fmt.Sprintf("the role %q", a.ID)
}

func (a account) holds(role account) bool {
	return slices.Contains(a.Roles, roleName{role.Role, role.Database})
}

// accountsOf returns the accounts that are defined in a database or have a right that names it, and the roles that those hold.
// For no database it returns all.
func accountsOf(all []account, db string) []account {
	if db == "" {
		return all
	}
	chosen := make([]bool, len(all))
	for i, a := range all {
		chosen[i] = a.Database == db || slices.ContainsFunc(a.Roles, func(r roleName) bool { return r.Database == db }) ||
			slices.ContainsFunc(a.Privileges, func(p bson.Raw) bool {
				on, _ := p.Lookup("resource", "db").StringValueOK()
				return on == db
			})
	}
	spread := func(follows func(a, chosen account) bool) {
		for grown := true; grown; {
			grown = false
			for i := range all {
				for j := 0; j < len(all) && !chosen[i]; j++ {
					if chosen[j] && follows(all[i], all[j]) {
						chosen[i], grown = true, true
					}
				}
			}
		}
	}
	spread(account.holds)
	spread(func(role, holder account) bool { return holder.holds(role) })
	var some []account
	for i, a := range all {
		if chosen[i] {
			some = append(some, a)
		}
	}
	return some
}

func (s *server) accounts(ctx context.Context) (all []account, err error) {
	for _, collection := range []string{usersCollection, rolesCollection} {
		var stored []bson.Raw
		if err := s.askAll(ctx, adminDatabase, doc("find", collection, "sort", doc("_id", 1)), &stored); err != nil {
			return nil, err
		}
		for _, document := range stored {
			a, err := parseAccount(document)
			if err != nil {
				return nil, err
			}
			all = append(all, a)
		}
	}
	return all, nil
}

func (b *backup) storeAccounts(ctx context.Context) error {
	if b.run.Options.Excludes(adminDatabase, usersCollection) {
		return nil
	}
	all, err := b.accounts(ctx)
	switch {
	case hasCode(err, codeUnauthorized):
		b.run.Warnf("the backup has no users and roles, because %s may not read them; give it the role backup", b.run.Login.User)
		return nil
	case err != nil:
		b.run.Missingf("the users and roles could not be read (%v); back up again, or leave them out with %s",
			err, b.run.Options.ExcludeOption(adminDatabase, usersCollection))
		return nil
	}
	return b.to.Put(ctx, accountsStream, 0, func(_ context.Context, out io.Writer) error {
		return writeAccounts(out, b.manifest.Version, accountsOf(all, b.run.Options.Database))
	})
}

// writeAccounts writes the archive that mongodump would. mongorestore wants to be told the format of the accounts,
// which has been 5 since MongoDB 3.0.
func writeAccounts(out io.Writer, version string, accounts []account) error {
	documents := map[string][]any{"system.version": {doc("_id", "authSchema", "currentVersion", 5)}}
	for _, a := range accounts {
		documents[a.collection()] = append(documents[a.collection()], a.stored)
	}
	var members []member
	for _, name := range []string{usersCollection, rolesCollection, "system.version"} {
		members = append(members, member{Database: adminDatabase, Name: name, Metadata: `{"indexes":[]}`, Kind: kindCollection})
	}
	archive, err := writeArchive(out, doc("concurrent_collections", 1, "version", "0.1", "server_version", version, "tool_version", "belay"), members)
	if err != nil {
		return err
	}
	for _, m := range members {
		collection := archive.collection(m)
		for _, document := range documents[m.Name] {
			if err := collection.add(document); err != nil {
				return err
			}
		}
		if err := collection.close(); err != nil {
			return err
		}
	}
	return archive.flush()
}

func readAccounts(in io.Reader) (all []account, err error) {
	archive, err := readArchive(in)
	if err != nil {
		return nil, err
	}
	err = archive.blocks(func(header blockHeader) error {
		if header.Collection != usersCollection && header.Collection != rolesCollection {
			return archive.skip()
		}
		return archive.documents(func(document bson.Raw) error {
			a, err := parseAccount(document)
			all = append(all, a)
			return err
		})
	})
	return all, err
}
