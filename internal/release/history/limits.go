package history

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
)

// Helm's driver unpacks a revision whatever its size, and 1 MiB of gzip can hold 1 GiB.
const (
	largestRevision = 64 << 20
	largestHistory  = 256 << 20
)

// checkStored refuses revisions that would be too large in memory.
func checkStored(secrets []corev1.Secret) error {
	total := 0
	for i := range secrets {
		size, err := measure(&secrets[i])
		if err != nil {
			return errs.New(errs.Invalid, "the revision in the Secret %s cannot be read (%v); delete that Secret", secrets[i].Name, err)
		}
		total += size
		if total > largestHistory {
			return errs.New(errs.Invalid, "the release's revisions hold over %d MiB unpacked; delete the Secrets of the oldest", largestHistory>>20)
		}
	}
	return nil
}

// measure returns the unpacked size of a revision. A Secret that holds no revision is left to the driver, which skips it.
func measure(secret *corev1.Secret) (int, error) {
	text, _ := base64.StdEncoding.AppendDecode(nil, secret.Data["release"])
	if unpacked, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
		text, _ = io.ReadAll(io.LimitReader(unpacked, largestRevision+1))
	}
	if len(text) > largestRevision {
		return 0, fmt.Errorf("it holds over %d MiB unpacked", largestRevision>>20)
	}
	return len(text), new(safeyaml.Budget).CheckJSON(text)
}
