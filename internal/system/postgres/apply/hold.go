package apply

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Hold implements change.Holder.
func (s *sink) Hold(ctx context.Context, pair *change.Pair, keys [][]change.Value) ([][]change.Value, error) {
	return s.find(ctx, pair, keys, nil, forUpdate)
}

// Look implements change.Holder.
func (s *sink) Look(ctx context.Context, pair *change.Pair, keys [][]change.Value) ([][]change.Value, error) {
	return s.find(ctx, pair, keys, nil, "")
}

// Doubles implements change.Doubler. It asks once for each pattern of NULLs, so that an index serves every column.
func (s *sink) Doubles(ctx context.Context, pair *change.Pair, keys [][]change.Value) ([][]change.Value, error) {
	byNulls := map[string][]int{}
	for i, key := range keys {
		var nulls []byte
		for _, c := range pair.Key {
			nulls = strconv.AppendBool(nulls, key[c].Kind == change.Null)
		}
		byNulls[string(nulls)] = append(byNulls[string(nulls)], i)
	}
	doubles := make([][]change.Value, len(keys))
	for _, places := range byNulls {
		alike := make([][]change.Value, len(places))
		for i, place := range places {
			alike[i] = keys[place]
		}
		found, err := s.find(ctx, pair, alike, alike[0], "OFFSET 1")
		if err != nil {
			return nil, err
		}
		for i, place := range places {
			doubles[place] = found[i]
		}
	}
	return doubles, nil
}

// find looks for NULL only in the columns where nulls, a source row or nil, has it.
func (s *sink) find(ctx context.Context, pair *change.Pair, keys [][]change.Value, nulls []change.Value, clause string) ([][]change.Value, error) {
	t := newTable(pair)
	var fitting [][]change.Value
	var places []int
	for i, key := range keys {
		if !slices.ContainsFunc(t.key, func(c *column) bool { _, misfit := c.Type.Fit(key[c.source]); return misfit != change.Fits }) {
			fitting, places = append(fitting, key), append(places, i)
		}
	}
	var in input
	fields := in.keys(t, fitting)
	where := t.eachKey("t", fields, func(c *column) string {
		if nulls != nil && nulls[c.source].Kind == change.Null {
			return "%[1]s IS NOT DISTINCT FROM NULL"
		}
		return equals(c)
	})
	if t.steered && nulls == nil {
		where, in.without = t.steer(fields, ""), "enable_sort"
	}
	in.fields = append(in.fields, "generate_subscripts($1, 1) AS n")
	query := t.statement(&in, anyCount, "SELECT u.n, t.* FROM %s, LATERAL (SELECT %s FROM %s t WHERE %s LIMIT 1 %s) t",
		in.from(), join(qualified("t", t.columns)), t.rows, where, clause)
	held := make([][]change.Value, len(keys))
	var batch change.Batch
	query.reads = func(cells [][]byte) {
		row := batch.Row(len(pair.Target.Columns))
		for i, c := range t.columns {
			if row[pair.Columns[c.source]] = change.NullValue; cells[i+1] != nil {
				row[pair.Columns[c.source]] = postgres.DecoderOf(c.Type).Text(cells[i+1], &batch)
			}
		}
		n, _ := strconv.Atoi(string(cells[0])) // the server has counted it
		held[places[n-1]] = row
	}
	var list []statement
	if clause == forUpdate {
		list = t.appendLock(nil, forUpdate, fitting...)
	}
	s.begin()
	err := s.run(ctx, append(list, query))
	if failed, ok := errors.AsType[*failure](err); ok {
		return nil, change.Refuse("let pontoon read and write the table, bring it in line with the other node's, and run again",
			"the rows of %s cannot be locked (SQLSTATE %s)", pair.Target.Name, postgres.SQLState(failed.cause))
	}
	return held, err
}
