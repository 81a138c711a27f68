package mongodb

import (
	"fmt"
	"strings"
	"testing"
)

func TestWindow(t *testing.T) {
	write := func(op, name string, id any) entry {
		key := raw(fmt.Sprintf(`{"_id": %v}`, id))
		if op == opUpdate {
			return entry{Op: op, Namespace: name, Object: raw(`{"diff": {}}`), Target: key}
		}
		return entry{Op: op, Namespace: name, Object: key}
	}
	command := func(db, text string) entry { return entry{Op: opCommand, Namespace: db + ".$cmd", Object: raw(text)} }
	for _, c := range []struct {
		why             string
		entries         []entry
		replay, changes string
	}{
		{"an update of a document that the dump may lack is left out",
			[]entry{write("u", "shop.a", 1), write("u", "shop.a", 2), write("u", "shop.b", 1), write("d", "shop.a", 1)}, "u shop.a 2, u shop.b 1, d shop.a 1", ""},
		{"a document that has come back is replayed from its last delete",
			[]entry{write("d", "shop.a", 1), write("i", "shop.a", 1), write("d", "shop.a", 1), write("i", "shop.a", 1), write("u", "shop.a", 1)}, "d shop.a 1, i shop.a 1, u shop.a 1", ""},
		{"a transaction gives only its writes to this archive",
			[]entry{command("admin", `{"applyOps": [{"op": "i", "ns": "shop.a", "o": {"_id": 1}}, {"op": "i", "ns": "shop2.a", "o": {"_id": 2}}, {"op": "i", "ns": "shop.excluded", "o": {"_id": 3}}]}`)}, "i shop.a 1", ""},
		{"no write to a bucket is replayed", []entry{write("u", "shop.system.buckets.ts", `{"$oid": "6955b9002ab0a2fb6d42ff36"}`)}, "", ""},
		{"another database's commands do no harm", []entry{command("blog", `{"drop": "a"}`), command("blog", `{"renameCollection": "blog.a", "to": "blog.b"}`)}, "", ""},
		{"nor does an excluded collection", []entry{command("shop", `{"create": "excluded"}`)}, "", ""},
		{"nor one that comes and goes", []entry{command("shop", `{"create": "t"}`), write("i", "shop.t", 1), command("shop", `{"createIndexes": "t"}`), command("shop", `{"drop": "t"}`)}, "", ""},
		{"a new collection is not in the archive", []entry{command("admin", `{"applyOps": [{"op": "c", "ns": "shop.$cmd", "o": {"create": "t"}}]}`)}, "", `"t" was created`},
		{"nor is a new view", []entry{write("i", "shop.system.views", `"shop.v"`)}, "", `"v" was created`},
		{"the writes to a collection that was replaced may not fit its dump",
			[]entry{write("u", "shop.a", 1), command("blog", `{"renameCollection": "blog.t", "to": "shop.a"}`)}, "", `the definition or the indexes of "a" changed`},
		{"a time series goes by its own name", []entry{command("shop", `{"collMod": "system.buckets.ts"}`)}, "", `the definition or the indexes of "ts" changed`},
		{"an unknown kind of entry is not passed over", []entry{write("x", "shop.b", 1)}, "", `the definition or the indexes of "b" changed`},
	} {
		w := newWindow("shop", []member{{Name: "a"}, {Name: "b"}, {Name: "ts"}}, func(name string) bool { return name != "excluded" && !internal(name) })
		var replayed []string
		for _, pass := range []func(entry) error{w.study, w.replayer(func(e entry) error {
			replayed = append(replayed, fmt.Sprint(e.Op, " ", e.Namespace, " ", text(e.id())))
			return nil
		})} {
			for _, e := range c.entries {
				must(t, e.flatten(pass))
			}
		}
		equal(t, c.why, []string{strings.Join(replayed, ", "), strings.Join(w.changes(), ", ")}, []string{c.replay, c.changes})
	}
}
