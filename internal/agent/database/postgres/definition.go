package postgres

import (
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// definition is what a dump says of the database itself.
type definition struct {
	// create is the statement CREATE DATABASE, and owner is a role's name.
	create, owner string
	// properties are the statements that set the database's comment, grants and settings.
	// They name the database, so they run after it has been renamed.
	properties []string
	// encoding and escapes are the statements that make a session read the dump's SQL as it was written.
	encoding, escapes string
}

func definitionOf(entries archive.Entries) (d definition) {
	for _, entry := range entries {
		switch {
		case entry.Is("ENCODING"):
			d.encoding = entry.SQL
		case entry.Is("STDSTRINGS"):
			d.escapes = entry.SQL
		case entry.Is("DATABASE"):
			d.create, d.owner = strings.TrimSpace(entry.SQL), entry.Owner
		case entry.OfDatabase():
			d.properties = append(d.properties, entry.SQL)
		}
	}
	return d
}

// script is the database's part of definitions.txt.
func (d definition) script() string {
	script := d.encoding + d.escapes + d.create + "\n"
	if name, _, ok := match(tokenize(d.create), "CREATE DATABASE ?"); ok {
		script += "ALTER DATABASE " + ident(name[0]) + " OWNER TO " + ident(d.owner) + ";\n"
	}
	return script + strings.Join(d.properties, "")
}

// createAs returns the statement that creates the database under another name, in the default tablespace unless keepTablespace is set.
func (d definition) createAs(name string, keepTablespace bool) string {
	tokens, options := tokenize(d.create), ""
	if _, rest, ok := match(tokens, "CREATE DATABASE ? WITH"); ok && len(rest) > 0 {
		end := tokens[len(tokens)-1].start // the semicolon
		if _, at := find(rest, "TABLESPACE = ?"); at != nil && !keepTablespace {
			end = at[0].start
		}
		options = d.create[rest[0].start:end]
	}
	if d.owner == "" {
		return "CREATE DATABASE " + ident(name) + " WITH " + options
	}
	// With its owner from the start: a user who is no superuser can give away only what the new owner could have created.
	return "CREATE DATABASE " + ident(name) + " WITH OWNER = " + ident(d.owner) + " " + options
}

// value returns what follows an option of CREATE DATABASE, or "".
func (d definition) value(option string) string {
	values, _ := find(tokenize(d.create), option+" = ?")
	return append(values, "")[0]
}

var searchPathSetting = regexp.MustCompile(`(?m)^ALTER DATABASE .* SET search_path TO (.+);$`)

// searchPath returns the database's own setting as SQL, or "".
func (d definition) searchPath() string {
	if found := searchPathSetting.FindStringSubmatch(strings.Join(d.properties, "")); found != nil {
		return found[1]
	}
	return ""
}

// applyProperties runs in a transaction. The catalog of databases is shared and has no encoding of its own, so
// its text is put back byte for byte, unless the connection's database would take that for invalid.
func (d definition) applyProperties(ctx context.Context, c conn) error {
	for _, sql := range d.properties {
		scripts := []string{d.escapes, sql}
		if !utf8.ValidString(sql) && c.ParameterStatus("server_encoding") == "UTF8" {
			scripts = []string{d.escapes + d.encoding, sql, "SET client_encoding = SQL_ASCII"}
		}
		if err := c.exec(ctx, scripts...); err != nil {
			return err
		}
	}
	return nil
}
