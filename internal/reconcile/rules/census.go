package rules

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
)

// CensusVariable names a folder in which each rule leaves an empty file once its list has been
// consulted, and another once it has fired. Tests are many processes, and hack/idle-rules sums them up.
const CensusVariable = "BELAY_RULE_CENSUS"

var (
	censusFolder = os.Getenv(CensusVariable)
	counted      sync.Map
)

const (
	consulted = "consulted"
	fired     = "fired"
)

func count[F any](rule, event string) {
	if censusFolder == "" || rule == "" {
		return
	}
	name := strings.TrimPrefix(reflect.TypeFor[F]().String(), "*") + "." + rule + "." + event
	if _, known := counted.LoadOrStore(name, true); !known {
		_ = os.WriteFile(filepath.Join(censusFolder, name), nil, 0o644) // a file that is missing reports the rule
	}
}
