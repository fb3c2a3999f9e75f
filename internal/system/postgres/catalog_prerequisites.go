package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

// An object is a row of one of PostgreSQL's catalogs.
type object struct{ Catalog, ID uint32 }

const (
	relationCatalog = 1259 // pg_class
	// Objects that came with the server have lower ids.
	firstUserID = "16384"
)

type prerequisiteRow struct {
	object
	Kind string
	change.Name
	Create []string
}

var prerequisitesQuery = `
	SELECT 'pg_extension'::regclass::oid, x.oid, 'extension', n.nspname, x.extname::text,
		ARRAY[format('CREATE EXTENSION IF NOT EXISTS %I WITH SCHEMA %I', x.extname, n.nspname)]
	FROM pg_extension x JOIN pg_namespace n ON n.oid = x.extnamespace WHERE x.oid >= ` + firstUserID + `
	UNION ALL
	SELECT 'pg_collation'::regclass, c.oid, 'collation', n.nspname, c.collname,
		ARRAY[format('CREATE COLLATION %I.%I (%s, deterministic = %L)', n.nspname, c.collname, CASE c.collprovider
			WHEN 'c' THEN format('provider = libc, lc_collate = %L, lc_ctype = %L', c.collcollate, c.collctype)
			ELSE format('provider = %s, locale = %L%s', CASE c.collprovider WHEN 'i' THEN 'icu' ELSE 'builtin' END,
				coalesce(fields->>'colllocale', fields->>'colliculocale'), ', rules = ' || quote_literal(fields->>'collicurules'))
			END, c.collisdeterministic::text)]
	FROM pg_collation c JOIN pg_namespace n ON n.oid = c.collnamespace, to_jsonb(c) fields
	WHERE ` + userSchema + ` AND ` + ownObject("pg_collation", "c") + `
	UNION ALL
	SELECT 'pg_proc'::regclass, p.oid, 'function', n.nspname, format('%s(%s)', p.proname, oidvectortypes(p.proargtypes)),
		ARRAY['SET check_function_bodies = off; ' || rtrim(pg_get_functiondef(p.oid), E'\n')]
	FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
	WHERE p.prokind = 'f' AND p.prolang <> (SELECT oid FROM pg_language WHERE lanname = 'internal')
		AND ` + userSchema + ` AND ` + ownObject("pg_proc", "p") + `
	UNION ALL
	SELECT 'pg_type'::regclass, t.oid, CASE t.typtype WHEN 'd' THEN 'domain' ELSE 'type' END, n.nspname, t.typname,
		ARRAY[CASE t.typtype
			WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
				(SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
			WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
				(SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
					' COLLATE ' || nullif(attcollation, b.typcollation)::regcollation), ', ' ORDER BY attnum)
				FROM pg_attribute JOIN pg_type b ON b.oid = atttypid WHERE attrelid = t.typrelid AND NOT attisdropped))
			WHEN 'r' THEN (SELECT concat('CREATE TYPE ', t.oid::regtype, ' AS RANGE (subtype = ', format_type(rngsubtype, -1),
					', multirange_type_name = ', rngmultitypid::regtype,
					', subtype_opclass = ', opcnamespace::regnamespace, '.', quote_ident(opcname),
					', collation = ' || nullif(rngcollation, 0)::regcollation,
					', subtype_diff = ' || nullif(rngsubdiff::oid, 0)::regproc, ')')
				FROM pg_range JOIN pg_opclass o ON o.oid = rngsubopc WHERE rngtypid = t.oid)
			ELSE (SELECT concat('CREATE DOMAIN ', t.oid::regtype, ' AS ', format_type(t.typbasetype, t.typtypmod),
					' COLLATE ' || nullif(t.typcollation, b.typcollation)::regcollation,
					' DEFAULT ' || pg_get_expr(t.typdefaultbin, 0), CASE WHEN t.typnotnull THEN ' NOT NULL' END,
					(SELECT string_agg(format(' CONSTRAINT %I %s', conname, pg_get_constraintdef(c.oid)), '' ORDER BY conname)
					FROM pg_constraint c WHERE contypid = t.oid AND contype = 'c' AND convalidated))
				FROM pg_type b WHERE b.oid = t.typbasetype)
		END]
	FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
	WHERE (t.typtype IN ('e', 'd', 'r') OR t.typrelid IN (SELECT oid FROM pg_class WHERE relkind = 'c'))
		AND ` + userSchema + ` AND ` + ownObject("pg_type", "t") + `
	ORDER BY 3, 4, 5`

