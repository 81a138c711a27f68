package workload

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/testkit"
)

func TestOnlyAClaimThatIsMadeForItsPodIsEphemeral(t *testing.T) {
	got := map[string]bool{}
	for _, name := range []string{"web-0-cache", "data-web-0", "uploads"} {
		got[name] = IsEphemeral(&metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{Kind: "Pod", Name: "web-0", Controller: new(true)}}})
	}
	testkit.Equal(t, got, map[string]bool{"web-0-cache": true, "data-web-0": false, "uploads": false})
}
