package blueprint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
)

// mapper passes each template of an argument through change.
type mapper struct {
	change func(string) (string, error)
	// keepTypes keeps numbers and booleans from becoming the text that was written, for the function to interpret.
	keepTypes bool
	verbatim  []string
}

func mapperOf(phase *v1alpha1.BlueprintPhase, arg string, change func(string) (string, error)) mapper {
	return mapper{change: change, keepTypes: arg == function.PodOverrideArg, verbatim: registry.Get(phase.Func).Verbatim}
}

func (m mapper) decode(raw []byte) (any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return m.walk(value)
}

func (m mapper) walk(value any) (any, error) {
	var err error
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return m.change(value)
	case []any:
		for i := range value {
			if value[i], err = m.walk(value[i]); err != nil {
				return nil, err
			}
		}
		return value, nil
	case map[string]any:
		return m.walkMap(value)
	default:
		if m.keepTypes {
			return value, nil
		}
		return fmt.Sprint(value), nil
	}
}

func (m mapper) walkMap(fields map[string]any) (changed map[string]any, err error) {
	changed = make(map[string]any, len(fields))
	for key, item := range fields {
		if key, err = m.change(key); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(m.verbatim, func(name string) bool { return strings.EqualFold(name, key) }) {
			changed[key] = item
		} else if changed[key], err = m.walk(item); err != nil {
			return nil, err
		}
	}
	return changed, nil
}
