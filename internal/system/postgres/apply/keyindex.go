package apply

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// An ordering is how the key's index sorts a column. Only SQL that says the same can use the index.
type ordering struct {
	collation string // a COLLATE clause
	direction string // what follows that in ORDER BY
	bytewise  bool   // it has an operator class for patterns
}

var indexOptions = regexp.MustCompile(`^( COLLATE (?:"[^"]*"|[^ "])+)?( \w+_pattern_ops)?( DESC)?( NULLS \w+)?$`)

func parseOrdering(options change.Expr) (o ordering, known bool) {
	if len(options) == 0 {
		return o, true
	}
	parts := indexOptions.FindStringSubmatch(options[0].SQL)
	if parts == nil || len(options) > 1 {
		return o, false
	}
	collation, class, direction, nulls := parts[1], parts[2], parts[3], parts[4]
	switch {
	case class == "":
		return ordering{collation, direction + nulls, false}, true
	case direction == "":
		return ordering{collation, " USING ~<~" + nulls, true}, true
	}
	return ordering{collation, " USING ~>~" + nulls, true}, true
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
	if t.index == nil {
		t.steered = true
		return
	}
	on, first, last := t.pair.Target.IndexesOn, names[:1], names[len(names)-1:]
	arrayLeads := len(names) > 1 && t.index[0].isArray()
	t.steered = on(names) > 1 || arrayLeads
	t.endsShared = arrayLeads || len(names) > 2 && on(first)+on(last)-on(slices.Concat(first, last)) > 1
}

func (c *column) isArray() bool { return strings.HasSuffix(c.Type.Base, "[]") }

// adopt takes an index with options, if it enforces the key, and returns its columns.
func (t *table) adopt(x *change.Index) (names []string) {
	if !x.Unique || x.Where != nil || len(x.Keys) != len(t.key) {
		return nil
	}
	orderings := make([]ordering, len(x.Keys))
	for i, key := range x.Keys {
		var known bool
		if orderings[i], known = parseOrdering(key[1:]); !known || t.keyColumn(key[0].Column) == nil || slices.Contains(names, key[0].Column) {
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
	terms := qualified(alias, t.index)
	for i, c := range t.index {
		terms[i] += c.collation + c.direction
	}
	return " ORDER BY " + join(terms)
}
