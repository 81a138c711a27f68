package safeyaml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/testkit"
)

// chain is anchors of which each has the one before in its place twice.
func chain(length int, first, format string) string {
	text := "a0: &a0 " + first + "\n"
	for i := range length {
		text += fmt.Sprintf("a%d: &a%[1]d %s\n", i+1, strings.ReplaceAll(format, "*", fmt.Sprint("*a", i)))
	}
	return text
}

func TestLimits(t *testing.T) {
	bomb := testkit.AliasBomb()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(bomb)
	testkit.Must(t, err)
	for why, text := range map[string]string{
		"a long text, repeated":           bomb,
		"the same in UTF-16":              wide,
		"a long key, repeated":            "[&a " + strings.Repeat("x", 100_000) + ", " + strings.Repeat("{*a : 1}, ", 1000) + "]",
		"lists that double":               chain(40, "[]", "[*, *]"),
		"merges that double":              chain(40, "{k: v}", "{<<: [*, *]}"),
		"one large merge, repeated":       "{a: &a {" + testkit.Keys(2000, "v") + "}, " + testkit.Keys(2000, "{<<: *a}") + "}",
		"an anchor inside itself":         "&a [*a]",
		"a merge of what holds it":        "&a {b: {<<: *a}}",
		"deep YAML":                       strings.Repeat("- ", 200) + "x",
		"deep JSON":                       strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200),
		"depth through aliases":           chain(200, "x", "[*]"),
		"dense YAML":                      "[" + strings.Repeat("a,", 600_000) + "]",
		"dense JSON":                      "[" + strings.Repeat("0,", 1_000_000) + "0]",
		"a prefix that each tag takes on": "%TAG !e! " + strings.Repeat("x", 1000) + "\n--- [!e!a b]",
	} {
		if err := new(safeyaml.Budget).Check([]byte(text)); !errors.Is(err, safeyaml.ErrLimit) {
			t.Errorf("%s: %v", why, err)
		}
	}
}

func TestStreamIsMeasuredWhereverTheDecoderWouldGo(t *testing.T) {
	bomb, part := testkit.AliasBomb(), "{a: &a "+strings.Repeat("x", 100_000)+", "+testkit.Keys(100, "*a")+"}\n"
	for why, text := range map[string]string{
		"a later document":             "a: b\n---\n" + bomb,
		"YAML straight after JSON":     `{"a": "b"}` + "\n" + bomb,
		"after what a parser skips":    "{a: b} ]\n---\n" + bomb,
		"documents that are too many":  part + "---\n" + part,
		"JSON objects that are nested": `{}` + strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200),
	} {
		if err := new(safeyaml.Budget).CheckStream([]byte(text)); !errors.Is(err, safeyaml.ErrLimit) {
			t.Errorf("%s: %v", why, err)
		}
	}
}

func TestOrdinaryTextPasses(t *testing.T) {
	for _, text := range []string{
		"", "# nothing\n---\n---\n", `{"a": "&*"} {"b": "\"[[["}`, "a: 100%TAG",
		"{a: &a " + strings.Repeat("x", 10_000) + ", " + testkit.Keys(500, "*a") + "}",
		"{" + testkit.Keys(100_000, "v") + "}",
	} {
		testkit.Must(t, new(safeyaml.Budget).CheckStream([]byte(text)))
	}
}

func TestPairsFollowMerges(t *testing.T) {
	root, err := new(safeyaml.Budget).Parse([]byte("{a: &a {x: a, y: a}, b: &b {<<: *a, y: b, z: b}, c: {<<: [*b, {w: last, x: last}], z: own}}"))
	testkit.Must(t, err)
	var got []string
	for _, pair := range safeyaml.Pairs(safeyaml.Field(root, "c")) {
		got = append(got, pair.Key.Value+"="+pair.Value.Value)
	}
	testkit.Equal(t, got, []string{"z=own", "y=b", "x=a", "w=last"})
}
