package backup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay.dev/belay/internal/storage/restic"
)

// State says whether a backup can be restored.
type State string

const (
	// Good means that the record and every snapshot that it lists exist.
	Good State = "good"
	// Copied is as Good, but restic has given a snapshot a new id and no receipt vouches for that, so a restore first checks its size.
	Copied State = "copied"
	// Incomplete is any other run of ours.
	Incomplete State = "incomplete"
	// External is a snapshot that another program wrote. Nothing vouches for it.
	External State = "external"
)

// Backup is one run's snapshots, or one external snapshot.
type Backup struct {
	Run
	State State `json:"state"`
	// EndTime is when its record was written.
	EndTime time.Time `json:"endTime,omitzero"`
	// Sequence orders the backups. Use Compare, since some have no sequence number.
	Sequence int64 `json:"sequence,omitempty"`
	// Verified is the strongest evidence that it restores, and VerifiedTime is when that was last seen.
	// Only a good backup has them, and none whose record is from before Belay kept such evidence, until it is drilled.
	Verified     Verification `json:"verified,omitempty"`
	VerifiedTime time.Time    `json:"verifiedTime,omitzero"`
	// Consistency says how far its data is from one moment.
	Consistency Consistency `json:"consistency"`
	// Problem says why the backup is incomplete.
	Problem string `json:"problem,omitempty"`
	// Warnings name what the backup lacks that a restore can do without.
	Warnings []string `json:"warnings,omitempty"`
	// Empty means that it holds no file.
	Empty bool `json:"empty"`
	// Live means that it holds files that a running pod was using.
	Live  bool   `json:"live,omitempty"`
	Bytes int64  `json:"bytes"`
	Files int64  `json:"files"`
	Parts []Part `json:"parts"`
	// Options are those of the action, apart from very long ones.
	Options map[string]string `json:"options,omitempty"`
	// ServerAssumed means that the record names no server, so Server was worked out from its options or from later backups.
	ServerAssumed bool `json:"serverAssumed,omitempty"`
	// Record is the id of the record's snapshot.
	Record string `json:"record,omitempty"`
	// Members are the ids of the backups that make up the backup of a namespace, which has no parts of its own.
	Members []string `json:"members,omitempty"`
	// Tags are those of an external snapshot.
	Tags []string `json:"tags,omitempty"`
	// Newer means that its record has a format that this program does not know.
	Newer bool `json:"newer,omitempty"`
	// LossAccepted means that its source has lost data since, and that a person has accepted that.
	LossAccepted bool `json:"lossAccepted,omitempty"`

	// Postdates names the snapshots that were unreadable already when it was recorded.
	Postdates []string `json:"postdates,omitempty"`

	// records and data are all its snapshots, those of failed attempts too. Only a listing of the repository itself has them.
	records, data []string
}

// Catalogue is the backups of a repository, oldest first by Compare.
type Catalogue struct {
	Backups []Backup `json:"backups"`
	// Unreadable describes snapshots that exist but could not be read.
	Unreadable []string `json:"unreadable,omitempty"`
	Marks      []Mark   `json:"-"`
	// Superseded are the snapshots that record a drill which has been repeated since.
	Superseded []string `json:"-"`
}

// List reads the catalogue of a repository.
func List(ctx context.Context, client *restic.Client) (Catalogue, error) {
	listing, err := client.Snapshots(ctx)
	if err != nil {
		return Catalogue{}, err
	}
	return NewCatalogue(listing), nil
}

