// Package fold reduces a table's changes to their net effect on each row.
package fold

import (
	"hash/maphash"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
)

// Net is the effect of a run of changes. Carried out in the order of its fields,
// each part as one set, it equals the changes one by one, and fails if they would.
type Net struct {
	// Vacant rows have keys that no row may have beforehand. Keys on which an
	// insert or update lands are left out if the target enforces the key.
	Vacant  [][]change.Value
	Deletes [][]change.Value
	Updates []Update
	Inserts [][]change.Value
}

// An Update changes the row that has Before's key. Absent values of After stay as they are.
type Update struct {
	Before, After []change.Value
	Rekeyed       bool
}

// A row is followed through the changes, whatever keys it takes.
type row struct {
	origin []change.Value // nil if the changes insert it
	values []change.Value // nil once deleted
	below  int32          // the next row with the same key, in a keyless table
}

// A place is a key that the changes touch.
type place struct {
	key   []change.Value
	top   int32 // the row that is there now
	taken bool  // a row came here before any left, so it must have been vacant
}

const none = -1

type folder struct {
	pair    *change.Pair
	rows    []row
	places  []place
	byHash  map[uint64]int32 // nil while the keys ascend, as those of bulk changes often do
	seed    maphash.Seed
	scratch []byte
}

// Rows folds the row changes of one pair. It reports false if they must be taken
// one by one: a key is missing or held twice, or a row is gone before its change.
func Rows(pair *change.Pair, enforced bool, changes []*change.Change) (Net, bool) {
	// The target's own check is all that inserts need.
	if (enforced || pair.Keyless) && !slices.ContainsFunc(changes, func(c *change.Change) bool { return c.Op != change.Insert }) {
		net := Net{Inserts: make([][]change.Value, len(changes))}
		for i, c := range changes {
			net.Inserts[i] = c.New
		}
		return net, true
	}
	f := folder{pair: pair, rows: make([]row, 0, len(changes)), places: make([]place, 0, len(changes))}
	for _, c := range changes {
		if !f.take(c) {
			return Net{}, false
		}
	}
	return f.net(enforced), true
}

func (f *folder) take(c *change.Change) bool {
	before := c.Before()
	at, fresh := f.find(before)
	if at == nil {
		return false
	}
	if c.Op == change.Insert {
		f.rows = append(f.rows, row{values: c.New})
		return f.arrive(at, fresh, int32(len(f.rows)-1))
	}
	r := at.top
	switch {
	case r != none:
		at.top = f.rows[r].below
	case fresh || f.pair.Keyless:
		f.rows = append(f.rows, row{origin: before})
		r = int32(len(f.rows) - 1)
	default:
		return false
	}
	if c.Op == change.Delete {
		f.rows[r].values = nil
		return true
	}
	after := f.pair.After(c)
	f.rows[r].values = overlay(f.rows[r].values, after)
	if fresh = false; c.Old != nil && !f.pair.SameKey(before, after) {
		at, fresh = f.find(after)
	}
	return at != nil && f.arrive(at, fresh, r)
}

// find returns the place of a row's key, or nil if the key is incomplete. It
// also gives up on two keys with one hash, which is rare enough to cost nothing.
func (f *folder) find(key []change.Value) (at *place, fresh bool) {
	if !f.pair.HasKey(key) {
		return nil, false
	}
	last := len(f.places) - 1
	if f.byHash == nil && last >= 0 && f.pair.CompareKeys(f.places[last].key, key) >= 0 && !f.hashPlaces() {
		return nil, false
	}
	if f.byHash != nil {
		hash := f.hash(key)
		if i, ok := f.byHash[hash]; ok && f.pair.SameKey(f.places[i].key, key) {
			return &f.places[i], false
		} else if ok {
			return nil, false
		}
		f.byHash[hash] = int32(len(f.places))
	}
	f.places = append(f.places, place{key: key, top: none})
	return &f.places[last+1], true
}

// hashPlaces reports false if two have one hash.
func (f *folder) hashPlaces() bool {
	f.seed, f.byHash = maphash.MakeSeed(), make(map[uint64]int32, cap(f.places))
	for i := range f.places {
		f.byHash[f.hash(f.places[i].key)] = int32(i)
	}
	return len(f.byHash) == len(f.places)
}

func (f *folder) hash(key []change.Value) uint64 {
	f.scratch = change.AppendKey(f.scratch[:0], key, f.pair.Key)
	return maphash.Bytes(f.seed, f.scratch)
}

func (f *folder) arrive(at *place, fresh bool, r int32) bool {
	if at.top != none && !f.pair.Keyless {
		return false
	}
	at.taken = at.taken || fresh
	f.rows[r].below, at.top = at.top, r
	return true
}

// overlay returns newer with its Absent values taken from older.
func overlay(older, newer []change.Value) []change.Value {
	merged := newer
	for c := range older {
		if newer[c].Kind == change.Absent && older[c].Kind != change.Absent {
			if &merged[0] == &newer[0] {
				merged = slices.Clone(newer)
			}
			merged[c] = older[c]
		}
	}
	return merged
}

func (f *folder) net(enforced bool) Net {
	var net Net
	for _, at := range f.places {
		if at.taken && !f.pair.Keyless && (at.top == none || !enforced) {
			net.Vacant = append(net.Vacant, at.key)
		}
	}
	for i, r := range f.rows {
		switch {
		case r.origin != nil && r.values != nil:
			net.Updates = append(slices.Grow(net.Updates, len(f.rows)-i), Update{r.origin, r.values, !f.pair.SameKey(r.origin, r.values)})
		case r.origin != nil:
			net.Deletes = append(net.Deletes, r.origin)
		case r.values != nil:
			net.Inserts = append(net.Inserts, r.values)
		}
	}
	return net
}

// One returns the effect of a single change, whose key is complete unless it is an Insert.
func One(pair *change.Pair, enforced bool, c *change.Change) Net {
	var net Net
	var lands []change.Value
	switch c.Op {
	case change.Delete:
		net.Deletes = [][]change.Value{c.Old}
	case change.Insert:
		net.Inserts, lands = [][]change.Value{c.New}, c.New
	default:
		update := Update{Before: c.Before(), After: pair.After(c)}
		if update.Rekeyed = !pair.SameKey(update.Before, update.After); update.Rekeyed {
			lands = update.After
		}
		net.Updates = []Update{update}
	}
	if lands != nil && !enforced && !pair.Keyless && pair.HasKey(lands) {
		net.Vacant = [][]change.Value{lands}
	}
	return net
}
