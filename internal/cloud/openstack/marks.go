package openstack

import "strconv"

// These are the keys of a server's metadata. Nova allows no slash in a key.
const (
	installationKey = "belay:installation"
	objectKey       = "belay:object"
	nameKey         = "belay:name"
	attemptKey      = "belay:attempt"
)

// Owner identifies a Server object by the id of its installation and its own UID.
type Owner struct{ Installation, Object string }

// Marks are the metadata on a server that say who created it.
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

// Description returns the text that marks a floating IP as the owner's. The description is the only field that can be set when the
// address is allocated.
func (o Owner) Description() string {
	return installationKey + "=" + o.Installation + " " + objectKey + "=" + o.Object
}

// Owns reports whether the address was allocated for the owner.
func (o Owner) Owns(address Address) bool { return address.Description == o.Description() }
