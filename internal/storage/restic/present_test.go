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

func TestOnlyWhatTheSnapshotsNeedCountsAgainstThem(t *testing.T) {
	id := strings.Repeat("a", 64)
	lost := "pack " + id + ": does not exist"
	retried := []string{"Load(<index/0a>, 0, 0) returned error, retrying after 1s: connection reset", "Load(<index/0a>, 0, 0) operation successful after 1 retries", lost}
	if found, err := sortFindings("/repo", retried); err != nil || len(found.Needed) > 0 || found.Sound() {
		t.Errorf("a request that passed at last, and a pack that is not needed: %+v, %v", found, err)
	}
	found, err := sortFindings("/repo", []string{lost, "download error: open /repo/data/aa/" + id + ": no such file or directory"})
	if err != nil || len(found.Needed) != 1 || found.Describe() != lost {
		t.Errorf("a pack that is needed: %+v, %v, %q", found, err, found.Describe())
	}
}
