package openstack

import "strconv"

// The keys of a server's metadata. Nova allows no slash in one.
const (
	installationKey = "belay:installation"
	objectKey       = "belay:object"
	nameKey         = "belay:name"
	attemptKey      = "belay:attempt"
)

// Owner is an object of an installation, by their ids.
type Owner struct{ Installation, Object string }

// Marks are what a server says of who made it.
type Marks struct {
	Owner
	// Name is the object's NAMESPACE/NAME, and Attempt numbers its requests for a server.
	Name    string
	Attempt int32
}

func installationTag(id string) string { return "belay-installation-" + id }

func (m Marks) tags() []string {
	return []string{installationTag(m.Installation), "belay-object-" + m.Object}
}

func (m Marks) metadata() map[string]string {
	return map[string]string{installationKey: m.Installation, objectKey: m.Object, nameKey: m.Name, attemptKey: strconv.Itoa(int(m.Attempt))}
}

func marksOf(metadata map[string]string) Marks {
	attempt, _ := strconv.ParseInt(metadata[attemptKey], 10, 32)
	return Marks{Owner{metadata[installationKey], metadata[objectKey]}, metadata[nameKey], int32(attempt)}
}

// Description marks a floating IP, being the one field that can be set as it is allocated.
func (o Owner) Description() string {
	return installationKey + "=" + o.Installation + " " + objectKey + "=" + o.Object
}

// Owns reports whether an address was allocated for it.
func (o Owner) Owns(address Address) bool { return address.Description == o.Description() }
