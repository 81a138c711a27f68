package velero

import (
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/migrate/conversion"
)

// location is a BackupStorageLocation.
type location struct {
	conversion.Object
	// root is the directory that belongs to Velero. Its backend is empty if Belay has none for the provider.
	root address
	// used means that a policy takes its store from the location.
	used bool
}

// backends gives restic's backend for each provider.
var backends = map[string]string{"aws": "s3", "gcp": "gs", "azure": "azure"}

// readLocation reads only where a location is, and refuses nothing, since no Schedule may use it.
func readLocation(object conversion.Object) *location {
	spec := object.Get("spec")
	storage := spec.Get("objectStorage")
	root := address{
		backend: backends[strings.TrimPrefix(spec.Get("provider").Text(), Group+"/")],
		bucket:  strings.Trim(storage.Get("bucket").Text(), "/"), prefix: cleanPrefix(storage.Get("prefix").Text()),
	}
	// Velero also takes any other provider that has an s3Url for S3.
	if root.backend == "" && spec.Get("config").Get("s3Url").Peek() != "" {
		root.backend = "s3"
	}
	return &location{Object: object, root: root}
}

// locationOf returns the location that Velero uses for a Schedule, or nil if it is not among the objects. It also returns its name.
func (c *converter) locationOf(schedule conversion.Object, field conversion.Field) (*location, string) {
	candidates := slices.DeleteFunc(slices.Clone(c.locations), func(l *location) bool {
		return l.Namespace != schedule.Namespace && !l.WithoutNamespace && !schedule.WithoutNamespace
	})
	name := field.Text()
	if name == "" {
		if i := slices.IndexFunc(candidates, func(l *location) bool { return l.Get("spec").Get("default").Bool() }); i >= 0 {
			return candidates[i], candidates[i].Name
		}
		name = "default"
		if c.url == "" {
			field.Notef("it is not set and no location is marked as the default, so the one named default is used; " +
				"if Velero's server has --default-backup-storage-location, write that name here")
		}
	}
	if i := slices.IndexFunc(candidates, func(l *location) bool { return l.Name == name }); i >= 0 {
		return candidates[i], name
	}
	return nil, name
}

// endpoint returns that of an S3 location, or nothing if its s3Url is more or less than a scheme and a host.
func (l *location) endpoint() string {
	config := l.Get("spec").Get("config")
	switch given, region := config.Get("s3Url").Text(), config.Get("region").Text(); {
	case given != "":
		if endpoint, rest := splitEndpoint(given); rest == "" {
			return endpoint
		}
		return ""
	case region == "":
		return "https://s3.amazonaws.com"
	case strings.HasPrefix(region, "cn-"):
		return "https://s3." + region + ".amazonaws.com.cn"
	default:
		return "https://s3." + region + ".amazonaws.com"
	}
}

// address returns Velero's directory with its endpoint. It reports false, and why, if a policy cannot reach the same store.
func (l *location) address() (_ address, ok bool) {
	spec, root := l.Get("spec"), l.root
	if root.backend == "s3" {
		root.endpoint = l.endpoint()
	}
	switch {
	case root.backend == "":
		spec.Get("provider").Failf("a policy needs the provider aws, gcp or azure, or a config.s3Url; choose another store with --url")
	case root.bucket == "" || strings.ContainsAny(root.bucket, "/:"):
		spec.Get("objectStorage").Get("bucket").Failf("it must be the name of a bucket; put any directory into prefix")
	case root.backend == "s3" && root.endpoint == "":
		spec.Get("config").Get("s3Url").Failf("write it like https://HOST:PORT, with no keys and no path, or choose another store with --url")
	default:
		return root, true
	}
	return address{}, false
}

// settings converts all of a location but its address. It returns restic's options.
func (l *location) settings() map[string]string {
	l.used = true
	spec := l.Get("spec")
	config := spec.Get("config")
	l.Get("metadata").Dismiss() // it is about Velero's object, of which nothing is made
	spec.Get("default").Dismiss()
	spec.Get("accessMode").Dismiss()
	dropAll(spec, lostOfLocation)
	dropAll(config, lostOfConfig)
	spec.Get("objectStorage").Get("caCert").Dropf("decode it from base64, and put it into the policy's Secret as ca.crt")
	spec.Get("objectStorage").Get("caCertRef").Dropf("copy the certificate into the policy's Secret as ca.crt")
	if account := config.Get("storageAccount"); l.root.backend == "azure" && account.Text() != "" {
		account.Notef("a URL does not name the account; put AZURE_ACCOUNT_NAME=%s into the policy's Secret", account.Text())
	}
	if l.root.backend != "s3" {
		return nil
	}
	options := map[string]string{}
	if region := config.Get("region").Text(); region != "" {
		options["s3.region"] = region
	}
	if forced, _ := strconv.ParseBool(config.Get("s3ForcePathStyle").Text()); forced {
		options["s3.bucket-lookup"] = "path"
	} else if config.Get("s3Url").Text() != "" {
		config.Get("s3ForcePathStyle").Notef("Velero put the bucket into the host name, while Belay may put it into the path; check that the store takes both")
	}
	return options
}
