package actionset

import (
	"encoding/json"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/retention"
)

// losses returns the action's reports of sources that have lost data, and whether any step checked for those.
// Each step that forgets backups checks all sources, so the last report counts.
func (a action) losses() (reports []retention.Report, checked bool) {
	for _, each := range a.Steps() {
		does := (step{Step: each}).function().Maintains
		if each.State == v1alpha1.StateComplete && (does == protocol.ForgetExpired || does == protocol.Prune) {
			reports, checked = nil, true
			_ = json.Unmarshal([]byte(each.Output[protocol.OutputLosses]), &reports) // there is no output if nothing is lost
		}
	}
	return reports, checked
}
