package restore

import (
	"fmt"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
)

// Blueprint is a Blueprint that reads a backup.
type Blueprint struct {
	Name    string
	Actions blueprint.Actions
	Builtin bool
	// Inline means that the Blueprint is not stored, so it travels in the ActionSet.
	Inline bool
}

// OwnBlueprint returns the Blueprint that made a backup: the stored one or, if that has no actions, the copy in the record.
// The note is for the user.
func OwnBlueprint(stored Blueprint, record backup.Record) (_ Blueprint, note string, _ error) {
	ran, err := blueprint.ParseInline(record.Actions)
	switch {
	case stored.Actions == nil && record.Actions == nil:
		return stored, "", missingBlueprint(stored.Name)
	case stored.Actions == nil:
		note = fmt.Sprintf("There is no Blueprint %s here, so this uses the copy that the backup holds.", stored.Name)
		return Blueprint{Name: stored.Name, Actions: ran, Inline: true}, note, err
	case err == nil && !blueprint.Same(ran, stored.Actions):
		note = fmt.Sprintf(Warning+"this uses the stored Blueprint %s, which differs from the one that made the backup; --blueprint chooses another.",
			stored.Name)
	}
	return stored, note, nil
}

func missingBlueprint(name string) error {
	return errs.New(errs.NotFound, "there is no Blueprint %q; create it, or name another", name)
}

// Inherit gives a call the options, the server and the artifacts that a backup has recorded.
func (b Blueprint) Inherit(call *v1alpha1.Action, from backup.Backup, record backup.Record) {
	call.Options = record.Options
	if b.Builtin && b.Name == from.Blueprint {
		call.Options = dbserver.WithRecorded(call.Options, from.Blueprint, from.Server)
	}
	call.Artifacts = map[string]v1alpha1.Artifact{}
	for name, artifact := range record.Artifacts {
		call.Artifacts[name] = v1alpha1.Artifact(artifact)
	}
}

// Engine returns the engine of a built-in database Blueprint, and false for any other Blueprint.
func (b Blueprint) Engine() (dbserver.Engine, bool) {
	engine, known := dbserver.Engines[b.Name]
	return engine, known && b.Builtin
}
