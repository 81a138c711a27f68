package kando

import (
	"testing"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestAReporterTellsTheStartTheProgressAndTheEnd(t *testing.T) {
	r := &reporter{dir: protocol.Dir(t.TempDir())}
	stored := func() protocol.Transfer {
		transfers, err := r.dir.Transfers()
		testkit.Must(t, err)
		testkit.Equal(t, len(transfers), 1)
		return transfers[0]
	}
	failure := errs.New(errs.Damaged, "broken")
	err := r.report("kando test", func() error {
		testkit.Equal(t, stored(), protocol.Transfer{Command: "kando test"})
		r.count(5, 2)
		testkit.Eventually(t, "the progress is saved", func() bool { return stored().Bytes == 5 })
		r.Warn("careful")
		return failure
	})
	testkit.Because(t, err, errs.Damaged)
	testkit.Equal(t, stored(), protocol.Transfer{Command: "kando test", Bytes: 5, Stored: 2, Warnings: []string{"careful"}, Done: true, Error: failure})
}
