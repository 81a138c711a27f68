package modules

import (
	"encoding/json"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/release"
)

func TestRollbackTarget(t *testing.T) {
	one := release.PastRevision{Revision: 1, Status: "superseded"}
	two := release.PastRevision{Revision: 2, Status: "superseded"}
	three := release.PastRevision{Revision: 3, Status: "deployed"}
	failed := release.PastRevision{Revision: 3, Status: "failed"}
	backToTwo := release.PastRevision{Revision: 4, Status: "deployed", RollbackTo: 2}
	type history = []release.PastRevision
	for _, test := range []struct {
		name, status string
		past         history
		given, want  int32
		wantErr      string
	}{
		{name: "not installed", status: `{}`, wantErr: "has not been installed"},
		{name: "a named revision", status: `{"revision":3,"operation":{}}`, past: history{one, two, three}, given: 1, want: 1},
		{name: "an unknown revision", status: `{"revision":3,"operation":{}}`, past: history{one, two, three}, given: 7, wantErr: "revision 7"},
		{name: "after a good upgrade", status: `{"revision":3,"operation":{}}`, past: history{one, two, three}, want: 2},
		{name: "after a failed upgrade", status: `{"revision":2,"operation":{}}`, past: history{one, two, failed}, want: 2},
		{name: "after a rollback", status: `{"revision":4,"operation":{}}`, past: history{one, two, three, backToTwo}, want: 1},
		{name: "--to-revision", status: `{"revision":3,"operation":{}}`, past: history{three}, wantErr: "no earlier revision"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var module v1alpha1.Module
			if err := json.Unmarshal([]byte(test.status), &module.Status); err != nil {
				t.Fatal(err)
			}
			got, err := rollbackTarget(&module, test.past, v1alpha1.RollbackRequest{Revision: test.given})
			if got != test.want || (err != nil) != (test.wantErr != "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %d, %v; want %d, %q", got, err, test.want, test.wantErr)
			}
		})
	}
}
