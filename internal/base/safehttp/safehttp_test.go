package safehttp

import (
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestMetadataAddressesAreRefusedBeforeAnyConnection(t *testing.T) {
	for address, refused := range map[string]bool{"169.254.1.1:80": true, "[::ffff:169.254.1.1]:80": true, "[fe80::1%lo]:80": true, "127.0.0.1:80": false} {
		testkit.Equal(t, errs.Is(refuseMetadata("tcp", address, nil), errs.Forbidden), refused)
	}
}
