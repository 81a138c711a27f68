package mongodb

import (
	"context"
	"encoding/json"
)

// A capped collection whose limits were lowered holds too much until its next insert, and a load would push that out.
// So it is loaded without limits, on a server that can set them afterwards.
const (
	// wireResizesCapped is the protocol's version in MongoDB 6.0.
	wireResizesCapped = 17
	// noSizeLimit is the largest size that a server takes, a petabyte.
	noSizeLimit = `{"$numberLong":"1125899906842624"}`
)

func (st *stage) liftsLimits(it *item) bool {
	capped, _ := it.Options.Lookup("capped").BooleanOK()
	return capped && st.hello.Wire >= wireResizesCapped
}

// withoutLimits changes a member's metadata, which has been parsed before. The values that it keeps stay as they are written.
func withoutLimits(text string) string {
	var whole, options map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &whole)
	_ = json.Unmarshal(whole["options"], &options)
	options["size"] = json.RawMessage(noSizeLimit)
	delete(options, "max")
	whole["options"], _ = json.Marshal(options)
	changed, _ := json.Marshal(whole)
	return string(changed)
}

func (st *stage) setLimits(ctx context.Context) error {
	for _, it := range st.items {
		if !st.liftsLimits(it) {
			continue
		}
		command := doc("collMod", it.staged, "cappedSize", it.Options.Lookup("size"))
		if most := it.Options.Lookup("max"); !most.IsZero() {
			command = append(command, doc("cappedMax", most)...)
		}
		if err := st.change(ctx, st.db, command); err != nil {
			return err
		}
	}
	return nil
}
