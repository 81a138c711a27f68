package inside

import "testing"

// HoldAtMost limits the memory for objects in a comparison, until the test ends.
func HoldAtMost(t *testing.T, bytes int) {
	before := heldBytes
	heldBytes = bytes
	t.Cleanup(func() { heldBytes = before })
}
