package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pontoon-db/pontoon/internal/change"
)

type relationRow struct {
	ID uint32
	change.Name
	Parents             []uint32
	Bound, PartitionKey string
	Comment             string
	Rows, Bytes         int64
	Reactive            bool
}

var relationsQuery = `
	SELECT c.oid, n.nspname, c.relname,
		ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno),
		coalesce(pg_get_expr(c.relpartbound, 0), ''), coalesce(pg_get_partkeydef(c.oid), ''),
		coalesce(d.description, ''),
		CASE c.relkind WHEN 'r' THEN greatest(c.reltuples, 0)::bigint ELSE 0 END,
		(greatest(c.relpages, 0)::bigint + coalesce(toast.relpages, 0)) * current_setting('block_size')::bigint,
		c.oid IN (SELECT tgrelid FROM pg_trigger WHERE tgenabled IN ('R', 'A') AND ` + usersTrigger + `
			UNION SELECT ev_class FROM pg_rewrite WHERE ev_enabled IN ('R', 'A'))
	FROM pg_class c
	JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_class toast ON toast.oid = c.reltoastrelid
	LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, 'pg_class'::regclass, 0)
	WHERE (c.relkind IN ('r', 'p') OR c.relkind = 'f' AND c.relispartition)
		AND ` + userSchema + ` AND ` + ownObject("pg_class", "c") + `
	ORDER BY c.oid`

// readTables lists tables in the order of their creation, in which one may use another's row type.
func (r *catalogReader) readTables(ctx context.Context, tx pgx.Tx) error {
	relations, err := Select[relationRow](ctx, tx, relationsQuery, Once)
	if err != nil {
		return err
	}
	var roots []relationRow
	partitions := map[uint32][]relationRow{}
	for _, relation := range relations {
		if relation.Bound != "" {
			partitions[relation.Parents[0]] = append(partitions[relation.Parents[0]], relation)
		} else if r.chosen(relation.Name) {
			table := &change.Table{Name: relation.Name, Comment: relation.Comment}
			roots = append(roots, relation)
			r.tables[relation.ID] = &describedTable{Table: table, spellings: spellings{}}
			r.tableIDs = append(r.tableIDs, relation.ID)
			r.catalog.Tables = append(r.catalog.Tables, table)
		}
	}
	if err := r.readColumns(ctx, tx); err != nil {
		return err
	}
	for _, root := range roots {
		table := r.tables[root.ID]
		r.members[root.ID] = member{table, &table.Constraints, &table.Indexes}
		table.Partitioning = r.gather(table, root, partitions)
		for _, id := range root.Parents {
			if parent := r.tables[id]; parent != nil {
				table.Inherits = append(table.Inherits, parent.Name)
			}
		}
	}
	return nil
}

// gather adds a relation and all below it to their table, and returns how it is divided.
func (r *catalogReader) gather(table *describedTable, relation relationRow, partitions map[uint32][]relationRow) *change.Partitioning {
	r.memberIDs = append(r.memberIDs, relation.ID)
	table.Rows += relation.Rows
	table.Bytes += relation.Bytes
	table.Reactive = table.Reactive || relation.Reactive
	if relation.PartitionKey == "" {
		return nil
	}
	method, _, _ := strings.Cut(relation.PartitionKey, " ")
	partitioning := &change.Partitioning{Method: method, Keys: table.spellings.parseList(relation.PartitionKey)}
	partitioning.Partitions = make([]change.Partition, len(partitions[relation.ID]))
	for i, row := range partitions[relation.ID] {
		partition := &partitioning.Partitions[i]
		partition.Name, partition.Bound, partition.Partitioning = row.Name, row.Bound, r.gather(table, row, partitions)
		r.members[row.ID] = member{table, &partition.Constraints, &partition.Indexes}
	}
	return partitioning
}

type columnRow struct {
	Table                        uint32
	Name, Spelling               string
	Declared, Base               string
	BaseID                       uint32
	Modifier                     int32
	Enum, NotNull, Generated     bool
	Expression                   string
	Identity                     change.Identity
	SequenceSchema, SequenceName string
	Collation, Comment           string
}

// A column whose NOT NULL is not carried counts as nullable, since it or its heirs may hold NULLs.
const columnsQuery = `
	WITH RECURSIVE domains(id, base, modifier) AS (
		SELECT d.oid, d.typbasetype, d.typtypmod
		FROM pg_type d JOIN pg_type b ON b.oid = d.typbasetype WHERE b.typtype <> 'd'
		UNION ALL
		SELECT d.oid, base, modifier FROM pg_type d JOIN domains ON d.typbasetype = domains.id
	)
	SELECT a.attrelid, a.attname, quote_ident(a.attname),
		format_type(a.atttypid, a.atttypmod), format_type(coalesce(domains.base, a.atttypid), -1),
		coalesce(domains.base, a.atttypid), coalesce(domains.modifier, a.atttypmod),
		(SELECT typtype = 'e' FROM pg_type WHERE oid = coalesce(domains.base, a.atttypid)),
		a.attnotnull AND (a.attrelid, a.attnum) NOT IN (SELECT conrelid, conkey[1] FROM pg_constraint c WHERE ` + partialNotNull + `),
		a.attgenerated <> '', coalesce(pg_get_expr(def.adbin, def.adrelid), ''),
		CASE a.attidentity WHEN 'd' THEN 1 WHEN 'a' THEN 2 ELSE 0 END,
		coalesce(sn.nspname, ''), coalesce(s.relname, ''),
		CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text ELSE '' END,
		coalesce(d.description, '')
	FROM pg_attribute a
	JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN domains ON domains.id = a.atttypid
	LEFT JOIN pg_attrdef def ON (def.adrelid, def.adnum) = (a.attrelid, a.attnum)
	LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (a.attrelid, 'pg_class'::regclass, a.attnum)
	LEFT JOIN pg_depend own ON a.attidentity <> '' AND own.deptype = 'i' AND own.classid = 'pg_class'::regclass
		AND (own.refclassid, own.refobjid, own.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
	LEFT JOIN pg_class s ON s.oid = own.objid
	LEFT JOIN pg_namespace sn ON sn.oid = s.relnamespace
	WHERE a.attrelid IN (SELECT unnest($1::oid[])) AND a.attnum > 0 AND NOT a.attisdropped
	ORDER BY a.attrelid, a.attnum`

