package actionset

import (
	"encoding/json"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/retention"
)

// losses is what the action has seen of sources that have lost data. Every step that forgets looks at all of them.
func (a action) losses() (reports []retention.Report, looked bool) {
	for _, each := range a.Steps() {
		does := (step{Step: each}).function().Maintains
		if each.State == v1alpha1.StateComplete && (does == protocol.ForgetExpired || does == protocol.Prune) {
			reports, looked = nil, true
			_ = json.Unmarshal([]byte(each.Output[protocol.OutputLosses]), &reports) // there is no output if nothing is lost
		}
	}
	return reports, looked
}
