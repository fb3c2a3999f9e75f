package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/plan"
)

type filterRow struct {
	Schema         string `json:"ora_schema"`
	Table          string `json:"ora_table"`
	Condition      string `json:"condition,omitzero"`
	Engine         string `json:"condition_engine,omitzero"`
	ConditionError string `json:"condition_error,omitzero"`
	ConditionBinds string `json:"condition_binds"`
	Discard        string `json:"discard,omitzero"`
	DiscardError   string `json:"discard_error,omitzero"`
	DiscardBinds   string `json:"discard_binds"`
	Compiled       string `json:"discard_cmpld,omitzero"`
}

type functionRow struct {
	Schema   string `json:"ora_schema"`
	Table    string `json:"ora_table"`
	Column   string `json:"ora_column"`
	Function string `json:"pg_func"`
}

// queueFilters shows the conditions, discard queries and functions in force, and what was found in them.
// Operators edit the same columns, so only what an earlier plan wrote, and nobody has changed since, is cleared.
func queueFilters(batch *pgx.Batch, p *plan.Plan, findings []change.Finding) {
	tables, functions := []filterRow{}, []functionRow{}
	for _, pair := range p.Pairs {
		name := pair.Source.Name
		if written, ok := p.Filters[name]; ok {
			tables = append(tables, newFilterRow(pair, written, findings))
			for column, function := range written.Funcs {
				functions = append(functions, functionRow{name.Schema, name.Name, column, function})
			}
		}
	}
	batch.Queue(`UPDATE ora2pg_tab t SET condition = nullif(condition, w.condition_written), discard = nullif(discard, w.discard_written)
		FROM pontoon_filters w WHERE (w.ora_schema, w.ora_table, w.ora_column) = (t.ora_schema, t.ora_table, '')`)
	batch.Queue(`UPDATE ora2pg_col c SET pg_func = NULL FROM pontoon_filters w
		WHERE (w.ora_schema, w.ora_table, w.ora_column, w.pg_func_written) = (c.ora_schema, c.ora_table, c.ora_column, c.pg_func)`)
	batch.Queue(`DELETE FROM pontoon_filters`)
	batch.Queue(`UPDATE ora2pg_tab SET condition_error = NULL, condition_binds = NULL, discard_error = NULL, discard_binds = NULL, discard_cmpld = NULL
		WHERE num_nonnulls(condition_error, condition_binds, discard_error, discard_binds, discard_cmpld) > 0`)
	batch.Queue(`WITH n AS (SELECT * FROM json_populate_recordset(NULL::ora2pg_tab, $1)),
		noted AS (INSERT INTO pontoon_filters (ora_schema, ora_table, ora_column, condition_written, discard_written)
			SELECT ora_schema, ora_table, '', CASE WHEN t.condition IS NULL THEN n.condition END, CASE WHEN t.discard IS NULL THEN n.discard END
			FROM n JOIN ora2pg_tab t USING (ora_schema, ora_table))
		UPDATE ora2pg_tab t SET condition = coalesce(t.condition, n.condition), discard = coalesce(t.discard, n.discard),
			condition_engine = CASE WHEN t.condition IS NULL AND n.condition IS NOT NULL THEN n.condition_engine ELSE t.condition_engine END,
			condition_error = n.condition_error, condition_binds = nullif(n.condition_binds, ''),
			discard_error = n.discard_error, discard_binds = nullif(n.discard_binds, ''), discard_cmpld = n.discard_cmpld
		FROM n WHERE (n.ora_schema, n.ora_table) = (t.ora_schema, t.ora_table)`, tables)
	batch.Queue(`WITH filled AS (UPDATE ora2pg_col c SET pg_func = n.pg_func FROM json_populate_recordset(NULL::ora2pg_col, $1) n
			WHERE (n.ora_schema, n.ora_table, n.ora_column) = (c.ora_schema, c.ora_table, c.ora_column) AND c.pg_func IS NULL RETURNING c.*)
		INSERT INTO pontoon_filters (ora_schema, ora_table, ora_column, pg_func_written) SELECT ora_schema, ora_table, ora_column, pg_func FROM filled`, functions)
}

func newFilterRow(pair *change.Pair, written plan.Filters, findings []change.Finding) filterRow {
	mistakes := map[string][]string{}
	for _, f := range findings {
		if f.Object == pair.Source.Name && f.Setting != "" {
			family, _, _ := strings.Cut(f.Setting, "_")
			mistakes[family] = append(mistakes[family], change.Printable(f.Text))
		}
	}
	row := filterRow{
		Schema: pair.Source.Name.Schema, Table: pair.Source.Name.Name, Condition: written.Condition, Engine: "EvalEx", Discard: written.Discard,
		ConditionError: strings.Join(mistakes["condition"], "; "), DiscardError: strings.Join(mistakes["discard"], "; "),
		ConditionBinds: strings.Join(written.ConditionNames, ","),
	}
	if strings.EqualFold(written.ConditionEngine, "JavaScript") {
		row.Engine = "JavaScript"
	}
	if pair.Discard != nil {
		var binds []string
		for _, term := range pair.Discard.Query {
			if row.Compiled += term.SQL; term.Column != "" {
				if !slices.Contains(binds, term.Column) {
					binds = append(binds, term.Column)
				}
				row.Compiled += fmt.Sprint("$", slices.Index(binds, term.Column)+1)
			}
		}
		row.DiscardBinds = strings.Join(binds, ",")
	}
	return row
}

// Mended says how often one choice of on_bad_value has altered a column's values.
type Mended struct {
	Table  string `json:"table"`
	Column string `json:"column"`
	Choice string `json:"choice"`
	Count  int64  `json:"count"`
}

// CountMended moves a tally's counts to the service tables. After an error the tally still has them.
func (l *Ledger) CountMended(ctx context.Context, tally *change.Tally) error {
	counts := tally.Take()
	if len(counts) == 0 {
		return nil
	}
	var rows []Mended
	for mend, n := range counts {
		rows = append(rows, Mended{mend.Table.String(), mend.Column, mend.Choice, n})
	}
	err := l.exec(ctx, `INSERT INTO pontoon_mended AS old (source_table, column_name, choice, count)
		SELECT * FROM json_to_recordset($1) n ("table" text, "column" text, choice text, count bigint) ORDER BY 1, 2, 3
		ON CONFLICT (source_table, column_name, choice) DO UPDATE SET count = old.count + excluded.count, last_at = now()`, rows)
	if err != nil {
		for mend, n := range counts {
			tally.Add(mend, n)
		}
	}
	return err
}

func (l *Ledger) mended(ctx context.Context) ([]Mended, error) {
	return collect[Mended](ctx, l, `SELECT source_table, column_name, choice, count FROM pontoon_mended ORDER BY 1, 2, 3`)
}
