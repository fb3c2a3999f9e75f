package postgres

import (
	"context"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

// columnNames returns SQL for the names of a table's numbered columns, which is NULL for none.
func columnNames(table, numbers string) string {
	return fmt.Sprintf(`(SELECT array_agg(attname ORDER BY place) FROM unnest(%s) WITH ORDINALITY u(number, place)
		JOIN pg_attribute ON (attrelid, attnum) = (%s, number))`, numbers, table)
}

// partialNotNull is the condition that the constraint c is a NOT NULL that is NOT VALID or NO INHERIT.
const partialNotNull = `c.contype = 'n' AND (NOT c.convalidated OR c.connoinherit)`

// uncarriedConstraint is the condition that the constraint c is that, NOT ENFORCED, or a foreign key with a PERIOD.
const uncarriedConstraint = `(` + partialNotNull + ` OR (NOT c.convalidated OR c.contype = 'f') AND (pg_get_constraintdef(c.oid) ~ ' NOT ENFORCED$'
	OR c.contype = 'f' AND c.conindid IN (SELECT indexrelid FROM pg_index WHERE indisexclusion)))`

type constraintRow struct {
	Table                          uint32
	Name, Kind                     string
	Columns, Include               []string
	NullsEqual                     bool
	Condition, Definition          string
	ParentSchema, ParentName       string
	ReferencedColumns              []string
	Deferrable, Deferred, NotValid bool
}

// A key WITHOUT OVERLAPS counts as an exclusion, whose definition is carried whole.
var constraintsQuery = `
	SELECT c.conrelid, c.conname, CASE WHEN c.conexclop IS NULL THEN c.contype::text ELSE 'x' END,
		` + columnNames("c.conrelid", "c.conkey") + `,
		` + columnNames("c.conrelid", "i.indkey[i.indnkeyatts:]") + `, coalesce(i.indnullsnotdistinct, false),
		coalesce(pg_get_expr(c.conbin, c.conrelid), ''), pg_get_constraintdef(c.oid),
		coalesce(n.nspname, ''), coalesce(parent.relname, ''), ` + columnNames("c.confrelid", "c.confkey") + `,
		c.condeferrable, c.condeferred, NOT c.convalidated
	FROM pg_constraint c
	LEFT JOIN pg_index i ON i.indexrelid = c.conindid AND c.contype IN ('p', 'u')
	LEFT JOIN pg_class parent ON parent.oid = c.confrelid
	LEFT JOIN pg_namespace n ON n.oid = parent.relnamespace
	WHERE c.conrelid IN (SELECT unnest($1::oid[])) AND c.contype IN ('p', 'u', 'c', 'f', 'x') AND c.conparentid = 0 AND NOT ` + uncarriedConstraint + `
		AND (c.coninhcount = 0 OR pg_partition_root(c.conrelid) IS NULL)
	ORDER BY c.conrelid, c.conname`

var (
	constraintKinds = map[string]change.ConstraintKind{
		"p": change.PrimaryKey, "u": change.Unique, "c": change.Check, "f": change.ForeignKey, "x": change.Exclusion,
	}
	statePattern   = regexp.MustCompile(`( DEFERRABLE)?( INITIALLY DEFERRED)?( NOT VALID)?$`)
	actionsPattern = regexp.MustCompile(`\) ((?:MATCH FULL|ON UPDATE|ON DELETE) .*|MATCH FULL|NO INHERIT)$`)
)

func (r *catalogReader) readConstraints(ctx context.Context, tx pgx.Tx) error {
	rows, err := Select[constraintRow](ctx, tx, constraintsQuery, Once, r.memberIDs)
	for _, row := range rows {
		holder := r.members[row.Table]
		table := holder.table
		constraint := change.Constraint{
			Name: row.Name, Kind: constraintKinds[row.Kind], Columns: row.Columns, Include: row.Include,
			Nulls: nullsRule(row.NullsEqual), Condition: table.spellings.parse(row.Condition),
			References: change.Name{Schema: row.ParentSchema, Name: row.ParentName}, ReferencedColumns: row.ReferencedColumns,
			Deferrable: row.Deferrable, Deferred: row.Deferred, NotValid: row.NotValid,
		}
		definition := statePattern.ReplaceAllString(row.Definition, "")
		if constraint.Kind == change.Exclusion {
			constraint.Condition = table.spellings.parse(definition)
		} else if actions := actionsPattern.FindStringSubmatch(definition); actions != nil {
			constraint.Actions = actions[1]
		}
		*holder.constraints = append(*holder.constraints, constraint)
	}
	return err
}

func nullsRule(equal bool) change.Nulls {
	if equal {
		return change.NullsEqual
	}
	return change.NullsDistinct
}

type indexRow struct {
	Table                              uint32
	Name, Method, Definition           string
	Columns, Include                   []string
	Options, Where                     string
	Unique, NullsEqual, Owned, IsExact bool
	Classes                            map[int]change.OperatorClass
}

// classesQuery describes the classes that the unique index i names.
// An ORDER BY that names an operator gets the order of the first family that has it.
const classesQuery = `(SELECT json_object_agg(place - 1, (
		SELECT jsonb_object_agg((ARRAY['Less', '', 'Equal', '', 'Greater'])[amopstrategy], format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname))
			|| jsonb_build_object('Operand', (SELECT format_type(oid, -1) FROM pg_type WHERE oid = opcintype AND typtype <> 'p'))
		FROM pg_amop own JOIN pg_operator ON pg_operator.oid = amopopr
		WHERE (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype) AND amopstrategy IN (1, 3, 5) AND (amopstrategy = 3
			OR NOT EXISTS (SELECT FROM pg_amop WHERE (amopopr, amopmethod) = (own.amopopr, own.amopmethod) AND amopfamily < own.amopfamily))))
	FROM unnest(i.indclass) WITH ORDINALITY u(class, place) JOIN pg_opclass ON pg_opclass.oid = class
	WHERE i.indisunique AND strpos(pg_get_indexdef(i.indexrelid), quote_ident(opcname)) > 0)`

// The best candidates for a table's key come first.
var indexesQuery = `
	SELECT i.indrelid, c.relname, coalesce(nullif(am.amname, 'btree'), ''), pg_get_indexdef(c.oid),
		` + columnNames("i.indrelid", "i.indkey[:i.indnkeyatts - 1]") + `,
		` + columnNames("i.indrelid", "i.indkey[i.indnkeyatts:]") + `,
		coalesce((SELECT string_agg(format('%I=%L', option_name, option_value), ', ') FROM pg_options_to_table(c.reloptions)), ''),
		coalesce(pg_get_expr(i.indpred, i.indrelid), ''), i.indisunique, i.indnullsnotdistinct,
		i.indexrelid IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u', 'x')),
		i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL, ` + classesQuery + `
	FROM pg_index i
	JOIN pg_class c ON c.oid = i.indexrelid
	JOIN pg_am am ON am.oid = c.relam
	WHERE i.indrelid IN (SELECT unnest($1::oid[])) AND i.indisvalid AND NOT c.relispartition
	ORDER BY i.indrelid, i.indisreplident DESC, i.indisprimary DESC, c.relname`

func (r *catalogReader) readIndexes(ctx context.Context, tx pgx.Tx) error {
	rows, err := Select[indexRow](ctx, tx, indexesQuery, Once, r.memberIDs)
	for _, row := range rows {
		holder := r.members[row.Table]
		table := holder.table
		if table == r.tables[row.Table] && row.Unique && row.IsExact {
			table.OfferKey(row.Columns)
		}
		if !row.Owned {
			*holder.indexes = append(*holder.indexes, change.Index{
				Name: row.Name, Unique: row.Unique, Nulls: nullsRule(row.NullsEqual), Method: row.Method,
				Keys: table.spellings.parseList(row.Definition), Include: row.Include,
				Options: row.Options, Where: table.spellings.parse(row.Where), Classes: row.Classes,
			})
		}
	}
	return err
}
