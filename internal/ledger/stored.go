package ledger

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Stored is the plan as the service tables hold it, with the operators' edits.
type Stored struct {
	listed    bool // the tables are the whole list, and do not merely refine a file's
	refill    config.Refill
	tables    []storedTable
	columns   map[change.Name][]storedColumn
	sequences []storedSequence
	constants []storedConstant
	// seen has the tables and columns of the last plan, each with the problems that it had. A table's column is "".
	seen map[change.Name]map[string][]string
}

type storedTable struct {
	Schema       string `json:"ora_schema"`
	Table        string `json:"ora_table"`
	TargetSchema string `json:"pg_schema"`
	TargetTable  string `json:"pg_table"`
	Partitioned  string `json:"ora_part"`
	Problem      string `json:"problem"`
	Warning      string `json:"warning"`
	Slot         string `json:"slot"`
	Split        string `json:"split"`
	Ratio        string `json:"ratio" edit:"true"`
	Exclude      string `json:"exclude" edit:"true"`
	OwnSlot      string `json:"slot_u" edit:"true"`
	OwnSplit     string `json:"split_u" edit:"true"`
	IgnoreNoRow  string `json:"ignore_updcnt0" edit:"true"`
	Condition    string `json:"condition" edit:"true"`
	Engine       string `json:"condition_engine"`
	Discard      string `json:"discard" edit:"true"`
	DiscardMode  string `json:"discard_mode" edit:"true"`
	DiscardRow   string `json:"discard_upd_src" edit:"true"`
}

func (t *storedTable) name() change.Name { return change.Name{Schema: t.Schema, Name: t.Table} }
func (t *storedTable) target() change.Name {
	return change.Name{Schema: t.TargetSchema, Name: t.TargetTable}
}

type storedColumn struct {
	Schema     string `json:"ora_schema"`
	Table      string `json:"ora_table"`
	Column     string `json:"ora_column"` // empty for one that only the target has
	Target     string `json:"pg_column"`
	Problem    string `json:"problem"`
	Exclude    string `json:"exclude" edit:"true"`
	Identifies string `json:"ident_u" edit:"true"`
	Func       string `json:"pg_func" edit:"true"`
}

type storedSequence struct {
	Schema         string `json:"ora_schema"`
	Sequence       string `json:"ora_sequence"`
	TargetSchema   string `json:"pg_schema"`
	TargetSequence string `json:"pg_sequence"`
	Exclude        string `json:"exclude" edit:"true"`
}

func (s *storedSequence) name() change.Name { return change.Name{Schema: s.Schema, Name: s.Sequence} }

type storedConstant struct {
	Item  string `json:"item"`
	Query string `json:"query" edit:"true"`
}

// A copied value came from the file, and is no edit.
type copied struct {
	Schema    string `json:"ora_schema"`
	Table     string `json:"ora_table"`
	Column    string `json:"ora_column"`
	Condition string `json:"condition_written"`
	Discard   string `json:"discard_written"`
	Func      string `json:"pg_func_written"`
}

// Stored reads the stored plan, which is empty before the first. It writes nothing.
func (l *Ledger) Stored(ctx context.Context) (*Stored, error) {
	s := &Stored{listed: l.shared != "", columns: map[change.Name][]storedColumn{}, seen: map[change.Name]map[string][]string{}}
	var columns []storedColumn
	var copies []copied
	err := pgx.BeginTxFunc(ctx, l.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		var r reading
		if err := tx.QueryRow(ctx, presentColumns, postgres.Once).Scan(&r.present); err != nil {
			return err
		}
		readText(&r, "ora2pg_tab", &s.tables)
		readText(&r, "ora2pg_col", &columns)
		readText(&r, "ora2pg_seq", &s.sequences)
		readText(&r, "ora2pg_evalex_items_u", &s.constants)
		readText(&r, "pontoon_filters", &copies)
		if r.present["pontoon_seen"] != nil {
			r.Queue(`SELECT ora_schema, ora_table, problems FROM pontoon_seen`).Query(s.readSeen)
		}
		return tx.SendBatch(ctx, &r.Batch).Close()
	})
	if err != nil {
		return nil, fmt.Errorf("read the stored plan: %w", err)
	}
	fromFile := map[[3]string]copied{}
	for _, c := range copies {
		fromFile[[3]string{c.Schema, c.Table, c.Column}] = c
	}
	for i := range s.tables {
		t := &s.tables[i]
		c := fromFile[[3]string{t.Schema, t.Table}]
		t.Condition, t.Discard = unless(t.Condition, c.Condition), unless(t.Discard, c.Discard)
	}
	for _, c := range columns {
		table := change.Name{Schema: c.Schema, Name: c.Table}
		c.Func = unless(c.Func, fromFile[[3]string{c.Schema, c.Table, c.Column}].Func)
		s.columns[table] = append(s.columns[table], c)
	}
	return s, nil
}

func unless(value, other string) string {
	if value == other {
		return ""
	}
	return value
}

