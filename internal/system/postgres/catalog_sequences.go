package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

type sequenceRow struct {
	change.Name
	TypeID                            uint32
	Type                              string
	Start, Min, Max, Increment, Cache int64
	Cycle                             bool
	TableSchema, Table, Column        string
}

var sequencesQuery = `
	SELECT n.nspname, c.relname, s.seqtypid, format_type(s.seqtypid, -1),
		s.seqstart, s.seqmin, s.seqmax, s.seqincrement, s.seqcache, s.seqcycle,
		CASE WHEN t.oid IS NULL THEN '' ELSE n.nspname END, coalesce(t.relname, ''), coalesce(a.attname, '')
	FROM pg_sequence s
	JOIN pg_class c ON c.oid = s.seqrelid
	JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_class'::regclass, c.oid, 'pg_class'::regclass)
		AND d.deptype IN ('a', 'i')
	LEFT JOIN pg_class t ON t.oid = d.refobjid AND NOT t.relispartition
	LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (t.oid, d.refobjsubid)
	WHERE ` + userSchema + ` AND ` + ownObject("pg_class", "c") + `
	ORDER BY n.nspname, c.relname`

func describeSequences(ctx context.Context, q Querier) ([]change.Sequence, error) {
	rows, err := Select[sequenceRow](ctx, q, sequencesQuery, Once)
	var sequences []change.Sequence
	for _, row := range rows {
		t := builtInTypes[row.TypeID]
		t.Declared, t.Base = row.Type, row.Type
		sequences = append(sequences, change.Sequence{
			Name: row.Name, Type: t, Start: row.Start, Min: row.Min, Max: row.Max, Increment: row.Increment,
			Cache: row.Cache, Cycle: row.Cycle, Last: row.Start,
			Table: change.Name{Schema: row.TableSchema, Name: row.Table}, Column: row.Column,
		})
	}
	return sequences, err
}

func (r *catalogReader) readSequences(ctx context.Context, tx pgx.Tx) (err error) {
	r.catalog.Sequences, err = describeSequences(ctx, tx)
	return err
}

// FreeSequences names those that no column owns, for far less than a catalog costs.
func (db *Database) FreeSequences(ctx context.Context) ([]change.Name, error) {
	return Select[change.Name](ctx, db.Pool, `SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind = 'S' AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype IN ('a', 'i', 'e'))`)
}

// narrowSequences keeps the sequences that the tables own or draw from, and the
// unowned ones that are chosen or share a schema with a table.
func (r *catalogReader) narrowSequences(context.Context, pgx.Tx) error {
	schemas, tables, drawn := map[string]bool{}, map[change.Name]bool{}, map[change.Name]bool{}
	for _, table := range r.catalog.Tables {
		schemas[table.Name.Schema], tables[table.Name] = true, true
		for _, column := range table.Columns {
			for _, term := range column.Default {
				drawn[term.NextVal] = true
			}
		}
	}
	var kept []change.Sequence
	for _, s := range r.catalog.Sequences {
		switch {
		case tables[s.Table]:
		case drawn[s.Name], s.Column == "" && (schemas[s.Name.Schema] || r.chosen(s.Name)):
			s.Table, s.Column = change.Name{}, ""
		default:
			continue
		}
		kept = append(kept, s)
	}
	r.catalog.Sequences = kept
	return nil
}

// readSequenceStates describes the named sequences as they stand.
func readSequenceStates(ctx context.Context, q Querier, names []change.Name) ([]change.Sequence, error) {
	all, err := describeSequences(ctx, q)
	if err != nil {
		return nil, err
	}
	byName := map[change.Name]change.Sequence{}
	for _, s := range all {
		byName[s.Name] = s
	}
	sequences := make([]change.Sequence, len(names))
	for i, name := range names {
		var found bool
		if sequences[i], found = byName[name]; !found {
			return nil, change.Refuse("restart the migration, so that it plans again", "the sequence %s is gone", name)
		}
	}
	// A statement holds a lock on each that it reads.
	for group := range slices.Chunk(sequences, 100) {
		if err := readStates(ctx, q, group); err != nil {
			return nil, err
		}
	}
	return sequences, nil
}

// readStates selects only from the unused ones, which is far slower: only the sequence itself tells where a restarted one goes on.
func readStates(ctx context.Context, q Querier, sequences []change.Sequence) error {
	type state struct {
		Place int
		Last  int64
		Used  bool
	}
	names := make([]string, len(sequences))
	for i, s := range sequences {
		names[i] = QuoteName(s.Name)
	}
	states, err := Select[state](ctx, q, `SELECT place - 1, coalesce(last, 0), last IS NOT NULL
		FROM unnest($1::text[]::regclass[]) WITH ORDINALITY u (id, place), pg_sequence_last_value(id) last`, names)
	var reads []string
	for _, s := range states {
		if !s.Used {
			reads = append(reads, fmt.Sprintf("SELECT %d, last_value, is_called FROM %s", s.Place, names[s.Place]))
		}
	}
	var unused []state
	if err == nil && reads != nil {
		unused, err = Select[state](ctx, q, strings.Join(reads, " UNION ALL "), pgx.QueryExecModeExec)
	}
	for _, s := range slices.Concat(states, unused) {
		sequences[s.Place].Last, sequences[s.Place].Used = s.Last, s.Used
	}
	return err
}
