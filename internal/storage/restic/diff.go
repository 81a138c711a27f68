package restic

import (
	"context"
	"encoding/json"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// Difference is one line of `restic diff`.
type Difference struct {
	// Path counts from the directories that are compared. That of a directory ends in a slash.
	Path string `json:"path"`
	// Modifier is + or -, or has M for other content and T for another type. It is U if only something else differs, be it only a time.
	Modifier string `json:"modifier"`
}

// Subtree is a directory of a snapshot.
type Subtree struct{ Snapshot, Dir string }

func (s Subtree) String() string { return s.Snapshot + ":" + s.Dir }

// Diff visits what differs between two directories, and reads no file for that. An error of visit ends it.
func (c *Client) Diff(ctx context.Context, from, to Subtree, visit func(Difference) error) error {
	var skipped string
	request := call{args: []string{"diff", "--no-lock", "--metadata", "--", from.String(), to.String()}, stderr: func(line []byte) {
		// restic passes over a directory that it cannot read, and exits with 0.
		if cause, isError := strings.CutPrefix(string(line), "error: "); isError && skipped == "" {
			skipped = oneLine(cause)
		}
	}}
	err := c.visitLines(ctx, request, func(line []byte) error {
		var difference Difference
		if json.Unmarshal(line, &difference) == nil && difference.Modifier != "" {
			return visit(difference)
		}
		return nil
	})
	if err == nil && skipped != "" {
		return errs.New(errs.Damaged, "a directory in the repository %s cannot be read, so the comparison is not whole (%s); "+
			"run `belay check`, which names the repair", c.Repository.URL, skipped)
	}
	return err
}
