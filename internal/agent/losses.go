package agent

import (
	"encoding/json"
	"fmt"
	"slices"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
)

// reportLosses writes an output that says which sources have lost data, going by the backups that are left.
func (a *agent) reportLosses(catalogue backup.Catalogue, forgotten []backup.Backup, result *protocol.Result) error {
	gone := map[string]bool{}
	for _, b := range forgotten {
		gone[b.ID] = true
	}
	catalogue.Backups = slices.DeleteFunc(slices.Clone(catalogue.Backups), func(b backup.Backup) bool { return gone[b.ID] || gone[b.Group] })
	reports := retention.FindLosses(catalogue).Reports(a.job.Run.Installation)
	if len(reports) == 0 {
		return nil
	}
	for i, report := range reports {
		fmt.Fprintln(a.log, report.Message)
		reports[i].Message = a.forStatus(report.Message)
	}
	data, err := json.Marshal(reports)
	result.Outputs[protocol.OutputLosses] = string(data)
	return err
}
