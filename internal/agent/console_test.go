package agent

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/redact"
)

type closable struct{ bytes.Buffer }

func (*closable) Close() error { return nil }

func printed(text string, chunk int) string {
	var log closable
	c := newConsole(&log, redact.New([]string{"hunter22"}))
	for part := range slices.Chunk([]byte(text), chunk) {
		_, _ = c.Write(part)
	}
	c.Close()
	return log.String()
}

func TestSecretIsMaskedAcrossWrites(t *testing.T) {
	for chunk := 1; chunk < 30; chunk++ {
		if got := printed("a hunter22 b\rc hunter22", chunk); got != "a *** b\rc ***\n" {
			t.Fatalf("in chunks of %d: %q", chunk, got)
		}
	}
}

func TestLongLineIsCutWithoutLeaking(t *testing.T) {
	got := printed(strings.Repeat("x", longestLine-4)+"hunter22"+strings.Repeat("y", 1<<20)+"\nnext\n", 1)
	if want := strings.Repeat("x", longestLine-4) + cutNotice + "next\n"; got != want {
		t.Errorf("got %d bytes, ending in %q", len(got), got[len(got)-40:])
	}
}
