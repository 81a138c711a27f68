package mongodb

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// rehearse does each kind of step of the swap with staged names, so that a missing right or a definition
// that the server refuses shows before any live data is touched.
func (st *stage) rehearse(ctx context.Context) error {
	staged := map[string]string{}
	for _, it := range st.items {
		staged[it.Name] = it.staged
	}
	for _, it := range st.items {
		var err error
		switch it.Kind {
		case kindView:
			err = st.create(ctx, it.staged, it.Options, staged)
		case kindTimeSeries:
			moved := st.spareName()
			err = st.renameItem(ctx, it, moved)
			it.staged = moved
		}
		if err != nil {
			return err
		}
	}
	first := st.spareName()
	if err := st.create(ctx, first, nil, nil); err != nil {
		return err
	}
	st.pendingMarker = st.spareName()
	return st.rename(ctx, first, st.pendingMarker)
}

// swap puts the copy in place of the live collections. A plain collection replaces another in one step, so clients always find one.
func (st *stage) swap(ctx context.Context, live []object) error {
	if st.table == "" {
		if err := st.rename(ctx, st.pendingMarker, st.prefix); err != nil {
			return err
		}
	}
	renamed := map[string]bool{}
	for _, it := range st.items {
		renamed[it.final] = it.Kind == kindCollection && it.final != functions
	}
	for _, o := range live {
		if st.replaces(st.db, o.Name) && (o.Kind != kindCollection || !renamed[o.Name]) {
			if err := st.drop(ctx, o.Name); err != nil {
				return err
			}
		}
	}
	for _, it := range st.items {
		if err := st.renameItem(ctx, it, it.final); err != nil {
			return err
		}
	}
	// A restore of one collection keeps the marked leftovers, since it does not finish an interrupted restore of the whole database.
	if err := st.dropStaged(ctx, func(_ string, marked bool) bool { return st.table == "" || !marked }); err != nil {
		return err
	}
	// Even a command that changes nothing waits until all earlier ones are on disk, on a majority of the members.
	return ignoreAbsent(st.do(ctx, st.db, doc("drop", st.pendingMarker, "writeConcern", doc("w", "majority", "j", true))))
}

// renameItem gives a staged item another name. It may leave something under the old one.
func (st *stage) renameItem(ctx context.Context, it *item, name string) error {
	switch {
	case it.Kind == kindView:
		return st.create(ctx, name, it.Options, nil)
	case it.Kind == kindTimeSeries:
		// A time series cannot be renamed, but its buckets can, and create adopts buckets that exist.
		if err := st.rename(ctx, bucketsPrefix+it.staged, bucketsPrefix+name); err != nil {
			return err
		}
		return st.create(ctx, name, it.Options, nil)
	case name == functions:
		return st.copyFunctions(ctx, it)
	}
	return st.rename(ctx, it.staged, name)
}

// copyFunctions copies the staged stored functions into system.js, because no collection may be renamed to that name.
func (st *stage) copyFunctions(ctx context.Context, it *item) error {
	var stored []bson.Raw
	if err := st.askAll(ctx, st.db, doc("find", it.staged), &stored); err != nil {
		return err
	}
	if err := st.create(ctx, functions, it.Options, nil); err != nil || len(stored) == 0 {
		return err
	}
	_, err := st.client.Database(st.db).Collection(functions).InsertMany(ctx, stored)
	return briefly(err)
}

// change runs a command without waiting for the other members.
func (st *stage) change(ctx context.Context, db string, command bson.D) error {
	if err := st.do(ctx, db, append(command, doc("writeConcern", doc("w", 1))...)); err != nil {
		return fmt.Errorf("%s %q: %w", command[0].Key, command[0].Value, err)
	}
	return nil
}

func (st *stage) rename(ctx context.Context, from, to string) error {
	return st.change(ctx, adminDatabase, doc("renameCollection", st.db+"."+from, "to", st.db+"."+to, "dropTarget", true))
}

func (st *stage) drop(ctx context.Context, name string) error {
	return ignoreAbsent(st.change(ctx, st.db, doc("drop", name)))
}

// ignoreAbsent ignores the error that servers before 7.0 return for dropping what does not exist.
func ignoreAbsent(err error) error {
	if hasCode(err, codeNamespaceNotFound) {
		return nil
	}
	return err
}

// create makes a collection or a view. If sources has another name for what a view is on, it uses that.
func (st *stage) create(ctx context.Context, name string, options bson.Raw, sources map[string]string) error {
	command := doc("create", name)
	elements, _ := options.Elements() // there may be none
	for _, option := range elements {
		var value any = option.Value()
		if source, _ := option.Value().StringValueOK(); option.Key() == "viewOn" && sources[source] != "" {
			value = sources[source]
		}
		command = append(command, bson.E{Key: option.Key(), Value: value})
	}
	return st.change(ctx, st.db, command)
}
