package protocol

import (
	"encoding/json"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// PodClone is where a worker has the clone of a kept snapshot.
const PodClone = "/belay-clone"

// EveryHostVariable is set for a dump that stands in for the files of all replicas, so that it may pass over none of them.
const EveryHostVariable = "BELAY_EVERY_HOST"

// MeshVariable lists, as HOST:PORT, the Services by which a service mesh reaches the one pod of BELAY_HOSTS.
const MeshVariable = "BELAY_MESH_ADDRESSES"

// The outputs of the jobs for volumes.
const (
	// OutputToDump is files.Stored.ToDump.
	OutputToDump = "toDump"
	// OutputHeld is how long the application's writes were held, and OutputCut how much of that the storage took.
	OutputHeld = "held"
	OutputCut  = "cut"
	// OutputSteady is true if the worker has seen that the databases which span its PVCs did not change while their snapshots were cut.
	OutputSteady = "steady"
	// OutputNewServer is set if a restored PVC lacks the directory of a dumped server, which also had other files.
	OutputNewServer = "newServer"
	// An engine's name follows OutputFiles if a drill has left that engine's files to a later job, and OutputDump if the backup has its dump.
	// The value is the image of the application, if the backup names one.
	OutputFiles = "files."
	OutputDump  = "dump."
)

// Hook is a command in an application's container.
type Hook struct {
	Target  ExecTarget    `json:"target"`
	Command []string      `json:"command"`
	Timeout time.Duration `json:"timeout"`
	// Optional means that its failure gives only a warning.
	Optional bool `json:"optional,omitempty"`
}

// PodHooks are the hooks of one pod.
type PodHooks struct {
	Pre  []Hook `json:"pre,omitempty"`
	Post *Hook  `json:"post,omitempty"`
}

// Quiesce says how to hold an application's writes.
type Quiesce struct {
	Pods []PodHooks `json:"pods"`
	// Limit is the longest time from the end of the pre hooks to the start of the post hooks.
	Limit time.Duration `json:"limit"`
	// Required means that the work is worthless unless every pre hook has succeeded.
	Required bool `json:"required,omitempty"`
}

// Object is a VolumeSnapshot or a VolumeGroupSnapshot that a worker creates.
type Object struct {
	// Collection is the path in the API to which Body is posted.
	Collection string          `json:"collection"`
	Name       string          `json:"name"`
	Body       json.RawMessage `json:"body"`
}

// Opening says which database servers a drill starts on the files that it has restored.
type Opening struct {
	// Later leaves them all to jobs in the application's image. Otherwise Engine, if set, names the only one.
	Later  bool   `json:"later,omitempty"`
	Engine string `json:"engine,omitempty"`
	// ServerArgs is the option of that name.
	ServerArgs string `json:"serverArgs,omitempty"`
	// AcceptUnopened lets the drill pass with a warning if a database cannot be opened.
	AcceptUnopened bool `json:"acceptUnopened,omitempty"`
}

// Unopened returns the warning or the error for a database that Belay has a check for, and could not open.
func (o Opening) Unopened(reason errs.Reason, what string) (warning string, err error) {
	if o.AcceptUnopened {
		return what, nil
	}
	return "", errs.New(reason, "%s; to let the drill pass on the files alone, add --option acceptUnopened=true", what)
}
