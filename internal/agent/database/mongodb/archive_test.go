package mongodb

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, why string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got)\n%s", why, diff)
	}
}

func raw(text string) bson.Raw {
	var parsed bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(text), false, &parsed); err != nil {
		panic(err)
	}
	return parsed
}

// sampleArchive has two collections, a time series and an oplog with a write to each.
func sampleArchive(t *testing.T) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := writeArchive(&out, doc("version", "0.1"), []member{{Database: "shop", Name: "a"}, {Database: "shop", Name: "b"}, {Database: "shop", Name: "ts", Kind: kindTimeSeries}, oplogMember})
	must(t, err)
	for _, name := range []string{"a", "b", "system.buckets.ts"} {
		c := w.collection(member{Database: "shop", Name: name})
		must(t, errors.Join(c.add(doc("_id", name)), c.close()))
	}
	oplog := w.collection(oplogMember)
	for _, name := range []string{"a", "b", "system.buckets.ts"} {
		must(t, oplog.add(entry{Op: opDelete, Namespace: "shop." + name, Object: raw(`{"_id": 1}`)}))
		must(t, oplog.add(entry{Op: opCommand, Namespace: "shop.$cmd", Object: raw(`{"collMod": "` + name + `"}`)}))
	}
	must(t, errors.Join(oplog.close(), w.flush()))
	return out.Bytes()
}

func contents(archive []byte) (lines []string, err error) {
	r, err := readArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	err = r.blocks(func(header blockHeader) error {
		return r.documents(func(document bson.Raw) error {
			if header.Database == "" {
				lines = append(lines, fmt.Sprint(document.Lookup("ns").StringValue(), " ", document.Lookup("o").Document().Index(0).Value()))
			} else {
				lines = append(lines, header.Collection+" "+document.Lookup("_id").StringValue())
			}
			return nil
		})
	})
	return lines, err
}

func TestArchiveThatBreaksOffAnywhereIsRefused(t *testing.T) {
	whole := sampleArchive(t)
	for size := range len(whole) {
		if _, err := contents(whole[:size]); !errors.Is(err, errBrokenArchive) {
			t.Fatalf("%d of %d bytes: got %v", size, len(whole), err)
		}
	}
	_, err := contents(whole)
	must(t, err)
}

func TestRenamingLeavesNoLiveName(t *testing.T) {
	from, err := readArchive(bytes.NewReader(sampleArchive(t)))
	must(t, err)
	var out bytes.Buffer
	members := []member{{Database: "shop", Name: "new.a"}, {Database: "shop", Name: "new.ts"}, oplogMember}
	must(t, renameArchive(&out, from, members, map[string]string{"a": "new.a", "ts": "new.ts"}))
	got, err := contents(out.Bytes())
	must(t, err)
	equal(t, "b is not loaded", got, []string{
		"new.a a", "system.buckets.new.ts system.buckets.ts",
		`shop.new.a {"$numberInt":"1"}`, `shop.$cmd "new.a"`, `shop.system.buckets.new.ts {"$numberInt":"1"}`,
	})
}
