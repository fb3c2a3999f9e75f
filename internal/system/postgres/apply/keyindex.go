package apply

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// An ordering is how the key's index sorts a column. Only SQL that says the same can use the index.
type ordering struct {
	reading   string // a cast and a COLLATE clause, where the column is not compared as it is
	direction string // what follows that in ORDER BY
	equal     string // the operator, unless it is the type's own
}

var indexOptions = regexp.MustCompile(`^( COLLATE (?:"[^"]*"|[^ "])+)?(?: (?:"[^"]*"|[^ "A-Z])+)?( DESC)?( NULLS \w+)?$`)

// orderingIn reports false for an order that SQL cannot ask for.
func (c *column) orderingIn(x *change.Index, place int) (o ordering, known bool) {
	var options string
	for _, term := range x.Keys[place][1:] {
		options += term.SQL + term.Column
	}
	parts := indexOptions.FindStringSubmatch(options)
	if parts == nil {
		return o, false
	}
	reading, direction, nulls := parts[1], parts[2], parts[3]
	class, own := x.Classes[place]
	if !own {
		return ordering{reading, direction + nulls, ""}, true
	}
	if class.Operand != "" && class.Operand != c.Type.Base {
		reading = "::" + class.Operand + reading
	}
	first := class.Less
	if direction != "" {
		first = class.Greater
	}
	return ordering{reading, " USING " + first + nulls, class.Equal}, first != ""
}

// findIndex notes the index of an enforced key, and whether the planner has a choice to get wrong.
func (t *table) findIndex() {
	if !t.enforced {
		return
	}
	names := t.pair.KeyIndex()
	for _, name := range names {
		t.index = append(t.index, t.keyColumn(name))
	}
	for i := 0; t.index == nil && i < len(t.pair.Target.Indexes); i++ {
		names = t.adopt(&t.pair.Target.Indexes[i])
	}
	t.steered = t.index == nil || t.pair.Target.IndexesOn(names) > 1 || len(names) > 1 && strings.HasSuffix(t.index[0].Type.Base, "[]") ||
		slices.ContainsFunc(t.index, func(c *column) bool { return c.reading != "" || c.equal != "" })
}

// adopt takes an index with options, if it enforces the key, and returns its columns.
func (t *table) adopt(x *change.Index) (names []string) {
	if !x.Unique || x.Where != nil || len(x.Keys) != len(t.key) {
		return nil
	}
	orderings := make([]ordering, len(x.Keys))
	for i, key := range x.Keys {
		c, known := t.keyColumn(key[0].Column), false
		if c != nil {
			orderings[i], known = c.orderingIn(x, i)
		}
		if !known || slices.Contains(names, c.Name) {
			return nil
		}
		names = append(names, key[0].Column)
	}
	for i, name := range names {
		t.index = append(t.index, t.keyColumn(name))
		t.index[i].ordering = orderings[i]
	}
	return names
}

func (t *table) keyColumn(name string) *column {
	if i := slices.IndexFunc(t.key, func(c *column) bool { return c.Name == name }); i >= 0 {
		return t.key[i]
	}
	return nil
}

// keyOrder returns the ORDER BY clause that the key's index gives.
func (t *table) keyOrder(alias string) string {
	if t.index == nil {
		return ""
	}
	terms := qualified(alias, t.index)
	for i, c := range t.index {
		terms[i] += c.reading + c.direction
	}
	return " ORDER BY " + join(terms)
}

// reachKeyOperators puts the operators of a key's type, such as citext, at the end of the search path if they are not on it.
func (s *session) reachKeyOperators(ctx context.Context, pairs []*change.Pair) error {
	var types []string
	for _, pair := range pairs {
		for _, c := range pair.Key {
			if place := pair.Columns[c]; place != change.NotCarried && !pair.Keyless && pair.Target.Columns[place].Type.Family == change.Other {
				types = append(types, pair.Target.Columns[place].Type.Base)
			}
		}
	}
	if types == nil {
		return nil
	}
	_, err := s.conn.Exec(ctx, `SELECT set_config('search_path', concat_ws(',', nullif(current_setting('search_path'), ''), string_agg(DISTINCT opcnamespace::regnamespace::text, ',')), false)
		FROM pg_opclass WHERE opcdefault AND opcintype IN (SELECT to_regtype(unnest($1::text[]))) AND NOT pg_opclass_is_visible(oid)`, types)
	return err
}
