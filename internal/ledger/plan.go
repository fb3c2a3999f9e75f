package ledger

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// A Finding is a change.Finding as people read it.
type Finding struct {
	Severity string `json:"severity"`
	Object   string `json:"object"`
	Column   string `json:"column"`
	Text     string `json:"text"`
	Remedy   string `json:"remedy"`
}

// Describe returns a finding as people read it.
func Describe(f change.Finding) Finding {
	described := Finding{Severity: f.Severity.String(), Column: f.Column, Text: change.Printable(f.Text), Remedy: change.Printable(f.Remedy)}
	if f.Object != (change.Name{}) {
		described.Object = strings.Trim(f.Object.String(), ".")
	}
	return described
}

func (f Finding) String() string {
	text := f.Text
	if place := strings.Trim(f.Object+"."+f.Column, "."); place != "" {
		text = place + ": " + text
	}
	if f.Remedy != "" {
		text += ": " + f.Remedy
	}
	return text
}

// Findings returns what the latest preparation found, the gravest first.
func (l *Ledger) Findings(ctx context.Context) ([]Finding, error) {
	return collect[Finding](ctx, l, `SELECT severity, object, column_name, text, remedy FROM pontoon_findings
		ORDER BY array_position('{problem,warning,note}', severity), id`)
}

// One plan is stored at a time. The planner takes tables that were just filled for empty ones.
const beginStoring = `LOCK pontoon_findings IN EXCLUSIVE MODE; SET LOCAL enable_nestloop = off;`

// StorePlan replaces the stored plan and findings. Columns that operators edit keep their values.
func (l *Ledger) StorePlan(ctx context.Context, stored *Stored, p *plan.Plan, findings []change.Finding) error {
	rows := stored.rows(p, findings)
	tables, columns := merger[tableRow]{"ora2pg_tab", tableKey, rows.tables}, merger[columnRow]{"ora2pg_col", columnKey, rows.columns}
	sequences, seen := merger[sequenceRow]{"ora2pg_seq", sequenceKey, rows.sequences}, merger[seenRow]{"pontoon_seen", tableKey, rows.seen}
	return pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) error {
		script := beginStoring + `DELETE FROM pontoon_findings;`
		if stored.refill == config.ReplaceList {
			script += `DELETE FROM ora2pg_col; DELETE FROM ora2pg_tab; DELETE FROM pontoon_seen`
		}
		if _, err := tx.Exec(ctx, script); err != nil {
			return err
		}
		_, err := tx.CopyFrom(ctx, pgx.Identifier{"pontoon_findings"}, []string{"id", "severity", "object", "column_name", "text", "remedy"},
			pgx.CopyFromSlice(len(findings), func(i int) ([]any, error) {
				f := Describe(findings[i])
				return []any{i, f.Severity, f.Object, f.Column, f.Text, f.Remedy}, nil
			}))
		if err != nil {
			return err
		}
		// The first error fails all that follows it.
		if err := cmp.Or(
			tables.fill(ctx, tx, stored.refreshes()), columns.fill(ctx, tx, stored.refreshes()), sequences.fill(ctx, tx, false), seen.fill(ctx, tx, false),
		); err != nil {
			return err
		}
		var batch pgx.Batch
		columns.prune(&batch, rows.unpaired)
		tables.prune(&batch, nil)
		sequences.prune(&batch, nil)
		seen.prune(&batch, rows.unpaired)
		stored.queueRatings(&batch)
		queueFilters(&batch, p, findings)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// ListNew adds the tables and columns that DDL has brought, so that commands and the console find them.
// Rows that are there may hold edits which wait for a restart, and stay as they are.
func (l *Ledger) ListNew(ctx context.Context, stored *Stored, p *plan.Plan) error {
	if stored.listed {
		return nil
	}
	rows := stored.rows(p, nil)
	tables, columns := merger[tableRow]{"ora2pg_tab", tableKey, rows.tables}, merger[columnRow]{"ora2pg_col", columnKey, rows.columns}
	return pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, beginStoring); err != nil {
			return err
		}
		return cmp.Or(tables.add(ctx, tx, true, ""), columns.add(ctx, tx, true, ""))
	})
}

// queueRatings gives the query's rating to each table that has none.
func (s *Stored) queueRatings(batch *pgx.Batch) {
	if s.refill == config.KeepList {
		return
	}
	batch.Queue(`UPDATE ora2pg_tab t SET ratio = (n->>'ratio')::numeric FROM json_array_elements($1) n
		WHERE (t.ora_schema::text, t.ora_table::text) = (n->>'ora_schema', n->>'ora_table') AND t.ratio IS NULL AND n->>'ratio' <> ''`, s.tables)
}

// StoreSplits replaces the split keys by rows of a schema, a table and a key.
func (l *Ledger) StoreSplits(ctx context.Context, rows [][]string) error {
	var batch pgx.Batch
	batch.Queue(`UPDATE ora2pg_tab SET split = NULL WHERE split IS NOT NULL`)
	batch.Queue(`UPDATE ora2pg_tab t SET split = nullif(n->>2, '') FROM json_array_elements($1) n
		WHERE (t.ora_schema::text, t.ora_table::text) = (n->>0, n->>1)`, rows)
	return l.pool.SendBatch(ctx, &batch).Close()
}

// Query runs an operator's query of the service database.
func (l *Ledger) Query(ctx context.Context, query string) ([][]string, error) {
	return postgres.Query(ctx, l.pool, query)
}

// Identity is the same as that of a target in the same database.
func (l *Ledger) Identity(ctx context.Context) (string, error) { return postgres.Identity(ctx, l.pool) }

// MarkSequencesSet records the values from which the target's sequences go on, or by source name why one does not.
func (l *Ledger) MarkSequencesSet(ctx context.Context, pairs []plan.SequencePair, failures map[change.Name]string) error {
	type outcome struct {
		sequenceRow
		Statement string `json:"sql4set"`
		Failure   string `json:"err,omitzero"`
	}
	var outcomes []outcome
	for _, pair := range pairs {
		statement := fmt.Sprintf("SELECT setval(%s, %d, %t)", postgres.Literal(postgres.QuoteName(pair.Target.Name)), pair.Target.Last, pair.Target.Used)
		outcomes = append(outcomes, outcome{newSequenceRow(pair), statement, change.Printable(failures[pair.Source.Name])})
	}
	return l.exec(ctx, `UPDATE ora2pg_seq s SET ora_last_value = n.ora_last_value, sql4set = n.sql4set, err = n.err,
			pg_last_value = CASE WHEN n.err IS NULL THEN n.pg_last_value ELSE s.pg_last_value END,
			dateora2pg = CASE WHEN n.err IS NULL THEN now() ELSE s.dateora2pg END
		FROM json_populate_recordset(NULL::ora2pg_seq, $1) n WHERE (s.ora_schema, s.ora_sequence) = (n.ora_schema, n.ora_sequence)`, outcomes)
}
