package programs

import (
	"maps"
	"testing"
)

func TestEnvironment(t *testing.T) {
	environ := []string{"PATH=/old", "PATH=/a=b", "TZ=", "SECRET=x", "LC_ALL=C"}
	if got, want := ParseEnv(environ), (map[string]string{"PATH": "/a=b", "TZ": "", "SECRET": "x", "LC_ALL": "C"}); !maps.Equal(got, want) {
		t.Errorf("ParseEnv gives %v, want %v", got, want)
	}
	if got, want := PlainEnv(environ), (map[string]string{"PATH": "/a=b", "LC_ALL": "C"}); !maps.Equal(got, want) {
		t.Errorf("PlainEnv gives %v, want %v", got, want)
	}
}
