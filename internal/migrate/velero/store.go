package velero

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// suffix is added to Velero's prefix or bucket, to name Belay's.
	suffix        = "-belay"
	longestBucket = 63
	ownsDirectory = "Velero stops using a location that has a directory which it does not know"
)

// variables names the keys that a policy's Secret needs for each backend.
var variables = map[string]string{
	"s3":    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
	"gs":    "GOOGLE_APPLICATION_CREDENTIALS, which holds the content of the key file",
	"azure": "AZURE_ACCOUNT_NAME and AZURE_ACCOUNT_KEY",
}

// setStore gives a policy a directory of its own, outside all of Velero's locations.
func (c *converter) setStore(policy *v1alpha1.BackupPolicy, schedule conversion.Object) {
	field := schedule.Get("spec").Get("template").Get("storageLocation")
	from, name := c.locationOf(schedule, field)
	var store address
	var ok bool
	switch {
	case c.url != "":
		store, ok = c.chosenStore(policy.Name, field)
	case from == nil:
		field.Failf("the BackupStorageLocation %s is not among the objects; import it too, or choose a store with --url", name)
	default:
		store, ok = c.storeBeside(from, policy.Name)
	}
	if !ok {
		return
	}
	secret := "policy-" + policy.Name
	policy.Spec.Store = v1alpha1.PolicyStore{URL: store.String(), SecretRef: v1alpha1.LocalReference{Name: secret}}
	field.Notef("create the Secret %s in Belay's own namespace (%s), with a new password and with %s; keep the password outside the cluster too",
		secret, home, variables[store.backend])
	if restic.Relative(store.String()) {
		field.Notef("the host in %s has no domain, and Belay resolves it in its own namespace; for a Service, change it to NAME.NAMESPACE.svc", store)
	}
	if from == nil {
		return
	}
	// The region and the other settings do not hold for another server.
	if from.root.backend == store.backend && (store.backend != "s3" || from.endpoint() == store.endpoint) {
		policy.Spec.Store.Options = from.settings()
	}
	if from.Get("spec").Get("accessMode").Peek() == "ReadOnly" {
		policy.Spec.Suspend = true
		field.Notef("the location %s is ReadOnly, so Velero made no backups and the BackupPolicy %s is suspended; "+
			"before you resume it, see that no other cluster writes to its store", name, policy.Name)
	}
}

// chosenStore returns the policy's directory below the user's URL.
func (c *converter) chosenStore(policy string, field conversion.Field) (_ address, ok bool) {
	base, err := parseAddress(c.url)
	if err != nil {
		field.Failf("--url is not valid; %v", err)
		return address{}, false
	}
	store := base.below(policy)
	if owner := c.ownerOf(store); owner != nil {
		field.Failf("%s may overlap with the location %s, and %s; give --url another bucket or prefix", store, owner.Name, ownsDirectory)
		return address{}, false
	}
	field.Notef("--url takes the location's place, so the BackupPolicy %s has the store %s", policy, store)
	return store, true
}

// storeBeside returns the policy's directory beside Velero's prefix or, if Velero has all of the bucket, in a bucket beside that.
// It keeps the prefix in the name, so that clusters which share a bucket stay apart.
func (c *converter) storeBeside(from *location, policy string) (_ address, ok bool) {
	root, ok := from.address()
	if !ok {
		return address{}, false
	}
	storage := from.Get("spec").Get("objectStorage")
	inBucket, inNewBucket := root, root
	inBucket.prefix += suffix
	inNewBucket.bucket += suffix
	switch {
	case c.ownerOf(inBucket.below(policy)) == nil:
		storage.Get("prefix").Notef("%s, so each policy has its store below %s; see that the keys may write there, or choose another with --url",
			ownsDirectory, inBucket)
		return inBucket.below(policy), true
	case c.ownerOf(inNewBucket.below(policy)) == nil && len(inNewBucket.bucket) <= longestBucket:
		storage.Get("bucket").Notef("%s, so each policy has its store in another bucket, below %s; "+
			"create that bucket yourself first, so that you know it is yours, or choose another with --url", ownsDirectory, inNewBucket)
		return inNewBucket.below(policy), true
	}
	storage.Get("bucket").Failf("%s, and there is no free name beside this one; choose a store with --url", ownsDirectory)
	return address{}, false
}

// ownerOf returns a location that an address overlaps with, or nil.
func (c *converter) ownerOf(store address) *location {
	if i := slices.IndexFunc(c.locations, func(l *location) bool { return l.root.overlaps(store) }); i >= 0 {
		return c.locations[i]
	}
	return nil
}
