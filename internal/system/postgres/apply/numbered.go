package apply

import (
	"fmt"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/fold"
)

// numberedBy returns the key of an undivided table whose rows are found by one whole number, or nil.
func (t *table) numberedBy() *column {
	if len(t.index) == 1 && t.key[0].Type.Family == change.Integer && t.key[0].function == nil && t.key[0].equal == "" && t.pair.Target.Partitioning == nil {
		return t.key[0]
	}
	return nil
}

// deleteRanges deletes sorted runs of consecutive keys with one index scan each, as a
// purge has them. No range can hold more rows than keys, so the count still proves each.
func (t *table) deleteRanges(rows [][]change.Value) (statement, bool) {
	const shortestRun = 4
	key := t.numberedBy()
	if key == nil || len(rows) < shortestRun {
		return statement{}, false
	}
	if slices.ContainsFunc(rows, func(row []change.Value) bool { return row[key.source].Kind != change.Int }) {
		return statement{}, false
	}
	var firsts, lasts [][]change.Value
	for i, row := range rows {
		if i == 0 || rows[i-1][key.source].N+1 != row[key.source].N {
			firsts, lasts = append(firsts, row), append(lasts, row)
		}
		lasts[len(lasts)-1] = row
	}
	if len(firsts) > len(rows)/shortestRun {
		return statement{}, false
	}
	var in input
	first, last := in.values(key, firsts), in.values(key, lasts)
	within := fmt.Sprintf("t.%s BETWEEN %s AND %s", key.name, first, last)
	if !t.steered {
		return t.statement(&in, len(rows), "DELETE FROM %s t USING %s WHERE %s", t.rows, in.from(), within), true
	}
	in.without = "enable_sort"
	return t.statement(&in, len(rows), "DELETE FROM %s WHERE ctid = ANY (ARRAY(SELECT k.ctid FROM %s, LATERAL (SELECT t.ctid FROM %[1]s t WHERE %[3]s%s FOR UPDATE) k))",
		t.rows, in.from(), within, t.keyOrder("t")), true
}

// dense reports whether sorted updates are many, and cover much of the range of their keys.
func (t *table) dense(updates []fold.Update) bool {
	const fewest, sparsest = 1000, 4
	key := t.numberedBy()
	if key == nil || len(updates) < fewest || len(t.pair.Funcs) > 0 || t.steered {
		return false
	}
	width := uint64(updates[len(updates)-1].Before[key.source].N - updates[0].Before[key.source].N)
	return width < sparsest*uint64(len(updates)) && !slices.ContainsFunc(updates, func(u fold.Update) bool { return u.Before[key.source].Kind != change.Int })
}

// locateInRange joins sorted rows to one scan of their range, which costs less than a probe for each.
// With nested loops off, every plan for that takes linear time, whatever the statistics say.
func (t *table) locateInRange(in *input, rows [][]change.Value) locator {
	key := t.numberedBy()
	in.without = "enable_nestloop"
	field := in.values(key, rows)
	first, last := in.scalar(rows[0][key.source].N), in.scalar(rows[len(rows)-1][key.source].N)
	return locator{from: in.from(), where: fmt.Sprintf("t.%s = %s AND t.%[1]s BETWEEN %[3]s AND %s", key.name, field, first, last)}
}
