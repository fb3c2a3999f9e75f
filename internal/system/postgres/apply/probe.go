package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// probe finds each of the rows through the index of an enforced key. Present says that all should be there.
// Where it is steered, it misses a row that another session changes meanwhile, unless that row is locked first.
func (t *table) probe(in *input, rows [][]change.Value, present bool) (where string) {
	lone := len(rows) == 1
	constant := lone && !slices.ContainsFunc(t.key, func(c *column) bool { return c.function != nil })
	var fields []string
	if constant {
		fields = in.constants(t.key, rows)
	} else {
		fields = in.keys(t, rows)
	}
	switch {
	case t.steered && lone && t.ordersAlone(present):
		return t.atFirst(t.rows+" k, "+multitude+" WHERE "+t.steer("k", fields, present), fields)
	case constant:
		return t.eachKey("t", fields, equals)
	case t.steered:
		in.without = "enable_sort"
		return t.atFirst(t.rows+" k WHERE "+t.steer("k", fields, present), fields)
	case len(t.key) == 1:
		return t.keyEquals("t", fields)
	}
	// ANY leaves no use for the index's order, and so for a scan of all of it. On a later column, the planner may ignore it.
	return t.eachKey("t", fields, func(c *column) string {
		if c == t.index[0] {
			return among(c)
		}
		return equals(c)
	})
}

// multitude steers a lone change without a setting, which would cost two statements and reach the queries of triggers.
// A sort would have to wait for all its rows, where the key's index stops at the first.
const multitude = "(SELECT generate_series(1, 1000000)) multitude"

// atFirst compares the key again, in a form that no index serves: after waiting for a lock, some servers do not recheck a ctid.
func (t *table) atFirst(from string, fields []string) string {
	return "t.ctid = (SELECT k.ctid FROM " + from + " LIMIT 1) AND (" + t.eachKey("t", fields, equals) + ") IS TRUE" + t.prune("t", fields)
}

// appendLock keeps other sessions from changing the rows, for a probe whose count would not tell of a miss.
func (t *table) appendLock(list []statement, rows ...[]change.Value) []statement {
	if !t.steered {
		return list
	}
	in := input{without: "enable_sort"}
	where := t.steer("k", in.keys(t, rows), false)
	return append(list, t.statement(&in, anyCount, "SELECT FROM %s, LATERAL (SELECT FROM %s k WHERE %s LIMIT 1 FOR NO KEY UPDATE) k", in.from(), t.rows, where))
}

// steer hides from the planner that the key's columns are constant, and asks for their order.
// With sorting off, only the key's index can then serve, whatever the statistics say.
func (t *table) steer(alias string, fields []string, present bool) string {
	if t.index == nil {
		return t.eachKey(alias, fields, equals)
	}
	where := t.eachKey(alias, fields, func(c *column) string {
		switch place := slices.Index(t.index, c); {
		// No column after a range ends the scan for a row that is missing.
		case place == len(t.index)-1, present && (place > 0 || c.isArray()):
			return between(c)
		case place == 0 && !c.isArray():
			return among(c)
		}
		return equals(c)
	})
	return where + t.prune(alias, fields) + t.keyOrder(alias)
}

// ordersAlone reports whether no other index can give the order that steer asks for.
func (t *table) ordersAlone(present bool) bool {
	return t.index != nil && (present || !t.endsShared)
}

// prune adds a condition that picks a partition, and that no index can serve. No key is NULL.
func (t *table) prune(alias string, fields []string) string {
	if t.pair.Target.Partitioning == nil {
		return ""
	}
	return " AND (" + t.eachKey(alias, fields, equals) + " OR " + t.eachKey(alias, fields, isNull) + ")"
}

// keyEquals compares in a form that an index serves, but no hash or merge join. With sequential scans off, probing is then the only plan.
func (t *table) keyEquals(alias string, fields []string) string {
	return t.eachKey(alias, fields, func(c *column) string {
		// It is quicker, but bounds no further column and prunes no hash partition.
		if c.Type.Family == change.Other || len(t.key) == 1 && t.pair.Target.Partitioning == nil && !c.bytewise {
			return between(c)
		}
		return among(c)
	})
}

// A comparison gives the format that tests a column, %[1]s, for equality with a value, %[2]s.
type comparison func(*column) string

func equals(*column) string { return "%[1]s = %[2]s" }
func among(*column) string  { return "%[1]s = ANY (ARRAY[%[2]s])" }
func isNull(*column) string { return "%[1]s IS NULL" }

func between(c *column) string {
	switch {
	case c.bytewise:
		return "%[1]s ~>=~ %[2]s AND %[1]s ~<=~ %[2]s"
	case strings.HasSuffix(c.Type.Base, ".hstore"):
		return "%[1]s #>=# %[2]s AND %[1]s #<=# %[2]s"
	}
	return "%[1]s BETWEEN %[2]s AND %[2]s"
}

func (t *table) eachKey(alias string, fields []string, compare comparison) string {
	terms := make([]string, len(t.key))
	for i, c := range t.key {
		name := alias + "." + c.name
		if c.Type.Family == change.Other || c.Type.Family == change.Enum {
			name += "::" + c.Type.Base
		}
		terms[i] = fmt.Sprintf(compare(c), name+c.collation, fields[i])
		if c.collation != "" { // the index's collation may take different keys for equal
			terms[i] += fmt.Sprintf(" AND (%s = %s) IS TRUE", name, fields[i])
		}
	}
	return strings.Join(terms, " AND ")
}
