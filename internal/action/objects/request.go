package objects

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Stage is how far a restore of objects goes. The data comes back between the stages.
type Stage string

// The stages, in order. With none, all are done at once.
const (
	// Create makes all that runs nothing: workloads with no replicas, and Modules suspended. Volumes follow.
	Create Stage = "create"
	// Serve makes custom resources, and starts the servers that dumps are then loaded through.
	Serve Stage = "serve"
	// Finish starts the rest.
	Finish Stage = "finish"
)

var stages = []Stage{Create, Serve, Finish}

// The options of a restore of objects. Those that are lists have commas between their items.
const (
	OptionStage        = "stage"
	OptionServers      = "servers"
	OptionHeld         = "held"
	OptionWithData     = "withData"
	OptionWithoutData  = "withoutData"
	OptionStorageClass = "storageClass"
	OptionWait         = "waitForReady"
	OptionDryRun       = "dryRun"
	OptionAllow        = "allow"
	OptionIsolate      = "isolate"
)

// OptionNames lists them.
var OptionNames = []string{
	OptionStage, OptionServers, OptionHeld, OptionWithData, OptionWithoutData,
	OptionStorageClass, OptionWait, OptionDryRun, OptionAllow, OptionIsolate,
}

// Request says which objects to restore, and how. It is passed to a worker as JSON.
type Request struct {
	v1alpha1.RestoreOptions
	Namespace string
	Stage     Stage
	// Servers are the sources of the dumps, as KIND/NAME.
	Servers []string
	// Held are the running workloads that stay stopped from the first stage to the last, as KIND/NAME.
	Held []string
	// WithData names the workloads whose data the plan restores, and WithoutData those that it has found no reason to include.
	// The plan cannot see their labels, so a label selector may disagree with it.
	WithData, WithoutData []string
	// Series marks the PVCs, so that the restore of their volumes knows them for new.
	Series string
	// StorageClass is the class of every PVC.
	StorageClass string
	// Allow names what a copy under another name gets although it would be held back.
	Allow []string
	// Isolate leaves out whatever could reach beyond a namespace that a NetworkPolicy has cut off.
	Isolate bool
	Wait    bool
	// DryRun has the API server check what would be written, and writes nothing.
	DryRun bool
	// Drill is a dry run that also checks the objects which exist, as if they had been lost.
	Drill bool
}

// NewRequest reads an action's options.
func NewRequest(namespace string, options map[string]string, choices *v1alpha1.RestoreOptions) (Request, error) {
	list := func(name string) []string {
		return strings.FieldsFunc(options[name], func(r rune) bool { return r == ',' || r == ' ' })
	}
	request := Request{
		Namespace: namespace, Stage: Stage(options[OptionStage]), StorageClass: options[OptionStorageClass],
		Servers: list(OptionServers), Held: list(OptionHeld),
		WithData: list(OptionWithData), WithoutData: list(OptionWithoutData), Allow: list(OptionAllow),
	}
	if choices != nil {
		request.RestoreOptions = *choices
	}
	var badWait, badDryRun, badIsolate error
	request.Isolate, badIsolate = parseSwitch(options, OptionIsolate, "false")
	request.Wait, badWait = parseSwitch(options, OptionWait, "true")
	request.DryRun, badDryRun = parseSwitch(options, OptionDryRun, "false")
	return request, cmp.Or(badWait, badDryRun, badIsolate, request.check())
}

func parseSwitch(options map[string]string, name, fallback string) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(options[name], fallback))
	if err != nil {
		return false, errs.New(errs.Invalid, "the option %s is %q; give true or false", name, options[name])
	}
	return on, nil
}

func (r Request) check() error {
	if r.Stage != "" && !slices.Contains(stages, r.Stage) {
		return errs.New(errs.Invalid, "there is no stage %q; leave the option out", r.Stage)
	}
	for _, name := range r.Allow {
		if !slices.Contains(allowances, name) {
			return errs.New(errs.Invalid, "the option allow has %q; give some of %s", name, strings.Join(allowances, ","))
		}
	}
	_, err := newChooser(r)
	return err
}

// first and last report whether the request covers the first stage, and the last.
func (r Request) first() bool { return r.Stage == "" || r.Stage == Create }

func (r Request) last() bool { return r.Stage == "" || r.Stage == Finish }

// These are the keys of the outputs of a restore of objects. OutputCreated is a count, and the others name objects.
const (
	OutputCreated   = "created"
	OutputReplaced  = "replaced"
	OutputExisting  = "existing"
	OutputSuspended = "suspended"
	OutputLeft      = "left"
)
