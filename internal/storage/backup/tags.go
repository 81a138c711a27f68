package backup

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"belay.dev/belay/internal/storage/restic"
)

// Tags repeat enough of the record that one `restic snapshots` can list and judge every backup.
const (
	tagPrefix       = "belay."
	tagRun          = "run"
	tagInstallation = "installation"
	tagNamespace    = "namespace"
	tagMark         = "mark"
	tagActionSet    = "actionset"
	tagSchedule     = "schedule"
	tagStart        = "start"
	tagSource       = "source"
	tagServer       = "server"
	tagBlueprint    = "blueprint"
	tagPurpose      = "purpose"
	tagKind         = "kind"
	tagName         = "name"
	tagRecord       = "record"
	tagOption       = "option"
	tagLists        = "lists"
	tagGroup        = "group"
	tagGroupSize    = "groupsize"
	tagLive         = "live"
	tagOwners       = "owners"
	tagDense        = "dense"
	tagConsistency  = "consistency"
	tagPVC          = "claim"
	tagSequence     = "sequence"
	tagVerified     = "verified"
	tagPostdates    = "postdates"
	tagMount        = "mount"
	tagExcludes     = "excludes"
	tagAccepts      = "accepts"
	tagVouches      = "vouches"
	tagStream       = "stream"
	tagMissing      = "missing"
	tagWarning      = "warning"
	tagImage        = "image"
	tagDump         = "dump"
	tagCopies       = "copies"
	tagBase         = "base"
	tagPoint        = "point"
)

// listedLength is how many characters of a snapshot's id the tag "lists" holds.
const listedLength = 16

// tag escapes what restic would split at or trim.
func tag(key, value string) string {
	var out strings.Builder
	for _, r := range value {
		if strings.ContainsRune(`%,"`, r) || unicode.IsSpace(r) || unicode.IsControl(r) {
			out.WriteString(url.PathEscape(string(r)))
		} else {
			out.WriteRune(r)
		}
	}
	return tagPrefix + key + "=" + out.String()
}

func (r Run) tags() []string {
	tags := []string{
		tag(tagRun, r.ID), tag(tagInstallation, r.Installation), tag(tagNamespace, r.Namespace), tag(tagActionSet, r.ActionSet),
		tag(tagStart, r.StartTime.UTC().Format(time.RFC3339Nano)),
		tag(tagSource, r.Source), tag(tagBlueprint, r.Blueprint), tag(tagPurpose, r.Purpose),
	}
	if r.Schedule != "" {
		tags = append(tags, tag(tagSchedule, r.Schedule))
	}
	if r.Server != "" {
		tags = append(tags, tag(tagServer, r.Server))
	}
	if r.Group != "" {
		tags = append(tags, tag(tagGroup, r.Group), tag(tagGroupSize, strconv.Itoa(r.GroupSize)))
	}
	return tags
}

// PartTags are the tags for a data snapshot of the run.
func (r Run) PartTags(part Part) []string {
	tags := append(r.tags(), tag(tagKind, string(part.Kind)), tag(tagName, part.Name))
	if part.Live {
		tags = append(tags, tag(tagLive, "true"))
	}
	if part.Dense {
		tags = append(tags, tag(tagDense, "true"))
	}
	for _, mount := range part.Mounts {
		tags = append(tags, tag(tagMount, mount))
	}
	if part.Image != "" {
		tags = append(tags, tag(tagImage, part.Image))
	}
	return slices.Concat(tags, jsonTag(tagPVC, part.PVC), jsonTag(tagOwners, part.FileOwners), jsonTag(tagDump, part.Dump),
		jsonTag(tagCopies, part.Copies), jsonTag(tagBase, part.Base), jsonTag(tagPoint, part.Point), jsonTag(tagExcludes, part.Excludes))
}

// jsonTag returns a tag with the value as JSON, or none for a nil value.
func jsonTag(key string, value any) []string {
	if text, _ := json.Marshal(value); string(text) != "null" { // strings and numbers always encode
		return []string{tag(key, string(text))}
	}
	return nil
}

// fromJSONTag returns the zero value if the tag is missing or unreadable.
func fromJSONTag[T any](tags url.Values, key string) (value T) {
	var parsed T
	if json.Unmarshal([]byte(tags.Get(key)), &parsed) != nil {
		return value
	}
	return parsed
}

func (r Record) tags() []string {
	tags := append(r.Run.tags(), tag(tagRecord, strconv.Itoa(r.FormatVersion)))
	tags = append(tags, tag(tagConsistency, string(ConsistencyOf(r.Parts))))
	if r.Sequence != 0 {
		tags = append(tags, tag(tagSequence, strconv.FormatInt(r.Sequence, 10)))
	}
	if r.Verified != "" {
		tags = append(tags, tag(tagVerified, string(r.Verified)))
	}
	for _, snapshot := range r.Postdates {
		tags = append(tags, tag(tagPostdates, snapshot))
	}
	for _, warning := range r.Warnings {
		tags = append(tags, tag(tagWarning, warning))
	}
	for _, part := range Snapshots(r.Parts) {
		tags = append(tags, tag(tagLists, listing(part.Snapshot, part.Files, part.Bytes)))
	}
	return append(tags, optionTags(r.Options)...)
}

const longestOption = 256

func optionTags(options map[string]string) (tags []string) {
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if pair := key + "=" + options[key]; len(pair) <= longestOption {
			tags = append(tags, tag(tagOption, pair))
		}
	}
	return tags
}

func optionsOf(tags url.Values) map[string]string {
	options := map[string]string{}
	for _, pair := range tags[tagOption] {
		key, value, _ := strings.Cut(pair, "=")
		options[key] = value
	}
	return options
}

// listing identifies a snapshot together with its size, since one that
// `restic rewrite` has cut down still remembers its original id.
func listing(snapshot string, files, bytes int64) string {
	return fmt.Sprintf("%.*s:%d:%d", listedLength, snapshot, files, bytes)
}

func parseTags(tags []string) url.Values {
	values := url.Values{}
	for _, text := range tags {
		pair, ours := strings.CutPrefix(text, tagPrefix)
		key, escaped, _ := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(escaped); ours && err == nil {
			values.Add(key, value)
		}
	}
	return values
}

func runOf(tags url.Values, host string, fallback time.Time) Run {
	start, err := time.Parse(time.RFC3339Nano, tags.Get(tagStart))
	if err != nil {
		start = fallback
	}
	size, _ := strconv.Atoi(tags.Get(tagGroupSize))
	return Run{
		Group: tags.Get(tagGroup), GroupSize: size,
		ID: tags.Get(tagRun), Installation: tags.Get(tagInstallation), Namespace: tags.Get(tagNamespace), ActionSet: tags.Get(tagActionSet),
		Schedule: tags.Get(tagSchedule), StartTime: start, Host: host,
		Source: tags.Get(tagSource), Server: tags.Get(tagServer), Blueprint: tags.Get(tagBlueprint), Purpose: tags.Get(tagPurpose),
	}
}

// RunStart returns when the run began that wrote a snapshot. It is never later than the snapshot's own time.
func RunStart(snapshot restic.Snapshot) time.Time {
	start := runOf(parseTags(snapshot.Tags), snapshot.Hostname, snapshot.Time).StartTime
	if start.IsZero() || start.After(snapshot.Time) {
		return snapshot.Time
	}
	return start
}
