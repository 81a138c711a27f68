package protocol

import (
	"cmp"
	"fmt"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// CheckConsent refuses a restore that would replace something without the operator's consent.
// occupied names what holds data. lost names what the restore would remove and cannot bring back.
func (j *Job) CheckConsent(occupied, lost []string) error {
	if len(occupied)+len(lost) == 0 || j.Destination.Overwrite {
		return nil
	}
	var stakes []string
	if len(occupied) > 0 {
		stakes = append(stakes, fmt.Sprintf("holds data that the restore would replace (%s)", errs.Some(occupied, ", ")))
	}
	if len(lost) > 0 {
		stakes = append(stakes, fmt.Sprintf("has what the restore cannot keep (%s)", errs.Some(lost, ", ")))
	}
	return errs.New(errs.NotEmpty, "%s %s, so that was left as it is; allow it with --overwrite, or with restore.overwrite in the action",
		cmp.Or(j.Run.Server, "the destination"), strings.Join(stakes, " and "))
}
