package redact

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func TestEveryFormIsHidden(t *testing.T) {
	const secret = `it's <a> "canary"/1`
	masker := New([]string{secret + "\n", "on", "-----BEGIN\nfirstline\nsecondline\n"})
	for text, want := range map[string]string{
		"pw=" + secret + ";":                     "pw=***;",
		`+ p='it'\''s <a> "canary"/1'`:           "+ p='***'",
		`{"p":"it's <a> \"canary\"/1"}`:          `{"p":"***"}`,
		`"it's \u003ca\u003e \"canary\"/1"`:      `"***"`,
		"?p=it%27s+%3Ca%3E+%22canary%22%2F1&x=1": "?p=***&x=1",
		"key: secondline":                        "key: ***",
		fmt.Sprintf("%d", []byte(secret)):        "[***]",
		"carry on":                               "carry on",
	} {
		if got := masker.String(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	for _, user := range []string{"", "a", "ab", "abc:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + secret + "tail"))
		if got := masker.String(encoded); len(got) > len(encoded)-len(secret) || !strings.Contains(got, Hidden) {
			t.Errorf("%q became %q", encoded, got)
		}
	}
}

func TestCutDropsTheStartOfASecret(t *testing.T) {
	if got := string(New([]string{"hunter22"}).Cut([]byte("hunter22, then hunter2"))); got != "***, then " {
		t.Errorf("got %q", got)
	}
}