// needsQuery lists which object needs which. Defaults, constraints, indexes and
// fields stand for the table or type that they are part of.
const needsQuery = `
	SELECT DISTINCT
		CASE WHEN coalesce(nullif(con.contypid, 0), composite.reltype) IS NOT NULL THEN 'pg_type'::regclass::oid
			WHEN coalesce(def.adrelid, con.conrelid) IS NOT NULL THEN 'pg_class'::regclass::oid ELSE d.classid END,
		coalesce(nullif(con.contypid, 0), composite.reltype, def.adrelid, con.conrelid, i.indrelid, d.objid),
		d.refclassid, d.refobjid
	FROM pg_depend d
	LEFT JOIN pg_attrdef def ON (d.classid, d.objid) = ('pg_attrdef'::regclass, def.oid)
	LEFT JOIN pg_constraint con ON (d.classid, d.objid) = ('pg_constraint'::regclass, con.oid)
	LEFT JOIN pg_index i ON (d.classid, d.objid) = ('pg_class'::regclass, i.indexrelid)
	LEFT JOIN pg_class composite ON (d.classid, d.objid) = ('pg_class'::regclass, composite.oid) AND composite.relkind = 'c'
	WHERE d.refobjid >= ` + firstUserID + ` AND d.refclassid NOT IN ('pg_class'::regclass, 'pg_namespace'::regclass)
	ORDER BY 1, 2, 3, 4`

func (r *catalogReader) readAllPrerequisites(ctx context.Context, tx pgx.Tx) error {
	rows, err := Select[prerequisiteRow](ctx, tx, prerequisitesQuery, Once)
	if err != nil {
		return err
	}
	var all []object
	for _, row := range rows {
		all = append(all, row.object)
	}
	return r.addPrerequisites(ctx, tx, rows, all)
}

func (r *catalogReader) readNeededPrerequisites(ctx context.Context, tx pgx.Tx) error {
	rows, err := Select[prerequisiteRow](ctx, tx, prerequisitesQuery, Once)
	if err != nil {
		return err
	}
	var tables []object
	for _, id := range r.memberIDs {
		tables = append(tables, object{relationCatalog, id})
	}
	return r.addPrerequisites(ctx, tx, rows, tables)
}

// addPrerequisites adds the candidates that the wanted objects are or need, each after its own needs.
func (r *catalogReader) addPrerequisites(ctx context.Context, tx pgx.Tx, rows []prerequisiteRow, wanted []object) error {
	edges, err := Select[struct {
		object
		NeededCatalog, NeededID uint32
	}](ctx, tx, needsQuery, Once)
	if err != nil {
		return err
	}
	needs, candidates, seen := map[object][]object{}, map[object]prerequisiteRow{}, map[object]bool{}
	for _, edge := range edges {
		needs[edge.object] = append(needs[edge.object], object{edge.NeededCatalog, edge.NeededID})
	}
	for _, row := range rows {
		candidates[row.object] = row
	}
	var visit func([]object)
	visit = func(objects []object) {
		for _, o := range objects {
			if seen[o] {
				continue
			}
			seen[o] = true
			visit(needs[o])
			if row, found := candidates[o]; found {
				r.carried = append(r.carried, o.ID)
				r.catalog.Prerequisites = append(r.catalog.Prerequisites, change.Prerequisite{Kind: row.Kind, Name: row.Name, Create: row.Create})
			}
		}
	}
	visit(wanted)
	return nil
}
