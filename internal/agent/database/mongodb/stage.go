package mongodb

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"belay.dev/belay/internal/base/errs"
)

// MongoDB cannot rename a database, and copies a collection that moves to another. So a restore loads each collection
// beside the live one, as PREFIX.NAME, and then renames them. PREFIX is belay_new_ and eight digits, which differ for each attempt.
// While they are being renamed there is an empty collection PREFIX, the marker.
const (
	stagePrefix      = "belay_new_"
	longestNamespace = 255
	discardPatience  = 30 * time.Second
	loaderPatience   = 5 * time.Second
	loaderPause      = 50 * time.Millisecond
)

var stagedName = regexp.MustCompile(`^(` + stagePrefix + `[0-9a-f]{8})($|[.-])`)

// prefixOf returns the PREFIX of a staged collection, or the empty string for a collection that no restore has made.
func prefixOf(name string) string {
	if found := stagedName.FindStringSubmatch(name); found != nil {
		return found[1]
	}
	return ""
}

func isStaged(name string) bool { return prefixOf(name) != "" }

func isMarker(name string) bool { return prefixOf(name) == name }

func fits(db, name string) bool { return len(db+"."+bucketsPrefix+name) <= longestNamespace }

// stage is the copy of one database that is loaded beside it.
type stage struct {
	*restore
	db, prefix string
	items      []*item
	serial     int
	// pendingMarker is the empty collection that is renamed to the marker when the swap begins.
	pendingMarker string
}

// item is a member of the backup on its way into place.
type item struct {
	member
	metadata
	staged, final string
}

func newStage(r *restore, db string) *stage {
	id := make([]byte, 4)
	_, _ = rand.Read(id) // which never fails
	return &stage{restore: r, db: db, prefix: fmt.Sprintf("%s%x", stagePrefix, id)}
}

func (st *stage) spareName() string {
	st.serial++
	return st.prefix + "-" + strconv.Itoa(st.serial)
}

func (st *stage) nameFor(name string) string {
	if staged := st.prefix + "." + name; fits(st.db, staged) && !strings.Contains(staged, ".system.") {
		return staged
	}
	return st.spareName()
}

// prepare loads and checks the copy, and returns the live database as it is after that.
func (st *stage) prepare(ctx context.Context, stream string) ([]object, error) {
	var err error
	if st.table == "" {
		err = st.dropAbandoned(ctx)
	}
	if err == nil {
		err = st.load(ctx, stream)
	}
	if err == nil {
		err = st.setLimits(ctx)
	}
	if err == nil {
		err = st.checkCounts(ctx)
	}
	if err == nil {
		err = st.rehearse(ctx)
	}
	switch {
	case errs.IsPermanent(err):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%q does not load, and was left as it is (%w); "+
			"the user needs the role root, and the server needs room for a second copy and a version that fits the backup's, %s", st.db, err, st.source.Version)
	}
	return st.catalog(ctx, st.db)
}

// checkCounts compares the staged collections with the recorded counts, because mongorestore goes on after a document that the server refuses.
// mongorestore has to go on, since a dump under load may hold a document twice, which the oplog then corrects.
func (st *stage) checkCounts(ctx context.Context) error {
	for _, it := range st.items {
		want, known := st.source.RowsOf(st.db)[storage(it.Name, it.Kind)]
		if !known || it.expires() {
			continue
		}
		got, err := st.count(ctx, st.db, storage(it.staged, it.Kind))
		if err != nil {
			return err
		}
		if got != want {
			return errs.New(errs.CommandFailed, "%q was left as it is, because %q loads with %d documents and should have %d; "+
				"do not rely on this backup, and use another", st.db, it.Name, got, want)
		}
	}
	return nil
}

// dropAbandoned removes what earlier attempts have left. Collections whose prefix has a marker stay, since they may be part of the only whole copy.
func (st *stage) dropAbandoned(ctx context.Context) error {
	return st.dropStaged(ctx, func(_ string, marked bool) bool { return !marked })
}

// discard removes this attempt's copy, also when the run is being stopped. If it cannot, the next restore does.
func (st *stage) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardPatience)
	defer cancel()
	st.awaitLoader(ctx)
	if err := st.dropStaged(ctx, func(prefix string, _ bool) bool { return prefix == st.prefix }); err != nil {
		st.run.Warnf("cannot remove the collections %s* from %q (%v); the next restore removes them", st.prefix, st.db, err)
	}
}

// awaitLoader waits until the server has closed mongorestore's connections, because it finishes a command whose client has gone.
// The wait is short, since the same user may be running another mongorestore.
func (st *stage) awaitLoader(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loaderPatience)
	defer cancel()
	ownConnections := doc("$currentOp", doc("idleConnections", true, "localOps", true))
	command := doc("aggregate", 1, "pipeline", bson.A{ownConnections, doc("$match", doc("appName", "mongorestore"))}, "cursor", doc())
	for {
		var open []bson.Raw
		if err := st.askAll(ctx, adminDatabase, command, &open); err != nil || len(open) == 0 {
			return
		}
		time.Sleep(loaderPause)
	}
}

func (st *stage) dropStaged(ctx context.Context, chosen func(prefix string, marked bool) bool) error {
	objects, err := st.catalog(ctx, st.db)
	if err != nil {
		return err
	}
	marked := map[string]bool{}
	for _, o := range objects {
		marked[o.Name] = isMarker(o.Name)
	}
	for _, o := range objects {
		if prefix := prefixOf(o.Name); prefix != "" && chosen(prefix, marked[prefix]) {
			if err := st.drop(ctx, o.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
