package apply

import (
	"fmt"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/fold"
)

// A statement is one step of a write, and the number of rows that it must touch.
//
// The count proves each row: the input's keys are distinct, and none can find two rows.
type statement struct {
	table   *table
	sql     string
	params  [][]byte
	columns []string // as an input's
	stream  []byte   // the data of a COPY
	without string   // as an input's
	want    int
	err     error        // why it cannot be sent
	phase   change.Phase // of an error that the server finds in it
	// accepts, if set, judges the count in place of want.
	accepts func(got int) bool
	reads   func(row [][]byte) // if set, takes each row that it returns, as text
	ends    *leeway            // set on the last statement of a change that has one
}

const anyCount = -1

// copyFrom is the number of rows from which COPY surely repays its setup, which cannot be prepared.
const copyFrom = 2000

// cachedCells is about how many values a join can hash within the processor's cache.
const cachedCells = 16_000

func (t *table) statement(in *input, want int, format string, args ...any) statement {
	return statement{table: t, sql: fmt.Sprintf(format, args...), params: in.params, columns: in.columns, without: in.without, want: want, err: in.err}
}

// appendNet appends the statements that carry out a net effect.
func (t *table) appendNet(list []statement, net fold.Net) []statement {
	if len(net.Vacant) > 0 {
		list = append(list, t.vacant(net.Vacant))
	}
	if len(net.Deletes) > 0 {
		list = append(list, t.delete(net.Deletes))
	}
	if len(net.Updates) > 0 {
		list = t.appendUpdates(list, net.Updates)
	}
	return t.appendInserts(list, net.Inserts, copyFrom)
}

// vacant asks for the ctid, or the planner might scan a whole index in place of the table.
func (t *table) vacant(rows [][]change.Value) statement {
	var in input
	with, from, where := t.holders(&in, rows)
	return t.statement(&in, 0, "%sSELECT t.ctid FROM %s t, %s WHERE %s", with, t.rows, from, where)
}

func (t *table) delete(rows [][]change.Value) statement {
	if t.enforced { // in key order, neighbours share their pages
		slices.SortFunc(rows, t.pair.CompareKeys)
	}
	if ranged, ok := t.deleteRanges(rows); ok {
		return ranged
	}
	var in input
	l := t.locate(&in, rows)
	return t.statement(&in, len(rows), "%sDELETE FROM %s t USING %s WHERE %s", l.with, t.rows, l.from, l.where)
}

func (t *table) appendUpdates(list []statement, updates []fold.Update) []statement {
	// Otherwise their order may matter: a row can take a unique value that an earlier one frees.
	if len(updates) < 2 || !t.pair.RowsIndependent() || slices.ContainsFunc(updates, func(u fold.Update) bool { return u.Rekeyed }) {
		return append(list, t.update(updates, t.locate))
	}
	slices.SortFunc(updates, func(a, b fold.Update) int { return t.pair.CompareKeys(a.Before, b.Before) })
	if !t.dense(updates) {
		return append(list, t.update(updates, t.locate))
	}
	for part := range slices.Chunk(updates, cachedCells/len(t.columns)) {
		list = append(list, t.update(part, t.locateInRange))
	}
	return list
}

func (t *table) update(updates []fold.Update, locate func(*input, [][]change.Value) locator) statement {
	var in input
	var sets []string
	var unchanged string
	before, after := make([][]change.Value, len(updates)), make([][]change.Value, len(updates))
	isSetIn := func(u *fold.Update, c *column) bool {
		return u.After[c.source].Kind != change.Absent && (!c.inKey || u.Rekeyed)
	}
	counts := make([]int, len(t.columns))
	for i := range updates {
		before[i], after[i] = updates[i].Before, updates[i].After
		for place, c := range t.columns {
			if isSetIn(&updates[i], c) {
				counts[place]++
			}
		}
	}
	for place, c := range t.columns {
		isSet := func(i int) bool { return isSetIn(&updates[i], c) }
		count := counts[place]
		if count == 0 {
			continue
		}
		value := in.values(c, after)
		if count < len(updates) {
			value = fmt.Sprintf("CASE WHEN %s THEN %s ELSE t.%s END", in.flags(len(updates), isSet), value, c.name)
		}
		if c.Identity == change.IdentityAlways {
			// No UPDATE may assign to it. Where it does change, the count fails and the row moves through a waiting room.
			unchanged += fmt.Sprintf(" AND t.%s = %s", c.name, value)
		} else {
			sets = append(sets, c.name+" = "+value)
		}
	}
	l := locate(&in, before)
	if len(sets) == 0 {
		return t.statement(&in, len(updates), "%sSELECT t.ctid FROM %s t, %s WHERE %s%s", l.with, t.rows, l.from, l.where, unchanged)
	}
	return t.statement(&in, len(updates), "%sUPDATE %s t SET %s FROM %s WHERE %s%s", l.with, t.rows, join(sets), l.from, l.where, unchanged)
}

// appendInserts appends a statement for each run of rows that hold the same columns.
func (t *table) appendInserts(list []statement, rows [][]change.Value, copyFrom int) []statement {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && t.sameColumns(rows[0], rows[n]) {
			n++
		}
		sent := t.sent(rows[0])
		copies := n >= copyFrom && len(sent) > 0 && !slices.ContainsFunc(sent, func(c *column) bool { return !c.direct })
		if copies && !slices.ContainsFunc(rows[0], change.Value.IsLarge) {
			list = append(list, t.copy(sent, rows[:n]))
		} else {
			list = append(list, t.insert(sent, rows[:n]))
		}
		rows = rows[n:]
	}
	return list
}

func (t *table) sent(row []change.Value) []*column {
	return slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return row[c.source].Kind == change.Absent })
}

func (t *table) sameColumns(a, b []change.Value) bool {
	for _, c := range t.columns {
		if (a[c.source].Kind == change.Absent) != (b[c.source].Kind == change.Absent) {
			return false
		}
	}
	return true
}

// An insert's count is not checked: it fails by itself, and a user's rule or trigger may divert it.
func (t *table) insert(sent []*column, rows [][]change.Value) statement {
	var in input
	if len(sent) == 0 {
		in.flags(len(rows), func(int) bool { return true })
		return t.statement(&in, anyCount, "INSERT INTO %s SELECT FROM %s", t.name, in.from())
	}
	values := make([]string, len(sent))
	for i, c := range sent {
		values[i] = in.values(c, rows)
	}
	selected := join(in.fields)
	if in.computed != nil {
		selected = join(values) + " FROM " + in.from()
	}
	return t.statement(&in, anyCount, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s", t.name, join(names(sent)), selected)
}

func (t *table) copySQL(columns []*column, format string) string {
	return fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT %s)", t.name, join(names(columns)), format)
}

func (t *table) copy(sent []*column, rows [][]change.Value) statement {
	s := statement{table: t, want: anyCount, sql: t.copySQL(sent, "binary")}
	size := 0
	for _, row := range rows {
		for _, c := range sent {
			size += fieldRoom + len(row[c.source].B)
		}
	}
	out := append(make([]byte, 0, size+32), "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	for _, row := range rows {
		out = be.AppendUint16(out, uint16(len(sent)))
		for _, c := range sent {
			var misfit change.Misfit
			if out, misfit = appendField(out, c.wire.oid, &c.Type, &row[c.source]); misfit != change.Fits {
				s.err = &misfitError{c, row[c.source], misfit}
				return s
			}
		}
	}
	s.stream = be.AppendUint16(out, 0xffff) // the trailer
	return s
}