// A reading reads those of the plan's tables that are there, together.
type reading struct {
	pgx.Batch
	present map[string][]string // columns by table
}

const presentColumns = `SELECT json_object_agg(name, (SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = to_regclass(name) AND attnum > 0))
	FROM unnest('{ora2pg_tab,ora2pg_col,ora2pg_seq,ora2pg_evalex_items_u,pontoon_filters,pontoon_seen}'::text[]) name`

// readText reads a table whatever its types. A value that is missing, NULL or blank is "".
func readText[Row any](r *reading, table string, into *[]Row) {
	present := r.present[table]
	if present == nil {
		return
	}
	var list []string
	for _, column := range columnNames[Row]() {
		if !slices.Contains(present, column) {
			column = "NULL"
		}
		list = append(list, fmt.Sprintf(`CASE WHEN btrim(%s::text, E' \t\r\n') <> '' THEN %[1]s::text ELSE '' END`, column))
	}
	r.Queue("SELECT " + strings.Join(list, ", ") + " FROM " + table + " ORDER BY 1, 2").Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
		return err
	})
}

func columnNames[Row any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (s *Stored) readSeen(rows pgx.Rows) error {
	var table change.Name
	var columns map[string][]string
	_, err := pgx.ForEachRow(rows, []any{&table.Schema, &table.Name, &columns}, func() error {
		s.seen[table], columns = columns, nil
		return nil
	})
	return err
}

// Tables returns the number of tables that are stored.
func (s *Stored) Tables() int { return len(s.tables) }

// A Listing holds the answers to an Ora2PgSyncX file's queries, with their columns in the documented order.
type Listing struct{ Tables, Columns, Sequences [][]string }

// Relist replaces the lists, and keeps or drops the edits as refill says. Problems are then found afresh.
func (s *Stored) Relist(listing Listing, refill config.Refill) error {
	tables, columns, excluded := map[change.Name]storedTable{}, s.columns, map[change.Name]string{}
	if refill == config.MergeList {
		for _, t := range s.tables {
			tables[t.name()] = t
		}
	} else {
		columns = nil
	}
	for _, sequence := range s.sequences {
		excluded[sequence.name()] = sequence.Exclude
	}
	s.refill, s.tables, s.sequences, s.columns, s.seen = refill, nil, nil, map[change.Name][]storedColumn{}, nil
	listed := map[change.Name]bool{}
	for _, row := range listing.Tables {
		name := change.Name{Schema: row[0], Name: row[1]}
		if listed[name] {
			return change.Refuse("return each table once", "query4tables returns %s twice", name)
		}
		t := tables[name]
		t.Schema, t.Table, t.TargetSchema, t.TargetTable, t.Problem, t.Split = row[0], row[1], row[2], row[3], "", ""
		if t.Ratio == "" && len(row) > 4 {
			t.Ratio = row[4]
		}
		if _, ok := parseRatio(t.Ratio); !ok {
			return change.Refuse("return a number, or NULL, in its fifth column", "query4tables gives %s a rating that is no number", name)
		}
		listed[name], s.tables = true, append(s.tables, t)
		for _, c := range columns[name] {
			if c.Column != "" {
				c.Target, c.Problem = "", ""
				s.columns[name] = append(s.columns[name], c)
			}
		}
	}
	for _, row := range listing.Columns {
		name := change.Name{Schema: row[0], Name: row[1]}
		if s.column(name, row[2]) == nil {
			s.columns[name] = append(s.columns[name], storedColumn{Column: row[2]})
		}
		s.column(name, row[2]).Target = config.ParseIdentifier(row[3]).Text
	}
	clear(listed)
	for _, row := range listing.Sequences {
		name := change.Name{Schema: row[0], Name: row[1]}
		if listed[name] {
			return change.Refuse("return each sequence once", "query4sequences returns %s twice", name)
		}
		listed[name], s.sequences = true, append(s.sequences, storedSequence{row[0], row[1], row[2], row[3], excluded[name]})
	}
	return nil
}

func (c *storedColumn) subject() string {
	if c.Column == "" {
		return c.Target
	}
	return c.Column
}

func (s *Stored) column(table change.Name, column string) *storedColumn {
	for i := range s.columns[table] {
		if c := &s.columns[table][i]; c.subject() == column {
			return c
		}
	}
	return nil
}

// Routes returns the slots to which Ora2PgSyncX sent the tables. They are lost once pontoon has stored a plan.
func (s *Stored) Routes() (routes []change.Route) {
	if len(s.seen) > 0 {
		return nil
	}
	for _, t := range s.tables {
		route := change.Route{Source: t.name(), Target: t.target(), Slot: t.OwnSlot, Assigned: t.Slot}
		if route.Split = t.OwnSlot == "" && (t.OwnSplit != "" || t.Slot == "" && t.Split != ""); !route.Split && route.Slot == "" {
			route.Slot = t.Slot
		}
		if t.Exclude == "" && t.Problem == "" {
			routes = append(routes, route)
		}
	}
	return routes
}
