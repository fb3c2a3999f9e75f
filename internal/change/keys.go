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

// IndexedBehind reports whether an index has this column after its first.
func (t *Table) IndexedBehind(column string) bool {
	return slices.ContainsFunc(t.uniqueKeys(), func(k uniqueKey) bool { return slices.Index(k.columns, column) > 0 }) ||
		slices.ContainsFunc(t.Indexes, func(x Index) bool {
			return slices.IndexFunc(x.Keys, func(key Expr) bool { return slices.Contains(key, Term{Column: column}) }) > 0
		})
}

// KeyEnforced reports whether the target itself keeps the pair's key unique and free of NULL, at all times.
func (p *Pair) KeyEnforced() bool { return p.KeyIndex() != nil }

// KeyIndex returns the columns of the target's index that enforces the key, in its order, or nil.
func (p *Pair) KeyIndex() []string {
	if p.Keyless {
		return nil
	}
	var names []string
	for _, c := range p.Key {
		if p.Columns[c] == NotCarried || !p.Target.Columns[p.Columns[c]].NotNull {
			return nil
		}
		names = append(names, p.Target.Columns[p.Columns[c]].Name)
	}
	slices.Sort(names)
	for _, k := range append([]uniqueKey{{p.Target.ColumnNames(p.Target.Key), true}}, p.Target.uniqueKeys()...) {
		if k.immediate && slices.Equal(slices.Sorted(slices.Values(k.columns)), names) {
			return k.columns
		}
	}
	return nil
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
