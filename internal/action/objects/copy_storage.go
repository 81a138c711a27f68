package objects

import (
	"slices"
	"strings"

	"belay.dev/belay/internal/kube/values"
)

// sharedSources are the sources of a pod's volume that would be the same storage in a copy as in the original.
var sharedSources = []string{
	"hostPath", "nfs", "iscsi", "fc", "csi", "cephfs", "rbd", "glusterfs", "azureFile", "azureDisk", "gcePersistentDisk", "awsElasticBlockStore",
	"cinder", "flexVolume", "flocker", "portworxVolume", "quobyte", "scaleIO", "storageos", "vsphereVolume", "photonPersistentDisk",
}

// credentialDrivers are CSI drivers whose inline volumes have credentials for the pod, and no data.
var credentialDrivers = []string{"secrets-store.csi.k8s.io", "csi.cert-manager.io", "csi.spiffe.io"}

// replaceStorage puts an empty directory in place of each volume that a pod's spec names directly. It reports whether there was one.
func replaceStorage(o object) (replaced bool) {
	eachField(o.Object["spec"], func(parent values.Tree, field string) {
		volumes, isList := parent[field].([]any)
		if !isList || !strings.HasSuffix(strings.ToLower(field), "volumes") {
			return
		}
		for i, item := range volumes {
			volume, _ := item.(values.Tree)
			if !isShared(volume) {
				continue
			}
			if isSingleFile(volume) {
				unmount(parent, volume["name"])
			}
			volumes[i] = values.Tree{"name": volume["name"], "emptyDir": values.Tree{}}
			replaced = true
		}
	})
	return replaced
}

func isShared(volume values.Tree) bool {
	inline, _ := volume["csi"].(values.Tree)
	driver, _ := inline["driver"].(string)
	return !slices.Contains(credentialDrivers, driver) && slices.ContainsFunc(sharedSources, func(source string) bool { return volume[source] != nil })
}

// isSingleFile reports whether a volume is a host's file, socket or device, over which a directory cannot be mounted.
func isSingleFile(volume values.Tree) bool {
	host, _ := volume["hostPath"].(values.Tree)
	kind, _ := host["type"].(string)
	return host["path"] == "/etc/localtime" || kind != "" && !strings.HasPrefix(kind, "Directory")
}

func unmount(podSpec values.Tree, name any) {
	eachField(podSpec, func(container values.Tree, field string) {
		if mounts, isList := container[field].([]any); isList && field == "volumeMounts" {
			container[field] = slices.DeleteFunc(mounts, func(item any) bool {
				mount, _ := item.(values.Tree)
				return mount["name"] == name
			})
		}
	})
}
