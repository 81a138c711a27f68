// Package version says which Belay this is.
package version

import "cmp"

// stamped and image are set by make.
var stamped, image string

// Image returns the container image that goes with this build.
func Image() string { return cmp.Or(image, "belay:devel") }

// String is the release, or the commit that it was built from.
func String() string { return cmp.Or(stamped, "devel") }
