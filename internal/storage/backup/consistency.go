package backup

import "slices"

// Consistency says how far the data of a backup is from one moment.
type Consistency string

const (
	// ConsistencyUnknown is that of a backup whose record says nothing, such as one of the first release, or of a stream from a user's command.
	ConsistencyUnknown Consistency = "unknown"
	// ConsistencyPerFile means that files changed while they were copied. The backup's warnings name them.
	ConsistencyPerFile Consistency = "per-file"
	// ConsistencyQuiet means that nothing in a directory or volume changed while it was copied.
	ConsistencyQuiet Consistency = "quiet"
	// ConsistencySnapshot means that a volume was copied from a snapshot of its storage.
	ConsistencySnapshot Consistency = "snapshot"
	// ConsistencyApplication means that the database's own method made the backup.
	ConsistencyApplication Consistency = "application"
)

// ConsistencyOf returns the consistency of a backup that has these parts.
func ConsistencyOf(parts []Part) Consistency {
	return WeakestOf(parts, func(p Part) Consistency { return p.Consistency })
}

// WeakestOf returns the weakest consistency that is known for any of the items.
func WeakestOf[T any](items []T, consistency func(T) Consistency) Consistency {
	for _, level := range []Consistency{ConsistencyPerFile, ConsistencyQuiet, ConsistencySnapshot, ConsistencyApplication} {
		if slices.ContainsFunc(items, func(item T) bool { return consistency(item) == level }) {
			return level
		}
	}
	return ConsistencyUnknown
}

// CopiedLive reports whether a backup is a plain copy of files that a pod was using. A dump is not, although its server was running.
func CopiedLive(inUse bool, consistency Consistency) bool {
	return inUse && consistency != ConsistencyApplication
}
