package fuzz_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/kube/safeyaml"
)

// FuzzYAMLBudget looks for a text that the measuring parser reads otherwise than the decoding one.
func FuzzYAMLBudget(f *testing.F) {
	f.Add([]byte("a: &a [x, x]\nb: &b {<<: {k: *a}, l: *a}\nc: [*b, *b]"))
	f.Add([]byte("{a: &a b} ]\n--- *a"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if new(safeyaml.Budget).Check(text) != nil {
			return
		}
		var value any
		if yaml.Unmarshal(text, &value) == nil && len(text) < 10_000 {
			if err := new(safeyaml.Budget).AddValue(value); err != nil {
				t.Fatalf("it passed the check, but %v", err)
			}
		}
	})
}
