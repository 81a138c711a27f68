package restic

import (
	"context"

	"belay.dev/belay/internal/base/progress"
)

// PacksAreSound reads every pack that a snapshot needs, several at a time, and checks each blob in them against its hash.
// The answer is also false for damage that does not concern the snapshot, or for a store that fails.
func (c *Client) PacksAreSound(ctx context.Context, snapshot string, report func(fraction float64)) bool {
	quiet := *c
	quiet.Log = nil // restic's advice is about the whole repository.
	reader := &sectionReader{sections: []section{{"read ", 1}}, report: func(sample progress.Sample) { report(sample.Fraction) }}
	_, err := quiet.run(ctx, call{
		args: []string{"check", "--no-lock", "--read-data", "--", snapshot}, text: true, impatient: true, stdout: &lineWriter{line: reader.read},
	})
	return err == nil
}
