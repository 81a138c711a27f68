package protocol

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func scan(text string, chunk int) (map[string]string, error) {
	var scanner OutputScanner
	for part := range slices.Chunk([]byte(text), chunk) {
		_, _ = scanner.Write(part)
	}
	return scanner.Outputs()
}

func line(key, value string) string {
	text, _ := OutputLine(key, value)
	return string(text)
}

func TestOutputsSurviveAnySplit(t *testing.T) {
	const awkward = "two\nlines \"" + OutputMarker + " ü"
	text := "###Phase" + line("a", "old") + "#" + line("a", "new") + OutputMarker + " \r\n" + line("b", awkward) +
		"+ echo '" + OutputMarker + ` {"key":"c","value":"traced"}'` + "\n" + strings.TrimSpace(line("d", ""))
	for chunk := 1; chunk <= len(text); chunk++ {
		got, err := scan(text, chunk)
		if diff := cmp.Diff(map[string]string{"a": "new", "b": awkward, "c": "traced", "d": ""}, got); diff != "" || err != nil {
			t.Fatalf("in chunks of %d: %v\n%s", chunk, err, diff)
		}
	}
}

func TestBadOutputsFailThePhase(t *testing.T) {
	var many strings.Builder
	for i := range mostOutputs + 1 {
		many.WriteString(line(fmt.Sprint("k", i), ""))
	}
	for name, text := range map[string]string{
		"not JSON":    OutputMarker + " rows=4\n" + line("a", "b"),
		"no key":      OutputMarker + " {}\n",
		"too large":   line("a", strings.Repeat("x", mostOutputBytes)),
		"without end": OutputMarker + strings.Repeat("x", 10<<20),
		"too many":    many.String(),
	} {
		if got, err := scan(text, 64<<10); err == nil {
			t.Errorf("%s gave %d outputs", name, len(got))
		}
	}
	if _, err := scan(strings.Repeat(line("a", strings.Repeat("x", 100<<10)), 10), 64<<10); err != nil {
		t.Error("a value that was replaced still counted:", err)
	}
	if _, err := OutputLine("no good", ""); err == nil {
		t.Error("a key with a space was accepted")
	}
}

func FuzzOutputs(f *testing.F) {
	f.Add("x"+line("a", "b")+"###", 3)
	f.Fuzz(func(t *testing.T, text string, chunk int) {
		whole, wholeErr := scan(text, len(text)+1)
		split, splitErr := scan(text, 1+chunk&63)
		if !cmp.Equal(whole, split) || (wholeErr == nil) != (splitErr == nil) {
			t.Errorf("whole: %v, %v; split: %v, %v", whole, wholeErr, split, splitErr)
		}
	})
}

func TestLogKeepsBothEnds(t *testing.T) {
	dir := Dir(t.TempDir())
	log := dir.NewLog()
	defer log.Close()
	fmt.Fprintln(log, "the start")
	var followed bytes.Buffer
	offset, _ := dir.CopyLog(&followed, 0)
	for range 200 {
		_, _ = log.Write(bytes.Repeat([]byte("middle\n"), 10_000))
	}
	fmt.Fprint(log, "\x1b[2Jthe end\r\n\n")
	if _, err := dir.CopyLog(&followed, offset); err != nil {
		t.Fatal(err)
	}
	text := followed.String()
	if strings.Count(text, "the start") != 1 || len(regexp.MustCompile(`\[\d+ bytes`).FindAllString(text, -1)) != 1 || !strings.Contains(text, "the end") || len(text) > 7<<20 {
		t.Errorf("the log has %d bytes: %.40q … %q", len(text), text, text[len(text)-40:])
	}
	if lines := dir.LastLines(); len(lines) != tailLines || lines[tailLines-1] != " [2Jthe end" {
		t.Errorf("the last lines are %q", lines)
	}
}
