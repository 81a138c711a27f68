package restic

import (
	"slices"
	"strings"
	"testing"
)

func TestSharesCoverTheLostPacks(t *testing.T) {
	lost := func(firstBytes ...string) (findings []string) {
		for _, first := range firstBytes {
			findings = append(findings, "pack "+first+strings.Repeat("0", 62)+": does not exist")
		}
		return findings
	}
	for name, c := range map[string]struct {
		findings []string
		bytes    int64
		want     []Share
	}{
		"nothing is lost":                 {nil, 0, nil},
		"a large backup is read by group": {lost("ff", "00", "ff"), 1 << 40, []Share{{1, 256}, {256, 256}}},
		"a small one is read at once":     {lost("ff", "00"), 1 << 20, []Share{Everything}},
	} {
		if got := sharesWith(c.findings, c.bytes); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
