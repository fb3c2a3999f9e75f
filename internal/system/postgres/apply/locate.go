package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A locator is how a statement finds, for each row of its input u, one row of the table t.
type locator struct {
	with, from, where string
}

// locate must be called after everything else is bound to the input.
func (t *table) locate(in *input, rows [][]change.Value) locator {
	if t.enforced {
		where := t.probe(in, rows)
		return locator{from: in.from(), where: where}
	}
	fields := in.keys(t, rows)
	// Equal rows on each side are numbered, and the nth meets the nth. Only a
	// hash or a merge can make a FULL JOIN, so no estimate turns it quadratic.
	var only string
	whole := "''"
	switch {
	case t.blind:
		whole = "md5(" + image(qualified("t", t.columns)) + ")"
		only = ", min(whole) OVER same = max(whole) OVER same AS sure"
	case t.pair.Keyless:
		only = ", true AS sure"
	default:
		only = ", count(*) OVER same = 1 AS sure"
	}
	l := locator{
		with: fmt.Sprintf(`%s, found AS MATERIALIZED (SELECT u.*, t.rel, t.tid, t.sure
			FROM (SELECT *, row_number() OVER (PARTITION BY image) AS nth FROM wanted) u
			FULL JOIN (SELECT *, row_number() OVER same AS nth%s
				FROM (SELECT t.tableoid AS rel, t.ctid AS tid, %s AS image, %s AS whole FROM %s t WHERE %s) t
				WINDOW same AS (PARTITION BY image)) t ON t.image = u.image AND t.nth = u.nth) `,
			t.wanted(in, fields), only, image(qualified("t", t.key)), whole, t.rows, t.isWanted(fields, rows)),
		// Only plain equality can probe by ctid, and only without it on tableoid is there no merge join.
		from:  "found u",
		where: "t.ctid = u.tid AND t.tableoid = ANY (ARRAY[u.rel]) AND u.sure AND u.image IS NOT NULL",
	}
	if t.pair.Target.Reactive { // a rule cannot add to a statement that begins with WITH
		l.with, l.from = "", "("+l.with+"TABLE found) u"
	}
	return l
}

// holders returns a query for every row that has the key of one of these.
func (t *table) holders(in *input, rows [][]change.Value) (with, from, where string) {
	if t.enforced {
		where = t.probe(in, rows)
		return "", in.from(), where
	}
	fields := in.keys(t, rows)
	return t.wanted(in, fields) + " ", "(SELECT) u", t.isWanted(fields, rows)
}

func (t *table) wanted(in *input, fields []string) string {
	return fmt.Sprintf("WITH wanted AS MATERIALIZED (SELECT *, %s AS image FROM %s)", image(declared(t.key, fields)), in.from())
}

// isWanted tests one cheap column before the whole image. IS TRUE keeps each
// test a hashed subquery, and out of the join planner's hands.
func (t *table) isWanted(fields []string, rows [][]change.Value) string {
	test := "(" + image(qualified("t", t.key)) + " IN (SELECT image FROM wanted)) IS TRUE"
	cheap := ""
	for i, c := range t.key {
		if !sifts(c) || slices.ContainsFunc(rows, func(row []change.Value) bool { return row[c.source].Kind == change.Null }) {
			continue
		}
		values := "SELECT " + fields[i] + " FROM wanted u"
		if t.pair.Target.Indexed(c.Name) {
			return fmt.Sprintf("t.%s = ANY (ARRAY(%s)) AND %s", c.name, values, test)
		}
		if cheap == "" {
			cheap = fmt.Sprintf("(t.%s IN (%s)) IS TRUE AND ", c.name, values)
		}
	}
	return cheap + test
}

func sifts(c *column) bool {
	switch c.Type.Family {
	case change.Integer, change.Decimal, change.Char, change.Varchar, change.Date, change.Timestamp, change.Instant, change.UUID:
		return true
	}
	return false
}

// image is canonical text for some columns: json has no equality, and 1.0 = 1.00.
func image(values []string) string {
	return "(ROW(" + join(values) + `)::text COLLATE "C")`
}

// declared gives input fields their columns' modifiers, so that they print as stored values do.
func declared(columns []*column, fields []string) []string {
	casts := make([]string, len(columns))
	for i, c := range columns {
		casts[i] = fields[i] + "::" + c.Type.Declared
	}
	return casts
}

func qualified(alias string, columns []*column) []string {
	list := names(columns)
	for i := range list {
		list[i] = alias + "." + list[i]
	}
	return list
}

func names(columns []*column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.name
	}
	return list
}

func join(list []string) string { return strings.Join(list, ", ") }

func literalFormat(text string) string { return strings.ReplaceAll(text, "%", "%%") }
