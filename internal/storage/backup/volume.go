package backup

import (
	"slices"
	"strings"
)

const (
	// volumeRoot follows K8up's layout, in which the snapshot of a PVC has the one path /data/NAME.
	volumeRoot      = "/data/"
	pvcSourcePrefix = "pvc/"
)

// PVCShape is what it takes to create a PVC like the one that was backed up.
type PVCShape struct {
	Size         string            `json:"size"`
	StorageClass string            `json:"storageClass,omitempty"`
	AccessModes  []string          `json:"accessModes,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	// Block means that the PVC is a block device. Its part is one file.
	Block bool `json:"block,omitempty"`
}

// VolumePath is where a worker mounts a PVC. It is also the name of the Part that holds the PVC's files.
func VolumePath(pvc string) string { return volumeRoot + pvc }

// PVCName returns NAME for a Part that is named /data/NAME, and otherwise an empty string.
func PVCName(part string) string {
	if name, found := strings.CutPrefix(part, volumeRoot); found && !strings.Contains(name, "/") {
		return name
	}
	return ""
}

// hasPVC reports whether a source of the form pvc/NAME is among the backup's parts. A stream with such a name is no PVC.
func (b Backup) hasPVC(source string) bool {
	pvc, isPVC := strings.CutPrefix(source, pvcSourcePrefix)
	return isPVC && slices.ContainsFunc(b.Parts, func(p Part) bool { return p.Kind != Stream && p.Name == VolumePath(pvc) })
}

// AnyLive reports whether a running pod was using the files of a part.
func AnyLive(parts []Part) bool {
	return slices.ContainsFunc(parts, func(p Part) bool { return p.Live })
}