func (r *catalogReader) readColumns(ctx context.Context, tx pgx.Tx) error {
	rows, err := Select[columnRow](ctx, tx, columnsQuery, Once, r.tableIDs)
	if err != nil {
		return err
	}
	for _, row := range rows {
		r.tables[row.Table].spellings[row.Spelling] = row.Name
	}
	for _, row := range rows {
		table := r.tables[row.Table]
		column := change.Column{
			Name: row.Name, Type: describeType(row.BaseID, row.Modifier, row.Enum), NotNull: row.NotNull,
			Identity: row.Identity, Sequence: change.Name{Schema: row.SequenceSchema, Name: row.SequenceName},
			Collation: row.Collation, Comment: row.Comment,
		}
		column.Type.Declared, column.Type.Base = row.Declared, row.Base
		if row.Generated {
			column.Generated = table.spellings.parse(row.Expression)
		} else {
			column.Default = table.spellings.parse(row.Expression)
		}
		table.Columns = append(table.Columns, column)
	}
	return nil
}

var builtInTypes = map[uint32]change.Type{
	pgtype.BoolOID:        {Family: change.Boolean},
	pgtype.Int2OID:        {Family: change.Integer, Size: 2},
	pgtype.Int4OID:        {Family: change.Integer, Size: 4},
	pgtype.Int8OID:        {Family: change.Integer, Size: 8},
	pgtype.NumericOID:     {Family: change.Decimal},
	pgtype.Float4OID:      {Family: change.Real, Size: 4},
	pgtype.Float8OID:      {Family: change.Real, Size: 8},
	pgtype.BPCharOID:      {Family: change.Char},
	pgtype.VarcharOID:     {Family: change.Varchar},
	pgtype.TextOID:        {Family: change.Varchar},
	pgtype.ByteaOID:       {Family: change.Binary},
	pgtype.OIDOID:         {Family: change.LargeObject},
	pgtype.DateOID:        {Family: change.Date},
	pgtype.TimestampOID:   {Family: change.Timestamp, Scale: 6},
	pgtype.TimestamptzOID: {Family: change.Instant, Scale: 6},
	pgtype.IntervalOID:    {Family: change.Interval, Scale: 6},
	pgtype.UUIDOID:        {Family: change.UUID},
	pgtype.JSONOID:        {Family: change.JSON},
	pgtype.JSONBOID:       {Family: change.JSON},
	pgtype.XMLOID:         {Family: change.XML},
}

// describeType gives the family, size and scale of a type that is no domain.
func describeType(id uint32, modifier int32, enum bool) change.Type {
	if enum {
		return change.Type{Family: change.Enum}
	}
	t := builtInTypes[id]
	if modifier < 0 {
		return t
	}
	const header = 4
	switch m := int(modifier); t.Family {
	case change.Decimal:
		// The scale is the low 11 bits, signed.
		t.Size, t.Scale = (m-header)>>16, ((m-header)&0x7ff^0x400)-0x400
	case change.Char, change.Varchar:
		t.Size = m - header
	case change.Timestamp, change.Instant, change.Interval:
		t.Scale = min(m&0xffff, t.Scale)
	}
	return t
}

const typeQuery = `
	WITH RECURSIVE chain AS (
		SELECT $1::oid AS id, $2::int AS modifier
		UNION ALL
		SELECT typbasetype, typtypmod FROM pg_type JOIN chain ON oid = id WHERE typtype = 'd'
	)
	SELECT format_type($1, $2), format_type(id, -1), id, modifier, typtype = 'e'
	FROM chain JOIN pg_type ON oid = id WHERE typtype <> 'd'`

// ReadType describes a type as the catalog would. One that has been dropped is of family Other.
func ReadType(ctx context.Context, q Querier, id uint32, modifier int32) (change.Type, error) {
	rows, err := Select[struct {
		Declared, Base string
		ID             uint32
		Modifier       int32
		Enum           bool
	}](ctx, q, typeQuery, id, modifier)
	if err != nil || len(rows) == 0 {
		return change.Type{}, err
	}
	t := describeType(rows[0].ID, rows[0].Modifier, rows[0].Enum)
	t.Declared, t.Base = rows[0].Declared, rows[0].Base
	return t, nil
}
