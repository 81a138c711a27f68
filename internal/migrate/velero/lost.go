package velero

import "belay.dev/belay/internal/migrate/conversion"

// lostField is a field that has no counterpart in a policy.
type lostField struct {
	name string
	// neutral is a value that asks for nothing else than Belay does, and so needs no note. In a list, it has to be the only item.
	neutral string
	reason  string
}

const (
	neededOnly = "Belay saves just the cluster-scoped objects that a namespace needs, such as CRDs and StorageClasses; keep the others in Git"
	allObjects = "each namespace is backed up whole, with the data of its PVCs; you can choose objects when you restore"
	pvcsOnly   = "Belay backs up every PVC, but no emptyDir or other volume that a pod names directly; move such data to a PVC"
	ownTimeout = "Belay has its own time limits"
	encrypted  = "Belay encrypts everything with the policy's password; for encryption by the store too, make that the bucket's default"
	keysOnly   = "Belay takes the store's keys from the policy's Secret"
	noSync     = "Belay reads the list of backups from the store, and checks the store itself"
)

var lostOfSchedule = []lostField{
	{"useOwnerReferencesInBackup", "false", "deleting a policy never deletes a backup"},
	{"skipImmediately", "false", "a policy begins with a backup of each namespace; to wait, apply it with suspend: true"},
}

var lostOfTemplate = []lostField{
	{"includedResources", "*", allObjects},
	{"includedNamespaceScopedResources", "*", allObjects},
	{"labelSelector", "", allObjects},
	{"orLabelSelectors", "", allObjects},
	{"includeClusterResources", "", neededOnly},
	{"includedClusterScopedResources", "", neededOnly},
	{"excludedClusterScopedResources", "", neededOnly},
	{"orderedResources", "", "Belay chooses the order itself"},
	{"resourcePolicy", "", "every PVC is backed up; to leave one out, annotate it with k8up.io/backup=false"},
	{"hooks", "", "these commands do not run, so a backup may be less consistent; move them into the pods' annotations, " +
		"such as pre.hook.backup.velero.io/command, which Belay follows"},
	{"metadata", "", "Belay's backups have no labels"},
	{"snapshotVolumes", "true", "the data of every PVC is backed up, from a CSI snapshot where there can be one; to take none, set options.snapshot to never"},
	{"snapshotMoveData", "true", csiOnly},
	{"volumeSnapshotLocations", "", csiOnly},
	{"volumeGroupSnapshotLabelKey", "", "Belay takes the PVCs of one workload together, whatever their labels"},
	{"defaultVolumesToFsBackup", "", pvcsOnly},
	{"defaultVolumesToRestic", "", pvcsOnly},
	{"datamover", "velero", "Belay moves the data itself"},
	{"uploaderConfig", "", "Belay moves the data itself"},
	{"csiSnapshotTimeout", "0s", ownTimeout},
	{"itemOperationTimeout", "0s", ownTimeout},
}

var lostOfLocation = []lostField{
	{"credential", "", "Velero's Secret has a format of its own; copy the keys from it into the policy's Secret"},
	{"backupSyncPeriod", "", noSync},
	{"validationFrequency", "", noSync},
}

// lostOfConfig has the settings of all providers. The values are never printed, since a plugin may take a secret there.
var lostOfConfig = []lostField{
	{"insecureSkipTLSVerify", "false", "Belay verifies the store's certificate; put its CA into the policy's Secret as ca.crt"},
	{"publicUrl", "", "Belay hands out no links to the store"},
	{"signatureVersion", "4", "Belay signs requests with version 4"},
	{"checksumAlgorithm", "", "Belay chooses its checksums itself"},
	{"tagging", "", "Belay does not tag the store's objects"},
	{"serverSideEncryption", "", encrypted},
	{"kmsKeyId", "", encrypted},
	{"kmsKeyName", "", encrypted},
	{"customerKeyEncryptionFile", "", encrypted},
	{"customerKeyEncryptionSecret", "", encrypted},
	{"profile", "", keysOnly},
	{"credentialsFile", "", keysOnly},
	{"enableSharedConfig", "false", keysOnly},
	{"serviceAccount", "", keysOnly},
	{"resourceGroup", "", keysOnly},
	{"subscriptionId", "", keysOnly},
	{"storageAccountKeyEnvVar", "", keysOnly},
	{"useAAD", "false", keysOnly},
	{"activeDirectoryAuthorityURI", "", keysOnly},
	{"storageAccountURI", "", "outside Azure's public cloud, add AZURE_ENDPOINT_SUFFIX to the policy's Secret"},
	{"storeEndpoint", "", "Belay uses Google's public endpoint"},
	{"resticRepoPrefix", "", unreadable},
}

// dropAll adds a note for each of the fields that parent has.
func dropAll(parent conversion.Field, fields []lostField) {
	for _, lost := range fields {
		if field := parent.Get(lost.name); lost.isNeutral(field) {
			field.Dismiss()
		} else {
			field.Dropf("%s", lost.reason)
		}
	}
}

func (l lostField) isNeutral(field conversion.Field) bool {
	if l.neutral == "*" {
		items := field.Items()
		return len(items) == 1 && items[0].Peek() == l.neutral
	}
	return l.neutral != "" && field.Peek() == l.neutral
}
