package inside

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
)

// heldBytes is how much of the first backup's objects a comparison keeps in memory.
var heldBytes = 32 << 20

// earlier is what a comparison knows of an object in the first backup.
type earlier struct {
	sum [sha256.Size]byte
	// text is nil if there was no room for it.
	text json.RawMessage
}

// objectComparison reads both streams once. If changed objects did not fit into memory, it reads them again for those.
type objectComparison struct {
	from, to *tree
	send     Receiver
	// open are the objects that the round is about. In the first round it is nil, which stands for all.
	open map[string]bool
}

func compareObjects(ctx context.Context, from, to *tree, send Receiver) (err error) {
	c := &objectComparison{from: from, to: to, send: send}
	for {
		if c.open, err = c.round(ctx); err != nil || len(c.open) == 0 {
			return err
		}
	}
}

// round reports what it can, and returns the objects that need another round.
func (c *objectComparison) round(ctx context.Context) (map[string]bool, error) {
	first, second := c.from.openObjects(ctx), c.to.openObjects(ctx)
	defer first.stop()
	defer second.stop()
	before, held := map[string]earlier{}, 0
	err := first.each(c.ifOpen(func(o object, essence json.RawMessage) error {
		known := earlier{sum: sha256.Sum256(essence)}
		if held < heldBytes {
			known.text = essence
			held += len(essence)
		}
		before[o.path()] = known
		return nil
	}))
	if err != nil {
		return nil, err
	}
	left := map[string]bool{}
	err = second.each(c.ifOpen(func(o object, essence json.RawMessage) error {
		known, had := before[o.path()]
		delete(before, o.path())
		switch {
		case !had:
			return c.send(Message{Change: &Change{Path: o.path(), Change: Added}})
		case known.sum == sha256.Sum256(essence):
			return nil
		case known.text == nil:
			left[o.path()] = true
			return nil
		}
		return c.send(Message{Change: describeChange(o, known.text, essence)})
	}))
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if err == nil {
			err = c.send(Message{Change: &Change{Path: name, Change: Removed}})
		}
	}
	return left, err
}

// ifOpen visits the objects of the round, each with its essence. It passes over a second object at one path.
func (c *objectComparison) ifOpen(visit func(object, json.RawMessage) error) func(object) error {
	seen := map[string]bool{}
	return func(o object) error {
		if seen[o.path()] || c.open != nil && !c.open[o.path()] {
			return nil
		}
		seen[o.path()] = true
		return visit(o, essenceOf(o))
	}
}
