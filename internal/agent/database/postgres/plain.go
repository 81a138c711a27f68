package postgres

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"strings"
)

// plainDump is a dump in SQL that has been split up, so that it can be loaded under another name.
type plainDump struct {
	definition definition
	// hasLate means that the dump has pg_cron (see splitCron), and whole means that it ends with pg_dump's completion comment.
	hasLate, whole bool

	contents, late io.Writer
	// entry is the heading of the object that the lines belong to, and inRows is set within a COPY.
	entry      heading
	inRows     bool
	properties strings.Builder
}

// heading is the comment that pg_dump puts before each object.
type heading struct{ name, kind, schema string }

var headingLine = regexp.MustCompile(`^-- (?:Data for )?Name: (.*); Type: ([A-Z ]+); Schema: (.*); Owner: `)

func (h heading) ofDatabase() bool {
	return h.kind == "DATABASE" || h.kind == "DATABASE PROPERTIES" || h.schema == "-" && strings.HasPrefix(h.name, "DATABASE ")
}

// splitPlain writes pg_cron's part of a dump to late, and the rest of the database's contents to contents.
// The caller checks both writers for errors.
func splitPlain(in io.Reader, contents, late io.Writer) (*plainDump, error) {
	d, lines := &plainDump{contents: contents, late: late}, bufio.NewReaderSize(in, pipeBuffer)
	for {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		for _, out := range d.route(line) {
			_, _ = io.WriteString(out, line)
		}
		if errors.Is(err, io.EOF) {
			d.definition.properties = []string{d.properties.String()}
			return d, nil
		}
	}
}

// route returns where a line belongs.
func (d *plainDump) route(line string) []io.Writer {
	begins := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
	both := []io.Writer{d.contents, d.late}
	switch {
	case d.inRows:
		d.inRows = line != "\\.\n"
	case begins("COPY ") && strings.HasSuffix(line, " FROM stdin;\n"):
		d.inRows = true
	case begins("-- PostgreSQL database dump complete"):
		d.whole, d.entry = true, heading{}
	case begins("-- "):
		if found := headingLine.FindStringSubmatch(line); found != nil {
			d.entry, d.whole = heading{found[1], found[2], found[3]}, false
		}
	case begins("SET default_table"): // this line precedes the heading of the object that it applies to
		return both
	case begins("SET transaction_timeout = ") && (d.entry == heading{} || d.entry.ofDatabase()): // older servers do not know this setting
		return nil
	case begins("SET client_encoding = ") && d.definition.encoding == "":
		d.definition.encoding = line
	case begins("SET standard_conforming_strings = ") && d.definition.escapes == "":
		d.definition.escapes = line
	}
	switch {
	case d.entry == heading{}:
		return both
	case d.entry.ofDatabase():
		d.define(line)
		return nil
	case d.entry.kind == "COMMENT" && strings.HasPrefix(d.entry.name, "EXTENSION "): // the extension belongs to the cloud provider
		return nil
	case d.entry.kind == "EXTENSION" && d.entry.name == "pg_cron", d.hasLate && (d.entry.schema == "cron" || d.entry.name == "SCHEMA cron"):
		d.hasLate = true
		return []io.Writer{d.late}
	}
	return []io.Writer{d.contents}
}

// sessionLine matches what pg_dump writes to enter the new database. The dump has begun with the same settings.
var sessionLine = regexp.MustCompile(`^(\\(connect|encoding|restrict|unrestrict) |SET \w+ = [\w'-]+;\n|SELECT pg_catalog\.set_config\('search_path')`)

func (d *plainDump) define(line string) {
	tokens := tokenize(line)
	if _, _, creates := match(tokens, "CREATE DATABASE"); creates && d.definition.create == "" {
		d.definition.create = strings.TrimSpace(line)
	} else if names, _, owns := match(tokens, "ALTER DATABASE ? OWNER TO ?"); owns && d.definition.owner == "" {
		d.definition.owner = names[1]
	} else if !sessionLine.MatchString(line) {
		d.properties.WriteString(line)
	}
}

var oneLocale = regexp.MustCompile(` LOCALE = ('[^']*')`)

// forVersion rewrites what a newer pg_dump says in CREATE DATABASE for an older server.
func (d definition) forVersion(major int) definition {
	if major < 15 {
		d.create = strings.Replace(d.create, " LOCALE_PROVIDER = libc", "", 1)
	}
	if major < 13 {
		d.create = oneLocale.ReplaceAllString(d.create, " LC_COLLATE = $1 LC_CTYPE = $1")
	}
	return d
}
