package inside

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Field says how one field of an object has changed. Its JSON is API.
type Field struct {
	Path   string  `json:"path"`
	Change Verdict `json:"change"`
	// From and To are the values as JSON, cut if they are long. A Secret's fields have neither.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

const (
	mostFields   = 100
	longestValue = 200
	// sharedStart is how much of what two long values begin with is shown.
	sharedStart = 40
)

type fields = map[string]any

// decode keeps numbers as they are written. The text is known to be a JSON object.
func decode(text json.RawMessage) (decoded fields) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // no value here can fail
	return bytes.TrimSpace(text.Bytes())
}

func child(parent fields, key string) fields {
	found, _ := parent[key].(fields)
	return found
}

// essenceOf returns an object without its uids, and without the records of who has written it. Equal essences are equal bytes.
func essenceOf(o object) json.RawMessage {
	all := decode(o.text)
	metadata := child(all, "metadata")
	owners, _ := metadata["ownerReferences"].([]any)
	for _, identified := range append(slices.Clone(owners), metadata, child(child(all, "spec"), "claimRef")) {
		reference, _ := identified.(fields)
		delete(reference, "uid")
		delete(reference, "resourceVersion")
	}
	delete(metadata, "managedFields")
	delete(child(metadata, "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
	if len(child(metadata, "annotations")) == 0 {
		delete(metadata, "annotations")
	}
	return encode(all)
}

// fieldComparison collects the fields in which two versions of an object differ.
type fieldComparison struct {
	*Change
	// secret hides every value, since an annotation may repeat a Secret's data.
	secret bool
}

func describeChange(o object, before, after json.RawMessage) *Change {
	c := fieldComparison{Change: &Change{Path: o.path(), Change: Changed}, secret: o.isOf("Secret")}
	c.compareMaps("", decode(before), decode(after))
	return c.Change
}

func (c fieldComparison) compare(at string, before, after any) {
	oldMap, wasMap := before.(fields)
	newMap, isMap := after.(fields)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case reflect.DeepEqual(before, after):
	case wasMap && isMap, before == nil && len(newMap) > 0 && c.secret, after == nil && len(oldMap) > 0 && c.secret:
		c.compareMaps(at, oldMap, newMap)
	case wasList && isList:
		c.compareLists(at, oldList, newList)
	default:
		c.note(at, before, after)
	}
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

func (c fieldComparison) compareMaps(at string, before, after fields) {
	for _, key := range keysOf(before, after) {
		below := fmt.Sprintf("%s[%q]", at, key)
		if plainKey.MatchString(key) {
			below = strings.TrimPrefix(at+"."+key, ".")
		}
		c.compare(below, before[key], after[key])
	}
}

func keysOf(before, after fields) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// compareLists pairs items by their names, as containers and variables have them, or else by their positions.
func (c fieldComparison) compareLists(at string, before, after []any) {
	oldItems, newItems := byName(before), byName(after)
	if oldItems != nil && newItems != nil && !c.secret && !reflect.DeepEqual(oldItems, newItems) {
		for _, name := range keysOf(oldItems, newItems) {
			c.compare(fmt.Sprintf("%s[name=%s]", at, name), oldItems[name], newItems[name])
		}
		return
	}
	length := max(len(before), len(after))
	before = append(before, make([]any, length-len(before))...)
	after = append(after, make([]any, length-len(after))...)
	for i := range length {
		c.compare(fmt.Sprintf("%s[%d]", at, i), before[i], after[i])
	}
}

// byName returns nil unless each item has a name of its own.
func byName(list []any) fields {
	named := fields{}
	for _, item := range list {
		asMap, _ := item.(fields)
		name, _ := asMap["name"].(string)
		if name == "" || named[name] != nil {
			return nil
		}
		named[name] = item
	}
	return named
}

func (c fieldComparison) note(at string, before, after any) {
	if len(c.Fields) == mostFields {
		c.MoreFields++
		return
	}
	field := Field{Path: at, Change: Changed, From: string(encode(before)), To: string(encode(after))}
	switch {
	case before == nil:
		field.Change, field.From = Added, ""
	case after == nil:
		field.Change, field.To = Removed, ""
	}
	if field.From, field.To = excerpts(field.From, field.To); c.secret {
		field.From, field.To = "", ""
	}
	c.Fields = append(c.Fields, field)
}

// excerpts cuts two long values to where they begin to differ.
func excerpts(from, to string) (string, string) {
	shared := 0
	for shared < min(len(from), len(to)) && from[shared] == to[shared] {
		shared++
	}
	cut := func(text string) string {
		if max(len(from), len(to)) > longestValue && shared > sharedStart {
			text = "…" + text[shared-sharedStart:]
		}
		if len(text) > longestValue {
			text = text[:longestValue] + "…"
		}
		return strings.ToValidUTF8(text, "")
	}
	return cut(from), cut(to)
}
