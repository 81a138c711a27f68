// Package velero converts Velero's Schedules and storage locations into BackupPolicies. Where Belay cannot do the same, it backs up more and says so.
package velero

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/migrate/conversion"
)

const (
	// Group is the API group of Velero's objects.
	Group = "velero.io"
	// Version is the apiVersion that can be converted.
	Version = Group + "/v1"

	kindSchedule = "Schedule"
	kindLocation = "BackupStorageLocation"
)

// Kinds are the kinds to read from a cluster. VolumeSnapshotLocations are among them so that they get their note.
var Kinds = []string{kindSchedule, kindLocation, "VolumeSnapshotLocation"}

const (
	unreadable = "Belay cannot read Velero's backups; keep Velero for as long as you need them"
	csiOnly    = "Belay takes CSI snapshots where it can, and always copies the data into the policy's store"
	ownRecord  = "it is Velero's record of its own work"
)

// skipReasons says for each other kind why it is not converted.
var skipReasons = map[string]string{
	"Backup": unreadable, "BackupRepository": unreadable, "ResticRepository": unreadable, "Restore": unreadable,
	"VolumeSnapshotLocation": csiOnly,

	"PodVolumeBackup": ownRecord, "PodVolumeRestore": ownRecord, "DataUpload": ownRecord, "DataDownload": ownRecord,
	"DeleteBackupRequest": ownRecord, "DownloadRequest": ownRecord, "ServerStatusRequest": ownRecord,
}

// converter converts all objects at once, since the names and the stores of policies must differ in the whole cluster.
type converter struct {
	state *conversion.State
	// url is the store that the user has chosen for all policies, or nothing.
	url       string
	schedules []conversion.Object
	locations []*location
	policies  []*v1alpha1.BackupPolicy
}

// Convert adds a BackupPolicy for each Schedule to the state. With a url, each policy's store is URL/POLICY.
func Convert(state *conversion.State, objects []conversion.Object, url string) {
	c := &converter{state: state, url: url}
	// The result must not depend on the order of the files.
	slices.SortStableFunc(objects, func(a, b conversion.Object) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	for _, object := range objects {
		switch reason := skipReasons[object.Kind]; {
		case reason != "":
			object.PassOverf("%s", reason)
		case object.Version != Version:
			object.Get("apiVersion").Failf("only %s can be imported; if the fields are the same, write that", Version)
		case object.Kind == kindLocation:
			c.locations = append(c.locations, readLocation(object))
		case object.Kind != kindSchedule:
			object.Get("kind").Failf("Velero has no kind %q; %s", object.Kind, errs.Suggest(object.Kind, Kinds))
		case object.Get("metadata").Get("deletionTimestamp").Given():
			object.PassOverf("it is being deleted; to convert it all the same, remove metadata.deletionTimestamp")
		default:
			c.schedules = append(c.schedules, object)
		}
	}
	for _, schedule := range c.schedules {
		c.convertSchedule(schedule)
	}
	for _, each := range c.locations {
		if !each.used {
			each.PassOverf("no policy takes its store from it; for namespaces that you backed up by hand, run `belay protect`")
		}
	}
}

// longestName is the limit for the name of a BackupPolicy.
const longestName = 40

// policyName returns the Schedule's name if a policy can have it. Otherwise it derives one, and adds a note.
func (c *converter) policyName(schedule conversion.Object) string {
	shared := slices.ContainsFunc(c.schedules, func(other conversion.Object) bool {
		return other.Name == schedule.Name && other.Namespace != schedule.Namespace
	})
	if !shared && len(schedule.Name) <= longestName && !strings.Contains(schedule.Name, ".") {
		return schedule.Name
	}
	suffix := fmt.Sprintf("-%.3x", sha256.Sum256([]byte(schedule.Namespace+"/"+schedule.Name)))
	stem := strings.ReplaceAll(schedule.Name, ".", "-")
	name := strings.TrimRight(stem[:min(len(stem), longestName-len(suffix))], "-") + suffix
	schedule.Get("metadata").Get("name").Notef(
		"the BackupPolicy is named %s, since its name must be unique in the cluster, and have at most %d characters and no dot", name, longestName)
	return name
}
