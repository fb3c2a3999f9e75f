package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// probe finds each of the rows through the index of an enforced key.
// Where it is steered, it misses a row that another session changes meanwhile, unless that row is locked first.
func (t *table) probe(in *input, rows [][]change.Value) (where string) {
	lone := len(rows) == 1
	constant := lone && !slices.ContainsFunc(t.key, func(c *column) bool { return c.function != nil })
	var fields []string
	if constant {
		fields = in.constants(t.key, rows)
	} else {
		fields = in.keys(t, rows)
	}
	switch {
	case t.steered && lone && t.index != nil:
		return t.steer(fields, ", "+multitude)
	case t.steered:
		in.without = "enable_sort"
		return t.steer(fields, "")
	case constant:
		return t.eachKey("t", fields, equals)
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
// The planner takes it for a million rows, for all of which a sort would have to wait. It has one.
const multitude = "(SELECT generate_series(1, 10000000) LIMIT (SELECT 1)) multitude"

// steer asks for the key's order. With sorting off, only the key's index can then serve, whatever the statistics say.
//
// The planner would drop the order of columns that it knows to be constant. It learns
// that too late here, once it has put each arm's flag into the CASE. No column can be named cmin.
// The key is compared again, since some servers do not recheck a ctid after waiting for a lock, and an index may ignore case.
func (t *table) steer(fields []string, beside string) (where string) {
	return fmt.Sprintf(`t.ctid = (SELECT k.ctid FROM (SELECT ctid, %[1]s, true AS cmin FROM %[2]s UNION ALL SELECT ctid, %[1]s, false FROM %[2]s) k%[3]s
		WHERE CASE WHEN k.cmin THEN %s END%s%s LIMIT 1) AND (%s) IS TRUE%s`,
		join(names(t.key)), t.rows, beside, t.eachKey("k", fields, asIndexed), t.prune("k", fields), t.keyOrder("k"),
		t.eachKey("t", fields, equals), t.prune("t", fields))
}

// appendLock keeps other sessions from changing the rows, for a probe whose count would not tell of a miss.
// The lock follows a row to its latest version, even where that is then not returned.
func (t *table) appendLock(list []statement, clause string, rows ...[]change.Value) []statement {
	if !t.steered {
		return list
	}
	var in input
	where := t.probe(&in, rows)
	return append(list, t.statement(&in, anyCount, "SELECT FROM %s t, %s WHERE %s %s OF t", t.rows, in.from(), where, clause))
}

const forUpdate, forNoKeyUpdate = "FOR UPDATE", "FOR NO KEY UPDATE"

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
		if c.Type.Family == change.Other || len(t.key) == 1 && t.pair.Target.Partitioning == nil {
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

func asIndexed(c *column) string {
	return "%[1]s" + literalFormat(c.reading+" "+cmp.Or(c.equal, "=")) + " %[2]s" + literalFormat(c.reading)
}

func between(c *column) string {
	if strings.HasSuffix(c.Type.Base, ".hstore") {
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
		terms[i] = fmt.Sprintf(compare(c), name, fields[i])
	}
	return strings.Join(terms, " AND ")
}
