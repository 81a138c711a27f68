package mongodb

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/base/errs"
)

// codesWithoutSearch are how servers say that they have no search: an unknown stage, CommandNotFound, CommandNotSupported,
// SearchNotEnabled, and a stage that is for Atlas only.
var codesWithoutSearch = []int{40324, 59, 115, 31082, 6047401}

// searchIndexes describes the search indexes of the wanted collections. The process mongot has them, so they are in no dump,
// and they go when their collection is replaced.
func (s *server) searchIndexes(ctx context.Context, db string, objects []object, wanted func(name string) bool) (found []string, _ error) {
	for _, o := range objects {
		if o.Kind != kindCollection || o.Name == functions || !wanted(o.Name) {
			continue
		}
		var indexes []struct{ Name string }
		err := s.askAll(ctx, db, doc("aggregate", o.Name, "pipeline", bson.A{doc("$listSearchIndexes", doc())}, "cursor", doc()), &indexes)
		if slices.ContainsFunc(codesWithoutSearch, func(code int) bool { return hasCode(err, code) }) {
			return found, nil
		}
		if err != nil && !hasCode(err, codeNamespaceNotFound) {
			return found, fmt.Errorf("the search indexes of %q cannot be listed (%w)", db, err)
		}
		for _, index := range indexes {
			found = append(found, fmt.Sprintf("the search index %q of %q", index.Name, db+"."+o.Name))
		}
	}
	return found, nil
}

func (d *dump) reportSearchIndexes(ctx context.Context) {
	found, err := d.searchIndexes(ctx, d.db, d.wanted, d.wants)
	if err != nil {
		d.run.Warnf("%v; if there are any, keep their definitions, since a restore does not create them", err)
	}
	if len(found) > 0 {
		d.run.Warnf("a restore does not create %s; keep the definitions, and run createSearchIndexes after a restore", errs.Some(found, ", "))
	}
}

// lostSearchIndexes describes the search indexes that go with the live collections which the restore replaces.
func (r *restore) lostSearchIndexes(ctx context.Context, db string, live []object) []string {
	found, err := r.searchIndexes(ctx, db, live, func(name string) bool { return r.replaces(db, name) })
	if err != nil {
		r.run.Warnf("%v; if there are any, create them again after the restore", err)
	}
	return found
}
