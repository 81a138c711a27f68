package files

import (
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// consistency says how far the last copy is from one moment.
func (c *liveCopy) consistency() backup.Consistency {
	switch {
	case len(c.changes)+len(c.lost)+len(c.split) > 0:
		return backup.ConsistencyPerFile
	case c.source.Cloned:
		return backup.ConsistencySnapshot
	case c.part.Dump != nil || len(c.copies) > 0:
		return backup.ConsistencyApplication
	}
	return backup.ConsistencyQuiet
}

// judge returns the error for a copy that is not whole or not consistent, or else the warnings that go with it.
func (c *liveCopy) judge(acceptLive bool) (warnings []string, err error) {
	var faults []string
	for _, db := range c.databases {
		fault := fmt.Sprintf("the %s database in %s was written to during each copy", db.engine, db.path)
		if refusal := c.online[db.path]; refusal != nil {
			fault += fmt.Sprintf(" (its online backup failed: %v)", refusal)
		}
		faults = append(faults, fault)
	}
	for _, engine := range c.split {
		faults = append(faults, "its "+engine+" database is in use and has its write-ahead log or a tablespace elsewhere, so the two are not of one moment")
	}
	stop := "stop what writes there for the backup"
	if c.part.PVC != nil {
		stop = "have its writes held by a hook in the pod's annotations belay.dev/pre-hook and belay.dev/post-hook, " +
			"have the workload stopped for the copy with --option stop=true"
	}
	if len(c.lost) > 0 {
		faults = append(faults, "files were moved during each copy, and are stored under neither name ("+errs.Some(c.lost, ", ")+")")
	}
	switch {
	case len(faults) > 0 && !acceptLive:
		return nil, errs.New(errs.Incomplete, "the copy of %s may not be usable, since %s; %s", c.part.Name, errs.Some(faults, ", and "),
			strings.Join(append(c.databaseCures(), stop, "or accept such a copy with --option acceptLive=true"), ", "))
	case len(faults) > 0:
		warnings = append(warnings, fmt.Sprintf("the copy of %s may not be usable, as acceptLive allows: %s", c.part.Name, errs.Some(faults, ", and ")))
	}
	if len(c.changes) > 0 {
		warnings = append(warnings, fmt.Sprintf("these changed while %s was copied, so they may each be from another moment: %s", c.part.Name, c.nameChanges()))
	}
	return warnings, nil
}

// databaseCures returns the ways to back up a part without copying the files of its busy databases.
func (c *liveCopy) databaseCures() (cures []string) {
	const mostCured = 4
	var flags []string
	for _, db := range c.databases[:min(len(c.databases), mostCured)] {
		if cure := "back the database up with --blueprint " + db.blueprint; db.blueprint != "" && !slices.Contains(cures, cure) {
			cures = append(cures, cure)
		}
		if db.path == c.part.Path || c.part.Kind != backup.Directory {
			continue
		}
		pattern := globEscaper.Replace(strings.TrimPrefix(db.path, strings.TrimSuffix(c.part.Path, "/")))
		suffixes := []string{""}
		if db.companions {
			suffixes = sqliteSuffixes
		}
		for _, suffix := range suffixes {
			flags = append(flags, "--exclude '"+strings.ReplaceAll(pattern+suffix, "'", `'\''`)+"'")
		}
	}
	if len(flags) > 0 {
		cures = append(cures, "leave its files out here with "+strings.Join(flags, " "))
	}
	return cures
}

// nameChanges names the first few changes, counted from the top of the source.
func (c *liveCopy) nameChanges() string {
	var names []string
	for _, each := range c.changes {
		name := "." + strings.TrimPrefix(each.path, strings.TrimSuffix(c.part.Path, "/"))
		switch {
		case c.part.Kind != backup.Directory:
			name = each.path
		case each.dir:
			name += "/"
		}
		names = append(names, name)
	}
	return errs.Some(names, ", ")
}
