package change

import (
	"bytes"
	"cmp"
	"slices"
)

// A uniqueKey is a rule under which two rows of a table can conflict.
type uniqueKey struct {
	columns   []string // nil unless it is a plain list of columns over all rows
	immediate bool
}

func (t *Table) uniqueKeys() []uniqueKey {
	var keys []uniqueKey
	for _, c := range t.Constraints {
		switch c.Kind {
		case PrimaryKey, Unique:
			keys = append(keys, uniqueKey{c.Columns, !c.Deferrable})
		case Exclusion:
			keys = append(keys, uniqueKey{})
		}
	}
	for _, index := range t.Indexes {
		if index.Unique {
			keys = append(keys, uniqueKey{index.plainColumns(), true})
		}
	}
	return keys
}

// OfferKey makes unique columns the Key, if the table has none yet and they are stored and never NULL.
func (t *Table) OfferKey(unique []string) {
	var key []int
	for _, name := range unique {
		c := t.ColumnIndex(name)
		if t.Key != nil || c < 0 || !t.Columns[c].NotNull || t.Columns[c].Generated != nil {
			return
		}
		key = append(key, c)
	}
	t.Key = key
}

// UniqueColumns returns the lists of columns that are unique over all rows.
func (t *Table) UniqueColumns() (lists [][]string) {
	for _, key := range t.uniqueKeys() {
		if key.columns != nil {
			lists = append(lists, key.columns)
		}
	}
	return lists
}

func (x *Index) plainColumns() []string {
	if x.Where != nil || x.Method != "" {
		return nil
	}
	var columns []string
	for _, key := range x.Keys {
		if len(key) != 1 || key[0].Column == "" {
			return nil
		}
		columns = append(columns, key[0].Column)
	}
	return columns
}

// Indexed reports whether an index finds rows by this column alone.
func (t *Table) Indexed(column string) bool {
	leads := func(columns []string) bool { return len(columns) > 0 && columns[0] == column }
	return slices.ContainsFunc(t.uniqueKeys(), func(k uniqueKey) bool { return leads(k.columns) }) ||
		slices.ContainsFunc(t.Indexes, func(x Index) bool { return leads(x.plainColumns()) })
}

// IndexesOn counts the indexes that hold any of these columns, with those of constraints and of single partitions.
func (t *Table) IndexesOn(columns []string) (n int) {
	wanted := func(column string) bool { return slices.Contains(columns, column) }
	for _, c := range t.Constraints {
		if c.Kind != Check && c.Kind != ForeignKey && slices.ContainsFunc(c.Columns, wanted) {
			n++
		}
	}
	for _, x := range t.Indexes {
		if slices.ContainsFunc(slices.Concat(x.Keys...), func(term Term) bool { return wanted(term.Column) }) {
			n++
		}
	}
	if t.Partitioning != nil {
		for _, part := range t.Partitioning.Partitions {
			n += (&Table{Constraints: part.Constraints, Indexes: part.Indexes, Partitioning: part.Partitioning}).IndexesOn(columns)
		}
	}
	return n
}

// KeyEnforced reports whether the target itself keeps the pair's key unique and free of NULL, at all times.
func (p *Pair) KeyEnforced() bool {
	places := p.keyInTarget()
	return places != nil && (slices.Equal(places, p.Target.Key) || p.KeyIndex() != nil)
}

// KeyIndex returns the columns of an index that enforces the key, in its order. It is nil unless there is one with no options.
func (p *Pair) KeyIndex() []string {
	names := slices.Sorted(slices.Values(p.Target.ColumnNames(p.keyInTarget())))
	for _, k := range p.Target.uniqueKeys() {
		if k.immediate && slices.Equal(slices.Sorted(slices.Values(k.columns)), names) {
			return k.columns
		}
	}
	return nil
}

// keyInTarget returns the places of the key's columns, or nil unless all are there and never NULL.
func (p *Pair) keyInTarget() (places []int) {
	for _, c := range p.Key {
		if p.Keyless || p.Columns[c] == NotCarried || !p.Target.Columns[p.Columns[c]].NotNull {
			return nil
		}
		places = append(places, p.Columns[c])
	}
	return places
}

// RowsIndependent reports whether rows with different keys can never conflict in the target.
func (p *Pair) RowsIndependent() bool {
	return p.KeyEnforced() && len(p.Target.uniqueKeys()) == 1 && !p.Target.Reactive && !p.KeysMayMerge && p.Discard == nil
}

// Contested returns the source columns of the keys over which rows that differ in the
// split columns can conflict. Opaque says that there is such a key whose columns are not known.
func (p *Pair) Contested(split []int) (columns []int, opaque bool) {
	judge := func(key []int) {
		if split == nil || slices.ContainsFunc(split, func(c int) bool { return !slices.Contains(key, c) }) {
			opaque = opaque || key == nil || slices.Contains(key, -1)
			columns = append(columns, slices.DeleteFunc(slices.Clone(key), func(c int) bool { return c < 0 })...)
		}
	}
	judge(p.Key)
	for _, unique := range slices.Concat(p.Target.uniqueKeys(), p.Target.Partitioning.uniqueKeys()) {
		var key []int
		for _, name := range unique.columns {
			key = append(key, slices.Index(p.Columns, p.Target.ColumnIndex(name)))
		}
		judge(key)
	}
	return columns, opaque
}

// uniqueKeys returns those that partitions have beyond their parent's.
func (p *Partitioning) uniqueKeys() (keys []uniqueKey) {
	if p == nil {
		return nil
	}
	for _, part := range p.Partitions {
		own := Table{Constraints: part.Constraints, Indexes: part.Indexes}
		keys = slices.Concat(keys, own.uniqueKeys(), part.Partitioning.uniqueKeys())
	}
	return keys
}

// HasKey reports whether a source row holds the whole key.
func (p *Pair) HasKey(row []Value) bool {
	for _, c := range p.Key {
		if row[c].Kind == Absent {
			return false
		}
	}
	return true
}

// SameKey reports whether two source rows have one key, byte for byte.
func (p *Pair) SameKey(a, b []Value) bool {
	for _, c := range p.Key {
		if !a[c].Equal(b[c]) {
			return false
		}
	}
	return true
}

// CompareKeys orders source rows much as the key's index does. Rows with the SameKey are level.
func (p *Pair) CompareKeys(a, b []Value) int {
	for _, c := range p.Key {
		if order := cmp.Compare(a[c].N, b[c].N); order != 0 {
			return order
		}
		if order := bytes.Compare(a[c].B, b[c].B); order != 0 {
			return order
		}
	}
	return 0
}

// After returns the New of an update, with the key filled in where it was not sent.
func (p *Pair) After(update *Change) []Value {
	if update.Old == nil || p.HasKey(update.New) {
		return update.New
	}
	row := slices.Clone(update.New)
	for _, c := range p.Key {
		if row[c].Kind == Absent {
			row[c] = update.Old[c]
		}
	}
	return row
}