// NewCatalogue groups snapshots into backups and works out the state of each.
func NewCatalogue(listing restic.Listing) Catalogue {
	catalogue := Catalogue{Backups: []Backup{}, Unreadable: listing.Unreadable}
	runs := map[string][]restic.Snapshot{}
	for _, snapshot := range listing.Snapshots {
		switch tags := parseTags(snapshot.Tags); {
		case tags.Get(tagRun) != "":
			runs[tags.Get(tagRun)] = append(runs[tags.Get(tagRun)], snapshot)
		case tags.Has(tagMark):
			catalogue.Marks = append(catalogue.Marks, Mark{
				Token: tags.Get(tagMark), Installation: tags.Get(tagInstallation),
				Snapshot: snapshot.ID, Time: snapshot.Time, Accepts: tags[tagAccepts], Vouches: tags[tagVouches],
			})
		default:
			catalogue.Backups = append(catalogue.Backups, external(snapshot))
		}
	}
	vouched := receiptsIn(catalogue.Marks)
	for _, snapshots := range runs {
		catalogue.Backups = append(catalogue.Backups, backupOf(snapshots, vouched))
		catalogue.Superseded = append(catalogue.Superseded, supersededDrills(snapshots)...)
	}
	catalogue.demotePoints()
	sequenceUnrecorded(catalogue.Backups)
	catalogue.Backups = append(catalogue.Backups, groups(catalogue.Backups)...)
	catalogue.markAcceptedLosses()
	slices.SortFunc(catalogue.Backups, Compare)
	assumeServers(catalogue.Backups)
	return catalogue
}

func external(snapshot restic.Snapshot) Backup {
	part := partOf(snapshot)
	run := Run{ID: fmt.Sprintf("%.12s", snapshot.ID), StartTime: snapshot.Time, Host: snapshot.Hostname, Source: strings.Join(snapshot.Paths, ",")}
	return Backup{
		Run: run, State: External, Consistency: ConsistencyUnknown, Tags: snapshot.Tags,
		Parts: []Part{part}, Bytes: part.Bytes, Files: part.Files, data: []string{snapshot.ID},
	}
}

// backupOf builds the backup that the snapshots of one run make up.
func backupOf(snapshots []restic.Snapshot, vouched receipts) Backup {
	slices.SortFunc(snapshots, func(a, b restic.Snapshot) int { return b.Time.Compare(a.Time) })
	records, drills, data := byRole(snapshots)
	newest := snapshots[0]
	backup := Backup{
		Run:   runOf(parseTags(newest.Tags), newest.Hostname, newest.Time),
		State: Incomplete, Problem: "it has no record: the run failed or has not finished", Parts: []Part{},
		Consistency: ConsistencyUnknown, records: idsOf(records), data: idsOf(slices.Concat(data, drills)),
	}
	if len(records) > 0 {
		tags := parseTags(records[0].Tags)
		backup.Record = records[0].ID
		backup.Options = optionsOf(tags)
		backup.EndTime = records[0].Time
		backup.Warnings = tags[tagWarning]
		backup.Sequence = sequenceOf(tags)
		backup.Postdates = tags[tagPostdates]
		backup.Consistency = cmp.Or(Consistency(tags.Get(tagConsistency)), ConsistencyUnknown)
		backup.Parts, backup.Problem = listedParts(records[0], data, vouched)
		format := tags.Get(tagRecord)
		if version, err := strconv.Atoi(format); err != nil || version > FormatVersion {
			backup.Newer = true
			backup.Problem = fmt.Sprintf("its record has format %s, which needs a newer belay", format)
		}
	} else {
		backup.Parts = newestParts(data)
		if missing := parseTags(newest.Tags)[tagMissing]; len(missing) > 0 {
			backup.Problem = strings.Join(missing, ". ")
			backup.Options = optionsOf(parseTags(newest.Tags))
		}
	}
	backup.Bytes, backup.Files = Total(backup.Parts)
	backup.Live = AnyLive(backup.Parts)
	if backup.Problem == "" {
		backup.State = Good
		backup.Empty = backup.Files == 0
		switch copiedAt := vouched.of(backup.Parts[0].Snapshot); {
		case slices.ContainsFunc(backup.Parts, func(p Part) bool { return p.Copied }):
			backup.State = Copied
		case copiedAt.IsZero():
			backup.Verified, backup.VerifiedTime = evidence(records[0], drills)
		default:
			// What was seen of the original says nothing about this store.
			receipt := restic.Snapshot{Time: copiedAt, Tags: []string{tag(tagVerified, string(VerifiedStructure))}}
			backup.Verified, backup.VerifiedTime = evidence(receipt, slices.DeleteFunc(drills, func(s restic.Snapshot) bool { return s.Original != "" }))
		}
	}
	return backup
}

