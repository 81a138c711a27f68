// Package redact hides secret values in logs and errors.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "***"

// shortest is the least length of a secret to redact. Redacting values such as "1" or "on" would make a log unreadable.
const shortest = 4

// Redactor replaces secrets and their usual encodings. The zero value hides nothing.
type Redactor struct {
	forms [][]byte
}

// New prepares to hide the secrets.
func New(secrets []string) Redactor {
	var forms []string
	for _, secret := range secrets {
		if trimmed := strings.TrimSpace(secret); len(trimmed) >= shortest {
			forms = slices.Concat(forms, encodings(secret), encodings(trimmed))
		}
	}
	// Longest first, so that a secret inside another leaves no remainder.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var redactor Redactor
	for _, form := range slices.Compact(forms) {
		if len(form) >= shortest {
			redactor.forms = append(redactor.forms, []byte(form))
		}
	}
	return redactor
}

func encodings(secret string) []string {
	forms := []string{
		url.QueryEscape(secret), url.PathEscape(secret),
		strings.ReplaceAll(secret, "'", `'\''`),               // as a shell's trace quotes it
		strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]"), // as a template prints a Secret's bytes
		jsonForm(secret, true), jsonForm(secret, false),
		base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	// Inside a longer base64 text, a value takes one of three forms, by its offset.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
	}
	// Logs are redacted a line at a time.
	for line := range strings.FieldsFuncSeq(secret, func(r rune) bool { return r == '\n' || r == '\r' }) {
		forms = append(forms, strings.TrimSpace(line))
	}
	return slices.DeleteFunc(forms, func(form string) bool { return strings.ContainsAny(form, "\r\n") })
}

func jsonForm(secret string, escapeHTML bool) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(escapeHTML)
	_ = encoder.Encode(secret) // a string always encodes
	return string(out.Bytes()[1 : out.Len()-2])
}

// Bytes returns text with the secrets hidden. It leaves text itself as it is.
func (m Redactor) Bytes(text []byte) []byte {
	for _, form := range m.forms {
		if bytes.Contains(text, form) {
			text = bytes.ReplaceAll(text, form, []byte(Hidden))
		}
	}
	return text
}

// String returns text with the secrets hidden.
func (m Redactor) String(text string) string { return string(m.Bytes([]byte(text))) }

// Cut redacts a text that was cut short, and drops an end that may be the start of a secret.
func (m Redactor) Cut(text []byte) []byte {
	text = m.Bytes(text)
	end := len(text)
	for _, form := range m.forms {
		for start := max(len(text)-len(form), 0); start < end; start++ {
			if bytes.HasPrefix(form, text[start:]) {
				end = start
			}
		}
	}
	return text[:end]
}
