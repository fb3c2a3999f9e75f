package apply

import (
	"fmt"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// A table is a pair, with what its statements need. It is never modified.
type table struct {
	pair     *change.Pair
	name     string // as SQL
	rows     string // the same, without heirs
	columns  []*column
	key      []*column
	enforced bool
	index    []*column // the key, in the order of an index that enforces it; nil if SQL cannot ask for that order
	// steered says that plain SQL could miss this index, or use only a part of it, as with stale statistics.
	steered bool
	// blind says that rows which differ can have one key: it is keyless, and holds LOBs.
	blind bool
}

// A column is a carried column.
type column struct {
	*change.Column
	source int
	name   string // as SQL
	wire   wire
	direct bool
	inKey  bool
	ordering
	// function, if set, makes its values from those of argument.
	function change.Expr
	argument *column
}

func newTable(pair *change.Pair) *table {
	t := &table{
		pair: pair, name: postgres.QuoteName(pair.Target.Name), rows: postgres.OwnRows(pair.Target),
		enforced: pair.KeyEnforced(),
	}
	for source, place := range pair.Columns {
		if place == change.NotCarried {
			continue
		}
		c := &column{Column: &pair.Target.Columns[place], source: source, inKey: slices.Contains(pair.Key, source)}
		c.name = postgres.Quote(c.Name)
		c.wire, c.direct = wireOf(&c.Type)
		if c.function = pair.Funcs[source]; c.function != nil {
			c.argument = argumentOf(pair, source)
		}
		c.direct = c.direct && c.function == nil && !pair.Target.Reactive // COPY calls no function, and passes rules by
		t.columns = append(t.columns, c)
		if c.inKey {
			t.key = append(t.key, c)
		}
	}
	t.findIndex()
	t.blind = pair.Keyless && len(t.key) < len(t.columns)
	return t
}

func newTables(pairs []*change.Pair) map[*change.Table]*table {
	tables := make(map[*change.Table]*table, len(pairs))
	for _, pair := range pairs {
		tables[pair.Source] = newTable(pair)
	}
	return tables
}

// A misfitError is a value that its column cannot hold. It is found before anything is sent.
type misfitError struct {
	column *column
	value  change.Value
	misfit change.Misfit
}

func (e *misfitError) Error() string {
	return fmt.Sprintf("a value for column %s (%s) %s", e.column.Name, e.column.Type.Declared, e.misfit)
}

// An input is the rows that a statement works from, bound as one array per
// column. Its SQL depends only on which columns there are, and on whether there is one row, so it is seldom prepared.
type input struct {
	fields   []string
	computed []string // further fields, from the first ones
	params   [][]byte
	columns  []string // whose values each of params holds, or ""
	latest   string   // what the field that was bound last stands for
	without  string   // a planner setting that must be off
	err      error
}

// from returns the input as a relation named u.
func (in *input) from() string {
	bound := "(SELECT " + join(in.fields) + ") u"
	if in.computed == nil {
		return bound
	}
	return "(SELECT *, " + join(in.computed) + " FROM " + bound + ") u"
}

// bind adds an array, read through a cast with %s for its element, and returns its field in u.
func (in *input) bind(array []byte, w wire, cast string) string {
	in.params, in.columns = append(in.params, array), append(in.columns, "")
	field := fmt.Sprint("f", len(in.params))
	element := fmt.Sprintf("unnest($%d::%s[])", len(in.params), w.name)
	if arrayLength(array) == 1 { // the statement then needs no join
		element = fmt.Sprintf("($%d::%s[])[1]", len(in.params), w.name)
	}
	in.latest = fmt.Sprintf(cast, element)
	in.fields = append(in.fields, in.latest+" AS "+field)
	return "u." + field
}

// values adds a column of the rows.
func (in *input) values(c *column, rows [][]change.Value) string {
	if c.function != nil {
		return in.compute(c.call(in.values(c.argument, rows)))
	}
	defer func() { in.columns[len(in.columns)-1] = c.Name }()
	w, cast := c.wire, "%s"
	holds := func(kind change.Kind) bool {
		return slices.ContainsFunc(rows, func(row []change.Value) bool { return row[c.source].Kind == kind })
	}
	switch {
	case len(rows) == 1 && holds(change.Large):
		return in.uploaded(c, rows[0][c.source])
	case c.Type.Family == change.LargeObject && holds(change.Bytes):
		w, cast = wireBytes, "lo_from_bytea(0, %s)"
	case w == wireText, c.Type.Family == change.JSON: // an array of jsonb would keep the parser's memory for all its elements
		// Without modifiers, so that the assignment refuses what a cast would cut.
		w, cast = wireText, "%s::"+literalFormat(c.Type.Base)
	}
	size := 0
	for _, row := range rows {
		size += len(row[c.source].B)
	}
	array := startArray(w, len(rows), size)
	for _, row := range rows {
		var misfit change.Misfit
		if array, misfit = appendField(array, w.oid, &c.Type, &row[c.source]); misfit != change.Fits {
			in.err = &misfitError{c, row[c.source], misfit}
			break
		}
	}
	return in.bind(array, w, cast)
}

// keys adds the key of the rows, and returns its fields in the order of t.key.
func (in *input) keys(t *table, rows [][]change.Value) []string {
	fields := make([]string, len(t.key))
	for i, c := range t.key {
		fields[i] = in.values(c, rows)
	}
	return fields
}

// constants adds columns of one row. It returns values that need no join with u, which would evaluate all its fields each time.
func (in *input) constants(columns []*column, one [][]change.Value) []string {
	values := make([]string, len(columns))
	for i, c := range columns {
		in.values(c, one)
		values[i] = in.latest
	}
	return values
}

// flags adds a boolean for each of n rows.
func (in *input) flags(n int, set func(int) bool) string {
	array := startArray(wireBool, n, 0)
	for i := range n {
		array = append(array, 0, 0, 0, 1, byte(change.BoolValue(set(i)).N))
	}
	return in.bind(array, wireBool, "%s")
}

// scalar adds a number that is no field of u, and returns it as SQL.
func (in *input) scalar(n int64) string {
	in.params, in.columns = append(in.params, be.AppendUint64(nil, uint64(n))), append(in.columns, "")
	return fmt.Sprintf("$%d::bigint", len(in.params))
}

// single adds one value that belongs to no column.
func (in *input) single(w wire, v change.Value, cast string) string {
	holder := change.Type{Family: change.Integer}
	if w == wireBytes {
		holder.Family = change.Binary
	}
	array, _ := appendField(startArray(w, 1, 0), w.oid, &holder, &v)
	return in.bind(array, w, cast)
}
