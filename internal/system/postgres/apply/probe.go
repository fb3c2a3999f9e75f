package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// probe finds each row of the input through the index of an enforced key.
func (t *table) probe(in *input, fields []string, rows int) string {
	switch {
	case rows == 1: // its values are constants to the planner
		return t.eachKey("t", fields, equals)
	case !t.steered:
		return t.keyEquals("t", fields)
	}
	// A row that another session changes meanwhile is missed. The count then fails, and the rows are tried apart.
	where := "t.ctid = (SELECT k.ctid FROM " + t.rows + " k WHERE " + t.steer(in, "k", fields) + " LIMIT 1)"
	if t.pair.Target.Partitioning != nil {
		where += " AND " + t.eachKey("t", fields, prunes)
	}
	return where
}

// steer compares the key so that its ends are no constants to the planner, and asks for the order
// of these. With sorting off, an index that lacks either end cannot serve, whatever the statistics say.
func (t *table) steer(in *input, alias string, fields []string) string {
	in.without = "enable_sort"
	where := t.eachKey(alias, fields, func(c *column) string {
		switch {
		case c == t.last:
			return between(c)
		case c == t.first && c.Type.Family != change.Other: // which may be an array
			return among(c)
		}
		return equals(c)
	})
	if t.pair.Target.Partitioning != nil {
		where += " AND " + t.eachKey(alias, fields, prunes)
	}
	return fmt.Sprintf("%s ORDER BY %s.%s, %[2]s.%[4]s", where, alias, t.first.name, t.last.name)
}

// keyEquals compares in a form that an index serves, but no hash or merge join. With sequential scans off, probing is then the only plan.
func (t *table) keyEquals(alias string, fields []string) string {
	return t.eachKey(alias, fields, func(c *column) string {
		// It is quicker, but bounds no further column and prunes no hash partition.
		if c.Type.Family == change.Other || len(t.key) == 1 && t.pair.Target.Partitioning == nil {
			return between(c)
		}
		return among(c)
	})
}

// A comparison gives the format that tests a column, %[1]s, for equality with a value, %[2]s.
type comparison func(*column) string

func equals(*column) string  { return "%[1]s = %[2]s" }
func between(*column) string { return "%[1]s BETWEEN %[2]s AND %[2]s" }
func among(*column) string   { return "%[1]s = ANY (ARRAY[%[2]s])" }

// prunes picks a partition, but is of no use to an index. No key is NULL.
func prunes(*column) string { return "(%[1]s = %[2]s OR %[1]s IS NULL)" }

func (t *table) eachKey(alias string, fields []string, compare comparison) string {
	terms := make([]string, len(t.key))
	for i, c := range t.key {
		name := alias + "." + c.name
		if c.Type.Family == change.Other || c.Type.Family == change.Enum {
			name += "::" + c.Type.Base
		}
		terms[i] = fmt.Sprintf(compare(c), name, fields[i])
	}
	return strings.Join(terms, " AND ")
}

// findEnds notes the first and the last column of an enforced key's index, and whether the planner has a choice to get wrong.
func (t *table) findEnds() {
	index := t.pair.KeyIndex()
	if index == nil {
		return
	}
	named := func(name string) *column {
		return t.key[slices.IndexFunc(t.key, func(c *column) bool { return c.Name == name })]
	}
	t.first, t.last = named(index[0]), named(index[len(index)-1])
	t.steered = len(index) > 1 || t.pair.Target.IndexedBehind(index[0])
}