// newestParts keeps the newest of several attempts at each part. data is sorted newest first.
func newestParts(data []restic.Snapshot) []Part {
	parts, seen := []Part{}, map[string]bool{}
	for _, snapshot := range data {
		for _, part := range partsOf(snapshot) {
			if !seen[part.Name] {
				parts = append(parts, part)
				seen[part.Name] = true
			}
		}
	}
	return parts
}

// byRole divides the snapshots of a run into records, the results of drills, and data.
func byRole(snapshots []restic.Snapshot) (records, drills, data []restic.Snapshot) {
	for _, snapshot := range snapshots {
		switch tags := parseTags(snapshot.Tags); {
		case tags.Has(tagRecord):
			records = append(records, snapshot)
		case tags.Has(tagVerified):
			drills = append(drills, snapshot)
		default:
			data = append(data, snapshot)
		}
	}
	return records, drills, data
}

func idsOf(snapshots []restic.Snapshot) []string {
	ids := make([]string, len(snapshots))
	for i, snapshot := range snapshots {
		ids[i] = snapshot.ID
	}
	return ids
}

// listedParts finds the snapshots that a record lists, and says what is wrong, if anything.
func listedParts(record restic.Snapshot, data []restic.Snapshot, vouched receipts) (parts []Part, flaw string) {
	tags := parseTags(record.Tags)
	parts = []Part{}
	for _, wanted := range tags[tagLists] {
		i := slices.IndexFunc(data, func(s restic.Snapshot) bool { return wanted == listing(s.ID, s.Summary.Files, s.Summary.Bytes) })
		derives := func(s restic.Snapshot) bool { return wanted == listing(s.Original, s.Summary.Files, s.Summary.Bytes) }
		if i < 0 {
			i = slices.IndexFunc(data, func(s restic.Snapshot) bool { return derives(s) && !vouched.of(s.ID).IsZero() })
		}
		unaltered := i >= 0
		if !unaltered {
			i = slices.IndexFunc(data, derives)
		}
		if i < 0 {
			flaw = fmt.Sprintf("its snapshot %.8s is gone or was altered", wanted)
			continue
		}
		for _, part := range partsOf(data[i]) {
			part.Copied = !unaltered
			parts = append(parts, part)
		}
	}
	if len(tags[tagLists]) == 0 {
		return parts, "its record lists no snapshot"
	}
	return parts, flaw
}

func partOf(snapshot restic.Snapshot) Part {
	tags := parseTags(snapshot.Tags)
	path := "/"
	if len(snapshot.Paths) == 1 {
		path = snapshot.Paths[0]
	}
	return Part{
		Live: tags.Has(tagLive), Dense: tags.Has(tagDense), Mounts: tags[tagMount], Image: tags.Get(tagImage),
		PVC: fromJSONTag[*PVCShape](tags, tagPVC), Dump: fromJSONTag[*Dump](tags, tagDump), Copies: fromJSONTag[[]Copy](tags, tagCopies),
		FileOwners: fromJSONTag[*Owners](tags, tagOwners), Base: fromJSONTag[*Base](tags, tagBase), Point: fromJSONTag[*Point](tags, tagPoint),
		Snapshot: snapshot.ID, Kind: Kind(tags.Get(tagKind)), Name: cmp.Or(tags.Get(tagName), path), Path: path,
		Bytes: snapshot.Summary.Bytes, Files: snapshot.Summary.Files, Excludes: fromJSONTag[[]string](tags, tagExcludes),
	}
}

// Total adds up the sizes of parts.
func Total(parts []Part) (bytes, files int64) {
	for _, part := range parts {
		bytes, files = bytes+part.Bytes, files+part.Files
	}
	return bytes, files
}
