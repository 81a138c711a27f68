package rules

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
)

// CensusVariable is the environment variable that names a directory in which each rule leaves an empty file once its list has been
// consulted, and another once it has fired. The tests run in many processes, and hack/idle-rules sums up their files.
const CensusVariable = "BELAY_RULE_CENSUS"

var (
	censusDir = os.Getenv(CensusVariable)
	counted   sync.Map
)

const (
	consulted = "consulted"
	fired     = "fired"
)

func count[F any](rule, event string) {
	if censusDir == "" || rule == "" {
		return
	}
	name := strings.TrimPrefix(reflect.TypeFor[F]().String(), "*") + "." + rule + "." + event
	if _, known := counted.LoadOrStore(name, true); !known {
		_ = os.WriteFile(filepath.Join(censusDir, name), nil, 0o644) // if this fails, hack/idle-rules reports the rule as idle
	}
}
