package backup

import (
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/storage/restic"
)

// A bundle is one snapshot that holds several streams, each as a file at its name. Its tags list them,
// so a catalogue has one part for each stream, and those parts share a snapshot.

// kindBundle is the kind in a bundle's tags. No part has it.
const kindBundle = "bundle"

// mostMissing limits how many missing items the tags of a backup name.
const mostMissing = 10

// BundleTags are the tags for a bundle of the run. missing says what the whole backup lacks.
// A backup that lacks something gets no record, so its bundle then keeps the options for a restore.
func (r Run) BundleTags(parts []Part, missing []string, options map[string]string) []string {
	tags := append(r.tags(), tag(tagKind, kindBundle))
	for _, part := range parts {
		tags = append(tags, tag(tagStream, strconv.FormatInt(part.Bytes, 10)+":"+part.Name))
	}
	for _, text := range missing[:min(len(missing), mostMissing)] {
		tags = append(tags, tag(tagMissing, text))
	}
	if len(missing) > 0 {
		tags = append(tags, optionTags(options)...)
	}
	return tags
}

// partsOf returns the streams of a bundle, or the one part that any other snapshot is.
func partsOf(snapshot restic.Snapshot) []Part {
	tags := parseTags(snapshot.Tags)
	if tags.Get(tagKind) != kindBundle {
		return []Part{partOf(snapshot)}
	}
	var parts []Part
	for _, listed := range tags[tagStream] {
		size, name, _ := strings.Cut(listed, ":")
		bytes, _ := strconv.ParseInt(size, 10, 64) // a wrong size is noticed when the stream is read
		parts = append(parts, Part{Snapshot: snapshot.ID, Kind: Stream, Name: name, Path: "/" + name, Bytes: bytes, Files: 1})
	}
	return parts
}

// Snapshots returns one part for each snapshot. The streams of a bundle become the directory that holds them.
func Snapshots(parts []Part) []Part {
	var wholes []Part
	indexOf := map[string]int{}
	for _, part := range parts {
		i, seen := indexOf[part.Snapshot]
		if !seen {
			indexOf[part.Snapshot] = len(wholes)
			wholes = append(wholes, part)
			continue
		}
		whole := &wholes[i]
		whole.Kind, whole.Name, whole.Path = Directory, "/", "/"
		whole.Bytes += part.Bytes
		whole.Files += part.Files
	}
	return wholes
}

// SnapshotOf returns the whole snapshot that holds one of the parts.
func SnapshotOf(parts []Part, part Part) Part {
	return Snapshots(slices.DeleteFunc(slices.Clone(parts), func(other Part) bool { return other.Snapshot != part.Snapshot }))[0]
}
