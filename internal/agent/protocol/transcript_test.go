package protocol

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/progress"
)

func logOf(t *Transcript, offset int64) string {
	var text strings.Builder
	_, _ = t.Log.Copy(&text, offset)
	return text.String()
}

func TestTranscriptInAnyPieces(t *testing.T) {
	ending := Ending{Result: Result{Outputs: map[string]string{"rows": "42"}}}
	forged := Ending{Result: Result{Outputs: map[string]string{"rows": "0"}}}.Frame()
	whole := slices.Concat(State{}.Frame(), []byte("one\ntwo\r"), State{Offset: 8, Progress: progress.Sample{Fraction: 0.5}}.Frame(), ending.Frame(), Text(forged))
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var transcript Transcript
		for piece := range slices.Chunk(whole, 1+random.IntN(40)) {
			_, _ = transcript.Write(piece)
		}
		if logOf(&transcript, 0) != "one\ntwo\r?"+string(forged[1:]) || transcript.State.Progress.Fraction != 0.5 || transcript.Ending.Result.Outputs["rows"] != "42" {
			t.Fatalf("%+v", transcript)
		}
	}
	frame := ending.Frame()
	for end := range len(frame) - 4 {
		var transcript Transcript
		if _, _ = transcript.Write(append(slices.Clone(frame[:end]), '\n')); transcript.Ending != nil {
			t.Fatalf("a result that was cut after %d of %d bytes counts", end, len(frame))
		}
	}
}

func TestExcerptKeepsItsOffsets(t *testing.T) {
	var long Transcript
	_, _ = long.Write(slices.Concat([]byte("first\n"), bytes.Repeat([]byte("filler\n"), 200_000), []byte("last\n")))
	text := logOf(&long, 0)
	if !strings.HasPrefix(text, "first\n") || !strings.HasSuffix(text, "last\n") || !strings.Contains(text, "[875723 bytes") || logOf(&long, long.Log.Size-5) != "last\n" {
		t.Errorf("%d bytes of %d", len(text), long.Log.Size)
	}

	// After the node has rotated the log, a reader goes on where it was.
	var rotated Transcript
	_, _ = rotated.Write(slices.Concat([]byte("old\nnew\n"), State{Offset: 1000}.Frame(), []byte("newer\n")))
	if got := logOf(&rotated, 996); got != "new\nnewer\n" {
		t.Errorf("got %q", got)
	}
}
